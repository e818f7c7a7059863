"""Finds the fields that name the series of a long table: those that explain why times repeat or restart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Numbering
from streamer.errors import StreamerError
from streamer.formats import names
from streamer.formats.assembly import keying
from streamer.formats.assembly.dating import Dating
from streamer.formats.assembly.roles import Roles
from streamer.formats.numerals import are_missing, are_numbers
from streamer.formats.points import Parsed

REPEATED = 0.2  # The share of points whose time another has too, from which times are said to repeat.
UNLIKELY = 5  # So many clashes that chance would give a key, of which hardly any happen, show it to be one.
ROUNDS, PAIRS = 3, 8  # A pipe whose times repeat waits for so many, and so many pairs of points at one.
MAX_FIELDS = 30  # Of each kind.
ONE_SERIES = "or set input.infer_key = false to learn them as one"

Integers = NDArray[np.int64]


class Evidence(NamedTuple):
    """Some points' times, and the fields that could name their series."""

    ticks: Integers
    labels: dict[str, list[str]]  # Text and ids.
    numbers: dict[str, list[str]]  # Whole numbers that would be learned.
    declared: tuple[str, ...]


def ticks(points: Parsed, dating: Dating) -> tuple[NDArray[np.intp], Integers]:
    """The points that have a time, or else a time of day or a round of the table, and what they have."""
    if len(rows := np.flatnonzero(~np.isnat(dating.times))):
        return rows, dating.times[rows].astype(np.int64)
    if dating.clocks is not None and len(rows := np.flatnonzero(np.isfinite(dating.clocks))):
        return rows, (dating.clocks[rows] * 1e6).astype(np.int64)
    rounds = np.arange(0) if points.rounds is None else points.rounds
    return np.arange(len(rounds)), rounds.astype(np.int64)


def evidence(points: Parsed, dating: Dating, roles: Roles) -> Evidence:
    rows, its_ticks = ticks(points, dating)
    found = Evidence(its_ticks, {}, {}, points.key_fields)
    for column in points.columns if points.series is None else ():
        name, unlearned = column.name, roles.of(column.name, column.name in points.measured).unlearned
        named_like = names.not_a_measurement(name)
        if unlearned in ("named by ignore", "a time") or named_like == "a label" or name in dating.sources:
            continue
        worded = column.text is not None and not (are_numbers(column.text) | are_missing(column.text)).all()
        whole = column.text is None and (column.numbers == np.floor(column.numbers)).all()
        kind = found.numbers if whole and not named_like else None
        if worded or unlearned == "named like an id" or (column.metadata and kind is not None):
            kind = found.labels
        if kind is not None and len(kind) < MAX_FIELDS:
            distinct, places = keying.of_field(points, name)
            kind[name] = np.array(distinct, object)[places[rows]].tolist()
    return found


def is_orderly(parts: Sequence[Integers]) -> bool:
    """Whether times seldom repeat and never turn, so that there is nothing to explain."""
    steps = np.diff(np.concatenate(parts))
    return (steps == 0).sum() <= REPEATED * len(steps) and not ((steps > 0).any() and (steps < 0).any())


def key_fields(parts: Sequence[Evidence], *, final: bool, sorting: bool = False) -> tuple[str, ...] | None:
    """Empty if the points are one series. Unless `final`, None if the next few times would tell.

    Raises if they are several series with no label. If times restart, that matters only for `sorting`.
    """
    if declared := next((part.declared for part in parts if part.declared), None):
        return declared
    if is_orderly([part.ticks for part in parts]):
        return ()
    table = _Table(np.concatenate([part.ticks for part in parts]))
    labels = _coded(parts, [part.labels for part in parts])
    if not final and table.repeats and (table.distinct < ROUNDS or table.clashes < PAIRS):
        return None if labels and not table.faults(_combined(list(labels.values())))[0] else ()
    if fields := table.explaining(labels):
        return fields
    sure = final or table.clashes >= 10 * PAIRS  # A pipe is judged again and again, so chance has many tries.
    if sure and (fields := table.explaining(labels | _coded(parts, [part.numbers for part in parts]))):
        if clock := next(filter(names.time_rank, fields), None):
            raise StreamerError(
                f"dates repeat, once for each {clock}, which was not read as a time of day; "
                f'list both fields in --time, and set input.time_format, such as "%Y-%m-%d %H%M"'
            )
        raise StreamerError(
            f"times repeat, once for each {', '.join(fields)}, so the input may hold several series; "
            f"say so with --key {','.join(fields)}, {ONE_SERIES}"
        )
    if sorting and table.repeats and 0 < table.turns <= table.count / 10:
        raise StreamerError(
            "the times start again, as if the input held several series, but no field says which is which; "
            f"name one with --key, {ONE_SERIES}"
        )
    return ()


