"""`streamer check`: validates the settings and shows how a source would be read."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from streamer import logs
from streamer.cli.options import INPUT, with_settings
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources import Source, source_of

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
    from streamer.formats.assembly.roles import FEATURE, KEY, TIME
    from streamer.formats.assembly.survey import listed
    from streamer.formats.points import STATED_TIME
    from streamer.pipeline.rules import unmatched

    settings, survey, by_key = source.settings, sample.survey, sample.features_by_key()
    yield "Sample", f"{survey.points:,} point{'s' * (survey.points != 1)}"
    yield from _rejected(sample)
    if not survey.points:
        return
    yield "Format", listed(survey.formats)
    yield "Time", _time(sample, source.default_time)
    yield (
        "Key",
        f"{survey.key} ({len(by_key):,} seen: {listed(by_key, 3)})" if survey.key else "none: one model",
    )
    yield "Features", listed(survey.used_as(FEATURE), 50) or "none"
    if survey.counters:
        yield "Counters", f"{listed(sorted(survey.counters), 50)} (learned as rates)"
    ignored = defaultdict(list)
    for name, use in survey.uses.items():
        if use not in (FEATURE, TIME, KEY) and name != STATED_TIME:
            ignored[use].append(name)
    for reason, names in ignored.items():
        yield "Ignored", f"{listed(names)} ({reason})"
    if widest := max(by_key.values(), key=len):
        yield "Memory", _memory(tuple(widest), settings)
    for hint in (*sample.hints(), *unmatched(settings.features, survey.used_as(FEATURE))):
        yield "Hint", hint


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
