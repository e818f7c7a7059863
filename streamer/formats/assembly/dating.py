"""Which of a point's fields are its time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.formats import names
from streamer.formats.assembly.calendar import ANY_CLOCK, PERIODS, Floats, Mask, Parts
from streamer.formats.assembly.roles import FOUND_TIME, NAMED_TIME, UNNAMED_TIME, Role
from streamer.formats.numerals import MISSING, are_numbers
from streamer.formats.patterns import matching
from streamer.formats.points import Column, Parsed, Rows
from streamer.formats.times import DATE, NO_TIME, TimeReader, Times, from_epochs

RECENT_EPOCH = 1e9  # A smaller number, in a field such as `t` or `update_time`, is a measurement.
NEAR = np.timedelta64(10 * 365, "D")
ORDER_OF_PARTS = ("year", "month", "day", "hour", "minute", "second")


class Dating(NamedTuple):
    times: Times
    sources: dict[str, Mask]  # The points that took their time, or a part of it, from each field.
    clocks: Floats | None = None  # The time of day in seconds, if some points have one but no date.

    def note(self, name: str, points: Rows | Mask) -> None:
        if len(self.times[points]):
            self.sources.setdefault(name, np.zeros(len(self.times), np.bool_))[points] = True


class Candidate(NamedTuple):
    column: Column
    cells: Mask  # Those that may be times.
    certain: bool  # Whether one that is no time is a fault.


def date(points: Parsed, roles: list[Role], reader: TimeReader) -> Dating:
    """Give each point the time in its best-ranked field. One whose time is unreadable is refused."""
    count = len(points.records)
    dating, dayless = Dating(np.full(count, NO_TIME), {}), np.zeros(count, np.bool_)
    fields = [(role, column) for column, role in zip(points.columns, roles, strict=True) if role.time_rank]
    fields.sort(key=lambda field: (field[0].time_rank, field[1].name * (field[0].time_rank != FOUND_TIME)))
    if reader.pattern:
        fields = _with_named_joined(fields, count)
    parts = list(_parts(fields))
    for column, cells, certain in _candidates(fields, parts, dating):
        if (wanted := cells & np.isnat(dating.times[column.rows])).any():
            times = read_column(column, wanted, reader)
            rows, read = column.rows[wanted], ~np.isnat(times)
            if certain and not read.all():
                _refuse_unreadable(points, column, np.flatnonzero(wanted)[~read], reader)
            dating.times[rows] = times
            dating.note(column.name, rows[read])
            if parts:
                dayless[rows] = read & _may_lack_clock(column)[wanted]
    if not parts:
        return dating
    yearly = (
        reader.infers and points.format != "JSON"
    )  # In a record, a year is more often a film's or a car's.
    dating = _completed(dating, Parts(count, parts), dayless, reader, yearly)
    for kind, column in parts:
        if yearly and kind == "year" and column.name in dating.sources:  # Such as a row of totals.
            wordy = np.isnan(column.numbers) & np.isnat(dating.times[column.rows])
            _refuse_unreadable(points, column, np.flatnonzero(wordy), reader)
    for role, column in fields:
        if role.time_part == ("hour", True) and column.name not in dating.sources:  # None could be read.
            local = reader.local(dating.times[column.rows])
            bare = dayless[column.rows] & (local == local.astype("M8[D]"))
            if bare.all() and len(np.unique(local)) < len(local):
                _refuse_unreadable(points, column, np.flatnonzero(bare), reader)
        if role.time_part and role.time_part[1]:  # Beside a whole time, its parts are no measurements.
            dating.note(column.name, column.rows[~np.isnat(dating.times[column.rows])])
    return dating


def holds_time(column: Column, role: Role, dating: Dating) -> Mask:
    """The cells that are no measurements: the point's time, a part of it, or an epoch under a time's name."""
    source = dating.sources.get(column.name)
    timed = np.zeros(len(column.rows), np.bool_) if source is None else source[column.rows]
    if role.time_rank and names.time_rank(column.name) and "." not in column.name:
        timed |= column.numbers >= RECENT_EPOCH
    elif role.time_rank and names.time_rank(column.name):  # `cpu.time` may be a large total.
        timed |= np.abs(from_epochs(column.numbers) - dating.times[column.rows]) < NEAR
    return timed


def _parts(fields: list[tuple[Role, Column]]) -> Iterator[tuple[str, Column]]:
    """The columns that may hold parts of a time. Those that the settings list also go by their places."""
    named = [(rank[1], column) for (_, rank, *_), column in fields if rank and rank[0] == NAMED_TIME]
    if named and named[-1][0]:
        order = ORDER_OF_PARTS if (named[0][1].numbers < 1e4).any() else ("date", *ORDER_OF_PARTS[3:])
        for place, column in named:
            kind = (names.time_part(column.name) or ("clock",))[0]
            if place < len(order) and order[place] != "date":
                yield order[place] if kind == "clock" else kind, column
        return
    dates = {
        column.name.lower().replace("date", "time") for _, column in fields if "date" in column.name.lower()
    }
    for role, column in fields:
        if role.time_part and role.time_part[0] != "clock":
            yield role.time_part[0], column
        elif role.time_part and (period := _kind_of_period(column)):
            yield period, column
        elif role.time_part or column.name.lower() in dates or column.name.startswith("column_"):
            yield from [("clock", column)] * bool(_matching(column, ANY_CLOCK).any())


def _kind_of_period(column: Column) -> str | None:
    """A `period` may be M01 or Q1 rather than a time of day."""
    return next((kind for kind, mark in PERIODS.items() if _matching(column, mark).any()), None)


def _candidates(
    fields: list[tuple[Role, Column]], parts: list[tuple[str, Column]], dating: Dating
) -> Iterator[Candidate]:
    """Best first, for as long as `dating` lacks a time. Cells that could be something else come last."""
    last = []
    for role, column in fields:
        rank, name = role.time_rank or UNNAMED_TIME, column.name
        if rank == UNNAMED_TIME and column.text is None and column.times is None:
            continue
        if not (cells := np.isnat(dating.times[column.rows])).any():
            continue
        kinds = [kind for kind, part in parts if part is column]
        if rank[0] == NAMED_TIME and kinds and (rank[1] or kinds == ["year"]):
            continue
        if rank == UNNAMED_TIME and column.times is None:
            yield Candidate(column, _matching(column, DATE), False)
            continue
        certain = rank < (0, 0) or (rank[0] == 0 and names.words(name) != "t")
        doubtful = _matching(column, ANY_CLOCK) if kinds else np.zeros_like(cells)  # 10.03.04 beside a date.
        if rank >= (0, 0) and names.may_be_a_duration(name):
            small = column.numbers < RECENT_EPOCH
            doubtful, cells = doubtful | small, cells if certain else ~small
            if column.text is not None and (dressed := are_numbers(column.text)).any():
                cells &= ~(dressed & _matching(column, r"[a-z]$"))  # 12 ms
        yield Candidate(column, cells & ~doubtful, certain)
        last.append(Candidate(column, cells & doubtful, certain))
    yield from last


def _completed(dating: Dating, parts: Parts, dayless: Mask, reader: TimeReader, yearly: bool) -> Dating:
    """Make dates of years and months, and move each bare date on to its time of day."""
    local = parts.dates(np.isnat(dating.times), yearly=yearly)
    local[dayless] = reader.local(dating.times[dayless])
    midnight = local == local.astype("M8[D]")
    seconds = parts.seconds(midnight)
    if (changed := midnight & (np.isfinite(seconds) | ~dayless)).any():
        later = np.rint(np.nan_to_num(seconds[changed]) * 1e6).astype("m8[us]")
        dating.times[changed] = reader.in_utc(pl.Series(local[changed] + later))
    for name, used in parts.used:
        dating.note(name, used)
    undated = np.isnat(dating.times)
    return dating._replace(clocks=parts.clocks()) if undated.any() else dating


def _with_named_joined(fields: list[tuple[Role, Column]], count: int) -> list[tuple[Role, Column]]:
    """For `time_format`, the fields that the settings list are one, with spaces between."""
    words: list[list[str]] = [[] for _ in range(count)]
    named = [(role, column) for role, column in fields if role.time_rank and role.time_rank[0] == NAMED_TIME]
    for _, column in named if len(named) > 1 else ():
        for row, cell in zip(column.rows.tolist(), column.cells(), strict=True):
            words[row].append(str(cell))
    if not any(words):
        return fields
    text = pl.Series(list(map(" ".join, words)))
    return [
        (named[0][0], Column(named[0][1].name, np.arange(count), np.full(count, np.nan), text.to_list, text))
    ]


def read_column(column: Column, wanted: Mask, reader: TimeReader) -> Times:
    if column.times is not None:
        return reader.in_utc(column.times)[wanted]
    text = column.text if column.text is None or wanted.all() else column.text.filter(wanted)
    return reader.read(column.numbers[wanted], text, names.words(column.name))


def _may_lack_clock(column: Column) -> Mask:
    """Spreadsheets and pandas write a bare date as its midnight, so a field's name counts too."""
    if names.words(column.name).endswith(("date", "day")):
        return np.ones(len(column.rows), np.bool_)
    in_digits = (column.numbers > 1.9e7) & (column.numbers < 2.28e7)
    return in_digits | (np.isnan(column.numbers) & _matching(column, "^[^:]*$"))


def _matching(column: Column, pattern: str) -> Mask:
    if column.text is None:
        return np.zeros(len(column.rows), np.bool_)
    return matching(column.text, pattern)


def _refuse_unreadable(points: Parsed, column: Column, places: Rows, reader: TimeReader) -> None:
    """An empty time, or a time of day with no date, leaves its point undated."""
    excused = _matching(column, f"{MISSING}|{ANY_CLOCK}")
    cells = column.cells()
    for place in places[~excused[places]].tolist():
        if cells[place] is not None:
            detail = f"in {column.name}, {reader.complaint(cells[place])}"
            points.refuse(column.rows[place : place + 1], "bad_time", detail)
