"""`streamer check`: validates the settings and shows how a source would be read."""

import logging
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from streamer import logs
from streamer.cli.options import INPUT, with_settings
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources import Source, source_of
from streamer.transport import STANDARD

if TYPE_CHECKING:
    from streamer.formats.sample import Sample

Row = tuple[str, str]


@click.command("check")
@with_settings(*INPUT, "keep")
def command(settings: Settings) -> None:
    """Validate the settings, read a sample of SOURCE, and show what would be learned from it.

    Nothing is stored, and on Kafka no group is joined and no offset committed.
    """
    logging.getLogger("streamer.formats").setLevel(logging.WARNING)  # The table says the rest.
    _show("Settings", "valid")
    if (source := source_of(settings)).keyboard:
        _show("Sample", "none: name a SOURCE, or pipe some data in")
        return
    sample = source.sample()
    if not sample.batches:
        _show("Sample", "none: the source is empty")
        return
    for row in _rows(sample, source):
        _show(*row)
    if complaint := sample.survey.complaint():
        raise StreamerError(complaint)
    if not sample.survey.points:
        raise StreamerError("no record in the sample is usable")


def _show(heading: str, text: str) -> None:
    click.echo(f"{click.style(f'{heading:10}', bold=True)}{logs.printable(text)}")


def _rows(sample: "Sample", source: Source) -> Iterator[Row]:
    from streamer.formats.assembly.roles import FEATURE, KEY, MEASURED_TEXT, TIME
    from streamer.formats.assembly.survey import listed
    from streamer.formats.points import STATED_TIME
    from streamer.pipeline.rules import unmatched
    from streamer.windows import suggestion

    settings, survey, events = source.settings, sample.survey, sample
    if settings.input.window:
        sample = _windowed(sample, settings)
    by_key = sample.features_by_key()
    features = list({name: 0 for batch in sample.batches for name in batch.features})
    features = features if settings.input.window else survey.used_as(FEATURE)
    yield (
        "Sample",
        f"{survey.points:,} {'event' if settings.input.window else 'point'}{'s' * (survey.points != 1)}",
    )
    yield from _rejected(sample)
    if not survey.points:
        return
    yield "Format", listed(survey.formats)
    yield "Time", _time(events, source.default_time)
    yield (
        "Key",
        f"{survey.key} ({len(by_key):,} seen: {listed(by_key, 3)})" if survey.key else "none: one model",
    )
    if window := settings.input.window:
        wait, count = settings.input.lateness_seconds, sum(map(len, sample.batches))
        yield "Window", f"{window}, which waits {wait:g}s for late events ({count:,} from this sample)"
    yield "Features", listed(features, 50) or "none"
    if survey.counters:
        yield "Counters", f"{listed(sorted(survey.counters), 50)} (learned as rates)"
    ignored = defaultdict(list)
    for name, use in survey.uses.items():
        if use not in (FEATURE, TIME, KEY, MEASURED_TEXT) and name != STATED_TIME:
            ignored[use].append(name)
    for reason, names in ignored.items():
        yield "Ignored", f"{listed(names)} ({reason})"
    if widest := max(by_key.values(), key=len, default=None):
        yield "Memory", _memory(tuple(widest), settings)
    if settings.input.window:
        hints = [hint for hint in events.hints() if "Kafka key" in hint or not settings.input.measures]
    elif flags := suggestion.flags(sample, settings.input.key):
        shown = "" if settings.input.source == STANDARD else f"{shlex.quote(settings.input.source)} "
        hints = [f"These look like events, not metrics. To score them by window: streamer run {shown}{flags}"]
    else:
        hints = list(sample.hints())
    for hint in (*hints, *unmatched(settings.features, features)):
        yield "Hint", hint


def _windowed(sample: "Sample", settings: Settings) -> "Sample":
    """Each Kafka partition goes through stages of its own, since their samples cover different times."""
    from streamer.pipeline.stages import Stages

    by_partition = defaultdict(list)
    for batch in sample.batches:
        by_partition[batch.partition].append(batch)
    staged = (Stages(settings).process(batches, last=True) for batches in by_partition.values())
    return sample._replace(batches=[batch for batches in staged for batch in batches])


def _rejected(sample: "Sample") -> Iterator[Row]:
    rejects = [reject for batch in sample.batches for reject in batch.rejects]
    for reason, count in Counter(reject.reason for reject in rejects).items():
        first = next(reject for reject in rejects if reject.reason == reason)
        place = f"line {first.line}" if first.line else f"offset {first.offset}"
        yield "Rejected", f"{count:,} as {reason}, first at {place}: {first.detail}"


def _time(sample: "Sample", default: str) -> str:
    import numpy as np

    source = sample.survey.time() or default
    times = np.concatenate([batch.times for batch in sample.batches])
    times = times[~np.isnat(times)].astype("M8[s]")
    return f"{source} ({times.min()}Z to {times.max()}Z)" if len(times) else "none: points count in order"


def _memory(features: tuple[str, ...], settings: Settings) -> str:
    from streamer.detector.bank import Bank

    size, cap = Bank(len(features), settings.model).model_bytes, settings.state.max_memory_mib
    return f"{size / 1024:,.1f} KiB a key; state.max_memory_mib = {cap} holds {(cap << 20) // size:,} keys"
