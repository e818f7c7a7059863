"""Times that come in parts: year, month and day, or a date beside a time of day."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.formats.patterns import matching
from streamer.formats.points import Column
from streamer.formats.times import MONTH_NAMES, NO_TIME, Times

# 18:00, 6:00:30.5 PM or 18.00.00, alone or as the start of a span.
ANY_CLOCK = (
    r"^(?:([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))?|([0-9]{1,2})\.([0-9]{2})\.([0-9]{2}))"
    r"\s?(?:([AaPp])\.?[Mm]\.?)?(?: ?- ?[0-9]{1,2}:[0-9:]+ ?(?:[AaPp][Mm])?)?$"
)
_HOUR = r"^([0-9]{1,2})\s?(?:h|([ap])\.?m\.?)?(?: ?- ?[0-9]{1,2}\s?(?:h|[ap]m)?)?$"
PERIODS = {"month": r"^M([0-9]{2})$", "quarter": r"^Q0?([1-4])$"}
_MONTHS = {name: float(number) for number, name in enumerate(MONTH_NAMES.split("|"), 1)}
_RANGES = {"year": (1700, 2299), "month": (1, 12), "day": (1, 31), "day of year": (1, 366)}
_RANGES |= {"hour": (0, 24), "minute": (0, 59), "second": (0, 60)}
_RANGES |= {"week": (1, 53), "quarter": (1, 4), "year and month": (170_001, 229_912)}

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Part(NamedTuple):
    values: Floats  # For each point; NaN where it has none. A clock's are in seconds.
    givers: list[tuple[str, Mask]]  # The fields, and the points to which each gave its value.


class Parts:
    """The parts of each point's time, from the columns that could hold them, best first."""

    def __init__(self, count: int, columns: list[tuple[str, Column]]) -> None:
        self._count, self._columns = count, columns
        self.used: list[tuple[str, Mask]] = []  # The fields that went into a time, and for which points.

    def dates(self, wanted: Mask, *, yearly: bool) -> Times:
        """Midnight of the day that a year and a month name, with no zone. If `yearly`, a year will do."""
        year, month, day, of_year = map(self._part, ("year", "month", "day", "day of year"))
        if not month.givers and not of_year.givers and yearly:
            month = self._part("quarter")
            month = month._replace(values=3 * month.values - 2)
        both = self._part("year and month")
        packed = np.isfinite(both.values)
        year.values[packed], month.values[packed] = np.divmod(both.values[packed], 100)
        by_month = (month.values >= 1) & (month.values <= 12)
        months = (year.values - 1970) * 12 + np.where(by_month, month.values - 1, 0)
        days = np.where(by_month, np.nan_to_num(day.values, nan=1), of_year.values) - 1
        if yearly and not month.givers:
            days = np.nan_to_num(days)
        found = wanted & np.isfinite(months + days)
        first = np.where(found, months, 0).astype(np.int64).astype("M8[M]")
        dates = first.astype("M8[D]") + np.where(found, days, 0).astype(np.int64)
        found &= ~by_month | (dates.astype("M8[M]") == first)
        if yearly and not (month.givers or of_year.givers) and (week := self._part("week")).givers:
            self._use(weekly := found & np.isfinite(week.values), week)
            monday = np.busday_offset(dates[weekly] + 3, 0, roll="backward", weekmask="Mon")  # Of ISO week 1.
            dates[weekly] = monday + 7 * (week.values[weekly].astype(np.int64) - 1)
        self._use(found, year, month, both, day, of_year)
        return np.where(found, dates.astype("M8[us]"), NO_TIME)

    def seconds(self, wanted: Mask) -> Floats:
        """The time of day; NaN where there is none."""
        clock, hour, minute, second = map(self._part, ("clock", "hour", "minute", "second"))
        counted = wanted & np.isnan(clock.values) & np.isfinite(hour.values)
        self._use(wanted, clock)
        self._use(counted, hour, minute)
        self._use(counted & np.isfinite(minute.values), second)
        within = np.nan_to_num(minute.values * 60 + np.nan_to_num(second.values))
        return np.where(counted, hour.values * 3600 + within, np.where(wanted, clock.values, np.nan))

    def clocks(self) -> Floats:
        return self._part("clock").values

    def _use(self, points: Mask, *parts: Part) -> None:
        self.used += [(name, gave & points) for part in parts for name, gave in part.givers]

    def _part(self, kind: str) -> Part:
        part = Part(np.full(self._count, np.nan), [])
        for its_kind, column in self._columns:
            if its_kind == kind or (its_kind, kind) in (("hour", "clock"), ("month", "year and month")):
                values = np.full(self._count, np.nan)
                values[column.rows] = _clocks(column) if kind == "clock" else _numbers(column, kind)
                gave = np.isnan(part.values) & np.isfinite(values)
                part.values[gave] = values[gave]
                part.givers.append((column.name, gave))
        return part


def _numbers(column: Column, kind: str) -> Floats:
    numbers, (low, high) = column.numbers, _RANGES[kind]
    if kind == "month" and column.text is not None:
        names = column.text.str.slice(0, 3).str.to_lowercase()
        numbers = np.fmin(numbers, names.replace_strict(_MONTHS, default=None).to_numpy())
    if kind in PERIODS and column.text is not None:
        numbers = np.fmin(numbers, column.text.str.extract(PERIODS[kind]).cast(pl.Float64).to_numpy())
    if kind == "hour":
        numbers = _hours(column)
    whole = (numbers == np.floor(numbers)) | (kind == "second")
    return np.where((low <= numbers) & (numbers <= high) & whole, numbers, np.nan)


def _hours(column: Column) -> Floats:
    """From 13, 1300, 13h, 1 PM or 13 - 14."""
    numbers = np.where(np.fmod(np.nan_to_num(column.numbers), 100) == 0, column.numbers / 100, column.numbers)
    if column.text is None:
        return numbers
    found = column.text.str.to_lowercase().str.extract_groups(_HOUR).struct.unnest()
    hours = _of_24(pl.col("1").cast(pl.Float64), pl.col("2"))
    return np.fmin(numbers, found.select(hours).to_series().to_numpy())


def _of_24(hour: pl.Expr, half: pl.Expr) -> pl.Expr:
    """`half` is "a", "p" or null."""
    return pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))


def _clocks(column: Column) -> Floats:
    if column.text is None or not matching(column.text, ANY_CLOCK).any():
        return np.full(len(column.rows), np.nan)
    found = column.text.str.extract_groups(ANY_CLOCK).struct.unnest()
    hour, minute, second = (
        pl.coalesce(str(group), str(group + 3)).str.replace(",", ".").cast(pl.Float64) for group in (1, 2, 3)
    )
    hour = _of_24(hour, pl.col("7").str.to_lowercase())
    seconds = pl.when(hour <= 24, minute < 60).then(hour * 3600 + minute * 60 + second.fill_null(0))
    return found.select(seconds).to_series().to_numpy()
