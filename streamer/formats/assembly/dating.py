"""Which of a point's fields is its time."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.formats import names
from streamer.formats.assembly.roles import UNNAMED_TIME, Role
from streamer.formats.numerals import MISSING
from streamer.formats.points import Column, Points
from streamer.formats.times import CLOCK, DATE, NO_TIME, TimeReader, Times

RECENT_EPOCH = 1e9  # A smaller number, in a field such as `t` or `update_time`, is a measurement.


class Dating(NamedTuple):
    times: Times
    sources: dict[str, NDArray[np.bool_]]  # The points that took their time from each field.


def date(points: Points, roles: list[Role], reader: TimeReader) -> Dating:
    """Give each point the time in its best-ranked field. One whose time is unreadable is refused."""
    count = len(points.records)
    dating = Dating(np.full(count, NO_TIME), {})
    candidates = [
        (role.time_rank, column.name, column)
        for column, role in zip(points.columns, roles, strict=True)
        if role.time_rank
        and (role.time_rank != UNNAMED_TIME or column.text is not None or column.times is not None)
    ]
    undated = np.ones(count, np.bool_)
    for rank, name, column in sorted(candidates, key=lambda candidate: candidate[:2]):
        wanted = undated[column.rows]
        if not wanted.any():
            continue
        certain = rank < (0, 0) or (rank[0] == 0 and names.words(name) != "t")
        if column.times is None and rank == UNNAMED_TIME:
            wanted &= _matching(column, DATE)
        elif not certain and names.may_be_a_duration(name):
            wanted &= ~(column.numbers < RECENT_EPOCH)
        if not wanted.any():
            continue
        times = _read(column, wanted, points, reader)
        rows, read = column.rows[wanted], ~np.isnat(times)
        if certain and not read.all():
            _refuse_unreadable(points, column, np.flatnonzero(wanted)[~read], reader)
        if read.any():
            dating.times[rows[read]] = times[read]
            dating.sources.setdefault(name, np.zeros(count, np.bool_))[rows[read]] = True
            undated[rows[read]] = False
    return dating


def _read(column: Column, wanted: NDArray[np.bool_], points: Points, reader: TimeReader) -> Times:
    if column.times is not None:
        return reader.in_utc(column.times)[wanted]
    word = names.words(column.name)
    text = _with_clock(column, points) if word == "date" else column.text
    if text is not None and not wanted.all():
        text = text.filter(wanted)
    return reader.read(column.numbers[wanted], text, word)


def _matching(column: Column, pattern: str) -> NDArray[np.bool_]:
    if column.text is None:
        return np.zeros(len(column.rows), np.bool_)
    return column.text.str.contains(pattern).fill_null(False).to_numpy()


def _with_clock(dates: Column, points: Points) -> pl.Series | None:
    """The dates, each joined to its point's time of day where that has a field of its own."""
    text = dates.text
    for column in points.columns:
        if text is not None and column.text is not None and names.words(column.name) == "time":
            clock = _matching(column, CLOCK)
            clocks = pl.repeat("", len(points.records), eager=True)
            clocks = clocks.scatter(column.rows[clock], " " + column.text.filter(clock)).gather(dates.rows)
            text = text.zip_with(text.str.contains(":").fill_null(True), text + clocks)
    return text


def _refuse_unreadable(points: Points, column: Column, places: NDArray[np.intp], reader: TimeReader) -> None:
    """An empty time, or a time of day with no date, leaves its point undated."""
    excused = _matching(column, f"{MISSING}|{CLOCK}")
    cells = column.cells()
    for place in places[~excused[places]].tolist():
        if cells[place] is not None:
            detail = f"in {column.name}, {reader.complaint(cells[place])}"
            points.refuse(column.rows[place : place + 1], "bad_time", detail)
