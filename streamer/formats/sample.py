"""A look at the start of an input, for `streamer check`."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch, Messages, groups
from streamer.formats import names
from streamer.formats.assembly.roles import KEY
from streamer.formats.assembly.survey import TEXT, Survey, listed
from streamer.formats.messages import MessageDecoder
from streamer.formats.stream import Stream
from streamer.settings.input import Input

RECORDS = 2000
WAIT_SECONDS = 3.0  # For more of a slow pipe, once it has begun.
MIN_POINTS_FOR_HINTS = 10
RESETS_APART = 500  # A total may fall once in so many points.


class Sample(NamedTuple):
    batches: list[Batch]  # With every field kept.
    survey: Survey

    def features_by_key(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for batch in self.batches:
            for key, rows in groups(batch.key_index):
                used = batch.places[rows[0], ~np.isnan(batch.values[rows]).all(axis=0)]
                found[batch.keys[key]].update(batch.features[place] for place in used.tolist())
        return found

    def hints(self) -> Iterator[str]:
        """What looks as if it wants a setting."""
        batches = [batch for batch in self.batches if len(batch)]
        if sum(map(len, batches)) < MIN_POINTS_FOR_HINTS:
            return
        keys = pl.Series([batch.key(row) for batch in batches for row in range(len(batch))])
        kept = pl.concat([batch.kept for batch in batches if batch.kept is not None], how="diagonal")
        for name, use in self.survey.uses.items():
            if (
                use in (TEXT, "named like an id")
                and name in kept
                and (count := _series_within(kept[name], keys))
            ):
                fields = ",".join([*self.survey.used_as(KEY), name])
                yield f"{listed([name])} looks like a key ({count:,} values). If it is: --key {fields}"
        if keys.n_unique() == len(keys) and self.survey.key == "the Kafka key":
            yield "No Kafka key repeats. If they are not series, name a --key or set input.kafka_key = false"
        series = keys.rank("dense").to_numpy()
        order = np.argsort(series, kind="stable")
        for name in self.survey.used_as("feature"):
            values = np.concatenate([batch.column(name) for batch in batches])[order]
            present = ~np.isnan(values)
            if name not in self.survey.counters and (
                hint := _oddity(name, values[present], series[order][present])
            ):
                yield f"{listed([name])} {hint}"


def of_stream(settings: Input) -> Sample:
    stop = threading.Event()
    stream, batches = Stream(_keeping_all(settings), stop, sort=False), []
    timer = threading.Timer(WAIT_SECONDS, stop.set)
    timer.daemon = True
    for batch in stream:
        batches.append(batch)
        if len(batches) == 1:
            timer.start()
        if sum(len(batch) + len(batch.rejects) for batch in batches) >= RECORDS:
            stop.set()
    timer.cancel()
    return Sample(batches, stream.survey)


def of_messages(settings: Input, messages: list[Messages]) -> Sample:
    decoder = MessageDecoder(_keeping_all(settings))
    return Sample([batch for run in messages for batch in decoder.decode(run)], decoder.survey)


def _keeping_all(settings: Input) -> Input:
    return msgspec.structs.replace(settings, keep=(*settings.keep, "*"))


def _series_within(cells: pl.Series, keys: pl.Series) -> int:
    """How many values a field has, if they recur and would split the present keys further; else 0."""
    if cells.null_count() > len(cells) / 2 or cells.drop_nulls().is_in(["true", "false"]).all():
        return 0
    pairs = pl.DataFrame({"key": keys, "cell": cells}).drop_nulls().n_unique()
    return cells.drop_nulls().n_unique() if keys.n_unique() < pairs <= len(cells) / 3 else 0


def _oddity(name: str, values: NDArray[np.float64], series: NDArray[np.uint32]) -> str | None:
    """`values` run series by series."""
    if (marker := _marker(values)) is not None:
        setting = f"input.missing = [{marker:.0f}]"
        return f"holds {marker:.0f}, far from its other values. If that means no value: {setting}"
    steps = np.diff(values)[np.diff(series) == 0]
    if len(steps) < MIN_POINTS_FOR_HINTS - 1:
        return None
    counter = f'a counter (counter = true under [features."{name}"])'
    rises = (steps > 0).mean() > 0.5 and (steps < 0).sum() <= len(steps) // RESETS_APART
    if (values % 1).any():
        return f"only rises, like {counter}" if rises else None
    ignore = f"--ignore {name}"
    if steps[0] > 0 and (steps == steps[0]).all():
        return f"rises in equal steps, like a row number or a time. If it is one: {ignore}"
    if rises:
        return f"only rises, like an id ({ignore}) or {counter}"
    coded = names.words(name).rpartition("_")[2] in ("code", "zip", "port", "key", "no", "number", "status")
    digits = np.floor(np.log10(np.abs(values) + 0.5))
    scattered = (
        digits.min() >= 5 and values.std() > 0.1 * values.mean() and len(set(values)) <= len(values) / 5
    )
    if coded or scattered:
        return f"looks like an id or a code, not an amount. If it is one: {ignore}, or --key {name}"
    return None


def _marker(values: NDArray[np.float64]) -> float | None:
    """A whole number that stands alone at one end, and that recurs or is all nines."""
    distinct, counts = np.unique(values, return_counts=True)
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])) if len(distinct) > 3 else ():
        value = float(distinct[end])
        nines = abs(value) >= 99 and set(f"{abs(value):.0f}") == {"9"}
        apart = np.abs(rest - value).min() > (1 if nines else 3) * np.ptp(rest)
        if apart and value and not value % 1 and (nines or (counts[end] > 2 and not 0 < value < 255)):
            return value
    return None