class _Table:
    def __init__(self, ticks: Integers) -> None:
        self._ticks = np.unique(ticks, return_inverse=True)[1]
        self._direction = np.sign(np.sign(np.diff(ticks)).sum()) or 1
        self.count, self.distinct = len(ticks), int(self._ticks.max()) + 1
        self.repeats = self.distinct < (1 - REPEATED) * self.count
        self.clashes, self.turns = self.faults(np.zeros(self.count, np.int64))

    def faults(self, series: Integers) -> tuple[int, int]:
        """Within each series: the pairs of points with one time, and the steps against the flow of time."""
        order = series.argsort(kind="stable")
        turns = (np.diff(self._ticks[order]) * self._direction < 0) & (np.diff(series[order]) == 0)
        return _pairs(series * self.distinct + self._ticks), int(turns.sum())

    def explaining(self, fields: dict[str, Integers]) -> tuple[str, ...]:
        """The fewest fields that do as well as all, if they leave each series with its own run of times."""
        kept = {name: codes for name, codes in fields.items() if 0 < codes.max() < self.count / 2}
        if not kept:
            return ()
        slack = self.count // 1000
        clashes, turns = self.faults(_combined(list(kept.values())))
        for name in sorted(kept, key=lambda name: kept[name].max())[::-1]:
            others = [codes for other, codes in kept.items() if other != name]
            faults = self.faults(_combined(others)) if others else (self.clashes, self.turns)
            if faults[0] <= clashes + slack and (self.repeats or faults[1] <= turns):
                del kept[name]
        return tuple(kept) if kept and self._explains(_combined(list(kept.values()))) else ()

    def _explains(self, series: Integers) -> bool:
        (clashes, turns), count = self.faults(series), int(series.max()) + 1
        if self.repeats and self.distinct > 1 and 2 * count <= self.count:
            by_chance = self.clashes * _pairs(series) / (self.count * (self.count - 1) / 2)
            sizes = np.bincount(series)
            complete = not clashes and sizes[sizes >= 0.75 * self.distinct].sum() >= 0.85 * self.count
            return complete or by_chance >= max(UNLIKELY, 10 * clashes)
        # One series after another, over the same span: in order of time, they would alternate.
        changes = np.count_nonzero(np.diff(series))
        alternations = np.count_nonzero(np.diff(series[self._ticks.argsort(kind="stable")]))
        return self.distinct > 1 and turns <= self.turns / 10 and bool(alternations >= 3 * changes)


def _coded(parts: Sequence[Evidence], fields: list[dict[str, list[str]]]) -> dict[str, Integers]:
    coded = {}
    for name in list(dict.fromkeys(name for some in fields for name in some))[:MAX_FIELDS]:
        numbering = Numbering()
        cells = (some.get(name) or [""] * len(part.ticks) for part, some in zip(parts, fields, strict=True))
        codes = np.concatenate(list(map(numbering.numbers, cells))).astype(np.int64)
        if "" not in numbering or 2 * np.count_nonzero(codes == numbering[""]) <= len(codes):
            coded[name] = codes
    return coded


def _combined(fields: list[Integers]) -> Integers:
    series = fields[0]
    for codes in fields[1:]:
        series = np.unique(series * (codes.max() + 1) + codes, return_inverse=True)[1]
    return series


def _pairs(labels: Integers) -> int:
    counts = np.unique(labels, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
