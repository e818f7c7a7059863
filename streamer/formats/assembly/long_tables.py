"""Finds the fields that name the series of a long table: those that explain why times repeat or restart."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Numbering
from streamer.errors import StreamerError
from streamer.formats import names
from streamer.formats.assembly import keying
from streamer.formats.assembly.calendar import ANY_CLOCK
from streamer.formats.assembly.dating import Dating
from streamer.formats.assembly.roles import Roles
from streamer.formats.assembly.turns import combined, key_of_turns
from streamer.formats.numerals import are_missing, are_numbers
from streamer.formats.points import Parsed

REPEATED = 0.2  # The share of points whose time another has too, from which times are said to repeat.
UNLIKELY = 5  # So many clashes that chance would give a key, of which hardly any happen, show it to be one.
ROUNDS, PAIRS = 3, 8  # A pipe whose times repeat waits for so many, and so many pairs of points at one.
TURNS_POINTS = 5000  # The first, in which series that take turns are looked for.
MAX_FIELDS = 30  # Of each kind.
AS_TIME = "if that is the time of day, list it after the date in --time"
ONE_SERIES = "or set input.infer_key = false to learn them as one"

Integers = NDArray[np.int64]


class Evidence(NamedTuple):
    """Some points' times, and the fields that could name their series."""

    ticks: Integers
    labels: dict[str, list[str]]  # Text and ids.
    numbers: dict[str, list[str]]  # Whole numbers that would be learned.
    amounts: dict[str, NDArray[np.float64]]  # Any numbers that would be.
    declared: tuple[str, ...]


def ticks(points: Parsed, dating: Dating) -> tuple[NDArray[np.intp], Integers]:
    """The points that have a time, or else a time of day or a round of the table, and what they have."""
    if len(rows := np.flatnonzero(~np.isnat(dating.times))):
        return rows, dating.times[rows].astype(np.int64)
    if dating.clocks is not None and len(rows := np.flatnonzero(np.isfinite(dating.clocks))):
        return rows, (dating.clocks[rows] * 1e6).astype(np.int64)
    rounds = np.arange(0) if points.rounds is None else points.rounds
    return np.arange(len(rounds)), rounds.astype(np.int64)


def evidence(points: Parsed, dating: Dating, roles: Roles, *, brief: bool = False) -> Evidence:
    """With `brief`, only what `taking_turns` needs, to which points with no time are all at one."""
    rows, its_ticks = ticks(points, dating)
    if brief:
        rows = (rows if len(rows) else np.arange(len(points.records)))[:TURNS_POINTS]
        its_ticks = its_ticks[:TURNS_POINTS] if len(its_ticks) else np.zeros(len(rows), np.int64)
    found = Evidence(its_ticks, {}, {}, {}, points.key_fields)
    for column in points.columns if points.series is None and len(rows) else ():
        name, unlearned = column.name, roles.of(column.name, column.name in points.measured).unlearned
        named_like = names.not_a_measurement(name)
        if unlearned in ("named by ignore", "a time") or named_like == "a label" or name in dating.sources:
            continue
        worded = column.text is not None and not (are_numbers(column.text) | are_missing(column.text)).all()
        whole = column.text is None and (column.numbers == np.floor(column.numbers)).all()
        kind = found.numbers if whole and not named_like else None
        identifies = unlearned == "named like an id" or (named_like and names.names_a_source(name))
        if worded or identifies or (column.metadata and kind is not None):
            kind = found.labels
        elif not unlearned and len(found.amounts) < MAX_FIELDS:
            amount = np.full(len(points.records), np.nan)
            amount[column.rows] = column.numbers
            found.amounts[name] = amount[rows]
        if kind is not None and not (brief and kind is found.numbers) and len(kind) < MAX_FIELDS:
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
        return None if labels and not table.faults(combined(labels.values()))[0] else ()
    if fields := table.explaining(labels):
        if clock := next((name for name in fields if table.daily and _holds_clocks(parts, name)), None):
            raise StreamerError(f"dates repeat, once for each {clock}; {AS_TIME}, or else in --key")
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
            f"say so with --key {','.join(fields)}, {ONE_SERIES}" + f"; {AS_TIME}" * table.daily
        )
    if sorting and table.repeats and 0 < table.turns <= table.count / 10:
        raise StreamerError(
            "the times start again, as if the input held several series, but no field says which is which; "
            f"name one with --key, {ONE_SERIES}"
        )
    return ()


def taking_turns(parts: Sequence[Evidence]) -> tuple[str, ...]:
    """The key of series that need not share their times. Empty if nothing shows one."""
    if not (labels := _coded(parts, [part.labels for part in parts])):
        return ()
    amounts = [
        np.concatenate([part.amounts.get(name, np.full(len(part.ticks), np.nan)) for part in parts])
        for name in parts[0].amounts
    ]
    return key_of_turns(np.concatenate([part.ticks for part in parts]), labels, amounts)


class _Table:
    def __init__(self, ticks: Integers) -> None:
        self._ticks = np.unique(ticks, return_inverse=True)[1]
        self._direction = np.sign(np.sign(np.diff(ticks)).sum()) or 1
        self.count, self.distinct = len(ticks), int(self._ticks.max()) + 1
        self.daily = bool(self.distinct > 1 and np.median(np.diff(np.unique(ticks))) >= 86_400e6)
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
        clashes, turns = self.faults(combined(kept.values()))
        for name in sorted(kept, key=lambda name: (names.numbers_rows(name), kept[name].max()))[::-1]:
            others = [codes for other, codes in kept.items() if other != name]
            faults = self.faults(combined(others)) if others else (self.clashes, self.turns)
            if faults[0] <= clashes + slack and (self.repeats or faults[1] <= turns):
                del kept[name]
        return tuple(kept) if kept and self._explains(combined(kept.values())) else ()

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


def _holds_clocks(parts: Sequence[Evidence], name: str) -> bool:
    cells = {cell for part in parts for cell in part.labels.get(name, ())}
    return "hour" in name.lower() or all(re.match(ANY_CLOCK, cell) for cell in cells)


def _coded(parts: Sequence[Evidence], fields: list[dict[str, list[str]]]) -> dict[str, Integers]:
    coded = {}
    for name in list(dict.fromkeys(name for some in fields for name in some))[:MAX_FIELDS]:
        numbering = Numbering()
        cells = (some.get(name) or [""] * len(part.ticks) for part, some in zip(parts, fields, strict=True))
        codes = np.concatenate(list(map(numbering.numbers, cells))).astype(np.int64)
        if "" not in numbering or 2 * np.count_nonzero(codes == numbering[""]) <= len(codes):
            coded[name] = codes
    return coded


def _pairs(labels: Integers) -> int:
    counts = np.unique(labels, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
