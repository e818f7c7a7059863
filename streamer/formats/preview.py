"""What must be known of a stream before it is scored: the key of a long table, and whether it is in order."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from streamer.batch import Numbering
from streamer.errors import StreamerError
from streamer.formats.assembly import events, keying, long_tables, ordering
from streamer.formats.assembly.assembler import Assembler
from streamer.formats.assembly.dating import Dating
from streamer.formats.points import Parsed

SAMPLE_POINTS = 200_000
WATCHED_POINTS = 20_000  # A pipe's first, which later ones are compared with.
PATIENCE_POINTS = 2000  # Of a pipe's that repeat a time. If no key explains so many, none will.

Dated = tuple[Parsed, Dating]


class Preview(NamedTuple):
    key: tuple[str, ...]  # That was inferred.
    in_order: bool


def of_file(skimmed: Iterable[Parsed], assembler: Assembler, *, infer_key: bool) -> Preview:
    """`assembler` is one of its own, to be thrown away."""
    sample: list[Dated] = []
    every, count = 1, 0
    with suppress(StreamerError):  # The real pass raises it, after scoring what comes before it.
        for number, points in enumerate(skimmed):
            if number % every == 0 and len(points.records):
                sample.append((points, assembler.date(points)))
                count += len(points.records)
            if count > SAMPLE_POINTS and len(sample) > 2:
                sample, every = sample[::2], 2 * every
                count = sum(len(points.records) for points, _ in sample)
    return of_sample(sample, assembler, infer_key=infer_key)


def of_sample(sample: list[Dated], assembler: Assembler, *, infer_key: bool) -> Preview:
    if not sample:
        return Preview((), True)
    times = np.concatenate([dating.times for _, dating in sample])
    if assembler.settings.window:
        return Preview((), events.mostly_in_order(times, assembler.settings))
    key: tuple[str, ...] = ()
    unkeyed = all(points.series is None for points, _ in sample)
    if infer_key and unkeyed and (sample[0][0].key_fields or _is_troubled(sample)):
        parts = [long_tables.evidence(*dated, assembler.roles) for dated in sample]
        key = long_tables.key_fields(parts, final=True, sorting=ordering.are_calendar(times)) or ()
    if infer_key and unkeyed and not key:
        key = _Turns(assembler).key(sample[0])
    if ordering.in_order(times, np.zeros(len(times), np.int32)):
        return Preview(key, True)
    numbering, found = (
        Numbering(),
        [keying.from_payloads(points, key or assembler.settings.key) for points, _ in sample],
    )
    key_index = np.concatenate([numbering.numbers(distinct)[places] for distinct, places in found])
    return Preview(key, ordering.in_order(times, key_index))


class _Turns:
    """Looks for series that take turns among the first points, ever less often as they come."""

    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        self._parts: list[long_tables.Evidence] = []
        self._seen = self._judged = 0

    def key(self, dated: Dated) -> tuple[str, ...]:
        if self._seen >= long_tables.TURNS_POINTS or not len(dated[0].records):
            return ()
        self._parts.append(long_tables.evidence(*dated, self._assembler.roles, brief=True))
        self._seen += len(dated[0].records)
        if self._seen < 1.5 * self._judged:
            return ()
        self._judged = self._seen
        return long_tables.taking_turns(self._parts)


def _is_troubled(sample: list[Dated]) -> bool:
    return not long_tables.is_orderly([long_tables.ticks(*dated)[1] for dated in sample])


def watched(
    stream: Iterator[Dated], assembler: Assembler, take_key: Callable[[tuple[str, ...]], object]
) -> Iterator[Dated]:
    """Passes a pipe's points on, and calls `take_key` before the first that show one.

    Only a start that looks like a long table's first rounds is held back.
    """
    history: list[long_tables.Evidence] = []
    held: list[Dated] = []
    turns = _Turns(assembler)
    newest, seen, troubled, judged = np.iinfo(np.int64).min, 0, 0, 0
    for dated in stream:
        points, ticks = dated[0], long_tables.ticks(*dated)[1]
        running = np.maximum.accumulate(np.append(newest, ticks))
        newest, troubled = running[-1], troubled + int((ticks <= running[:-1]).sum())
        due = held or points.key_fields or troubled > 1.25 * judged
        if len(ticks) and (due or seen < WATCHED_POINTS):
            history.append(long_tables.evidence(*dated, assembler.roles))
        seen += len(ticks)
        held.append(dated)
        if due and history:
            key, judged = long_tables.key_fields(history, final=seen > WATCHED_POINTS), troubled
            if key is None and _is_timed(dated):
                continue
            if key:
                take_key(key)
                break
        if key := turns.key(dated):
            take_key(key)
            break
        yield from held
        held.clear()
        if points.series or (judged > PATIENCE_POINTS and _is_timed(dated)) or len(history) > WATCHED_POINTS:
            break
    else:
        if held and (key := long_tables.key_fields(history, final=True)):
            take_key(key)
    yield from held
    yield from stream


def _is_timed(dated: Dated) -> bool:
    return not np.isnat(dated[1].times).all() or dated[1].clocks is not None
