"""Tells events from metrics in a sample, and suggests the flags for them."""

import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from streamer.formats import names
from streamer.formats.assembly.roles import FEATURE
from streamer.formats.assembly.survey import TEXT
from streamer.formats.sample import Sample

FEWEST_EVENTS = 50
STEADY_SHARE = 0.5  # Metrics keep their beat at least this often.
MOST_KEYS = 100
EVENTS_IN_A_WINDOW = 10  # Of each key, for the shortest window that is worth suggesting.
WINDOWS = {"1m": 60, "5m": 300, "15m": 900, "1h": 3600, "1d": 86_400}

_KEY_NAME = re.compile(r"(^|_)(service|app|application|host|hostname|component|source)(_name)?$")
_STATUS_NAME = re.compile(r"status|code|response")
_DURATION_NAME = re.compile(r"latency|duration|elapsed|took|_time$|(^|_)(ms|us|millis|seconds)$")
_FAILURE = re.compile(r'"(err|error|fail|failed|failure)"', re.IGNORECASE)


def flags(sample: Sample, key: Sequence[str]) -> str | None:
    """For a shell. None if the sample looks like metrics."""
    batches, survey = (
        [batch for batch in sample.batches if len(batch) and batch.kept is not None],
        sample.survey,
    )
    if sum(map(len, batches)) < FEWEST_EVENTS or survey.key == "the format's own":
        return None
    fields = pl.concat([batch.kept for batch in batches if batch.kept is not None], how="diagonal")
    times = pl.Series(np.concatenate([batch.times for batch in batches])).cast(pl.Int64)
    keys = pl.Series([batch.key(row) for batch in batches for row in range(len(batch))])
    if times.null_count() > len(times) / 2 or times.n_unique() < 3:
        return None
    texts = [name for name in survey.used_as(TEXT) if name in fields]
    labels = [
        name for name in fields.columns if 1 < fields[name].n_unique() <= min(MOST_KEYS, len(fields) / 5)
    ]
    numbers = [name for name in survey.used_as(FEATURE) if name in fields]
    words = [name for name in labels if name not in numbers]
    groupings = [[], words, *([name] for name in labels)]
    if key and keys.n_unique() > len(keys) / 5:  # Too few points of each key to tell.
        return None
    if numbers and any(_is_steady(times, [keys, *fields[by]] if by else [keys]) for by in groupings):
        return None

    key = key or [name for name in words if _KEY_NAME.search(names.words(name))][:1]
    series = fields.select(key).n_unique() if key and set(key) <= set(fields.columns) else 1
    gap = np.ptp(np.quantile(times.drop_nulls(), [0.05, 0.95])) / 1e6 / (0.9 * len(times)) * series
    window = next((name for name, seconds in WINDOWS.items() if seconds >= EVENTS_IN_A_WINDOW * gap), "1d")
    measures = ["count", *_measures(fields, numbers, texts)]
    arguments = ["--key", ",".join(key)] * bool(key) + ["--window", window]
    return shlex.join(arguments + [word for measure in measures for word in ("--measure", measure)])


def _is_steady(times: pl.Series, by: list[pl.Series]) -> bool:
    """Whether each series mostly has the same gap between its times, and as many records at each."""
    series = [f"by{number}" for number in range(len(by))]
    frame = pl.DataFrame({"time": times} | dict(zip(series, by, strict=True))).drop_nulls("time")
    gap, count = pl.col("time").diff().over(series), pl.col("len")
    ticks = frame.group_by(*series, "time").len().sort("time").with_columns(gap=gap).drop_nulls("gap")
    usual = pl.col("gap").median().over(series)
    steady = ((pl.col("gap") - usual).abs() <= usual / 4) & (count == count.median().over(series))
    beats = ticks.filter(pl.len().over(series) > 4).select(steady).to_series()
    return beats.sum() > STEADY_SHARE * len(ticks)


def _measures(fields: pl.DataFrame, numbers: list[str], texts: list[str]) -> Iterator[str]:
    for name in numbers:
        values = fields[name].str.strip_chars('"').cast(pl.Float64, strict=False).drop_nulls()
        words = names.words(name)
        if _DURATION_NAME.search(words):  # First, since a response_time may look like a status.
            yield f"p99({name})"
        elif _STATUS_NAME.search(words) and (values.is_between(100, 599) & (values % 1 == 0)).all():
            yield f"share({name}>=500)"
    for name in texts:
        if failure := next(filter(_FAILURE.fullmatch, fields[name].drop_nulls().unique().sort()), None):
            yield f"share({name}=={failure[1:-1]})"
