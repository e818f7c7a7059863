"""Times in their usual spellings, to microseconds in UTC."""

import logging
import re
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.errors import StreamerError
from streamer.formats.patterns import matching
from streamer.settings.input import Input

log = logging.getLogger(__name__)

Times = NDArray[np.datetime64]

NO_TIME = np.datetime64("NaT", "us")
EARLIEST, LATEST = np.datetime64("1700", "us"), np.datetime64("2300", "us")
CLOCK = r"^\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?$"
DATE_COMMAND = r"[A-Z][a-z]{2} [A-Z][a-z]{2} +[0-9]+ [0-9:]{8} (?:[AP]M )?[A-Z]+ [0-9]{4}"
MONTH_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = f"(?:{MONTH_NAMES})[a-z]*"
_QUARTER_OR_WEEK = r"^(?:([0-9]{4})[- ]?(?:Q([1-4])|W([0-5][0-9]))|Q([1-4])[- ]([0-9]{4}))$"
# What is surely a date, whatever its field is called.
DATE = (
    r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d{4}\.\d\d\.\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|(?i:\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH}[- ](\d\d?,? )?\d{{4}}))((T|,? +)\d\d?[:.]\d\d|T\d\d$|$)"
    r"|^(1[7-9]|2[0-2])\d\d[-/M](0[1-9]|1[0-2])$|^(0[1-9]|1[0-2])/(19|20)\d\d$|^"
    + DATE_COMMAND
    + "|"
    + _QUARTER_OR_WEEK
)

MAX_CHARACTERS = 80
SPREADSHEET_DAYS = (36_526, 54_789)  # The years 2000 to 2050.
DAYS_BEFORE_1970 = 25_569

_DIGITS = (8, 10, 12, 14)  # In 20260105, 2026010512 and so on.
_CALENDAR_FIELDS = ("timestamp", "time_stamp", "datetime", "date_time")
_SPELLING = re.compile(
    rf"""(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ +)?
    (?: (?P<year_first>\d{{4}}(?P<a>[-/.])\d\d?(?P=a)\d\d?)
      | (?P<compact>\d{{8}}(?=[T\ _-]\d))
      | (?P<year_last>(?P<one>\d\d?)(?P<b>[-/.])(?P<two>\d\d?)(?P=b)(?:\d{{4}}|\d\d))
      | (?P<month>\d{{4}}[-/M]\d\d?$|\d\d?[-/]\d{{4}}$|{_MONTH}[-\ ]\d{{4}}$)
      | (?P<named>(?:\d\d?\.?[-/\ ]{_MONTH}|{_MONTH}\ +\d\d?)(?:,?[-/\ ](?:\d{{4}}|\d\d(?![\d:])))?)
    )
    (?: (?P<gap>[T_:-]|,?\ +(?:@\ )?)
        (?P<clock>\d\d?(?P<c>[:.])\d\d?(?:(?P=c)\d\d?)?|\d{{6}})
        (?P<fraction>[.,]\d+)?(?P<half>\ ?[ap]m)? )?
    (?P<zone>\ ?(?:Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)(?P<tail>\ \d{{4}}|(?<=\d)\ [a-z]{{3,5}})?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_FRACTIONS = {3: ".%3f", 6: ".%6f", 9: ".%9f"}  # Polars is several times faster when told their length.
_RESPELLINGS = {
    r"(:[0-9]{2}) - [0-9].*$": "${1}",  # A span is read as its start.
    r"([-+][0-9]{2}:?[0-9]{2}) ?[(\[].*$": "${1}",  # Java and JavaScript add the zone's name.
    r"(?i)(\s[ap])\.m\.": "${1}m",
    r"[\xa0\u202f]": " ",
    r"T[0-9]{2}$": "${0}:00",
}
_END_OF_DAY = r"([ T])24:00"
_YEAR_LAST = r"^(?:[A-Za-z]+,? +)?(\d\d?)[-/](\d\d?)[-/]\d\d"


def from_epochs(numbers: NDArray[np.float64]) -> Times:
    """An epoch's size tells its unit."""
    size = np.abs(numbers)
    micros = numbers * np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    with np.errstate(invalid="ignore"):
        return _plausible(np.where(np.abs(micros) < 1e17, np.rint(micros), np.nan).astype("M8[us]"))


def from_digits(numbers: NDArray[np.float64]) -> Times | None:
    """The local times, if all are written as 20260105, or with an hour, a minute and a second after that."""
    size = next((size for size in _DIGITS if _are_digits(numbers, size).all()), None)
    if size is None or (numbers % 1).any():
        return None
    times = _unpacked(numbers, size)
    return None if np.isnat(times).any() else times


def _are_digits(numbers: NDArray[np.float64], size: int) -> NDArray[np.bool_]:
    return (numbers > 1.9 * 10 ** (size - 1)) & (numbers < 2.28 * 10 ** (size - 1))


def _unpacked(numbers: NDArray[np.float64], size: int) -> Times:
    text = pl.Series(numbers * 10 ** (14 - size)).cast(pl.Int64, strict=False).cast(pl.String)
    return _plausible(text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).to_numpy())


class TimeReader:
    """With `infer`, a date such as 13/01/2026 settles the order of day and month for the rest."""

    def __init__(self, settings: Input, *, infer: bool) -> None:
        self._zone = settings.timezone
        self.pattern = settings.time_format
        self.order: str | None = settings.date_order
        self.infers = infer
        self._begun = False
        self._days: bool | None = None  # Whether numbers are a spreadsheet's days; the first one decides.
        self._digits: dict[str, int] = {}  # How many a field's times have, if its first were all in digits.

    def read(self, numbers: NDArray[np.float64], text: pl.Series | None, field: str) -> Times:
        """NaT where a cell is no time. `field` is the name in snake case."""
        times: Times = np.full(len(numbers), NO_TIME)
        if (numeric := np.isfinite(numbers)).any():
            times[numeric] = self._read_numbers(numbers[numeric], field)
            if self.pattern and text is None:
                text = pl.Series(numbers).cast(pl.Int64, strict=False).cast(pl.String)
        if text is None:
            return times
        if self.pattern:
            stated = self._parse(text, self.pattern)
            return np.where(np.isnat(stated), times, stated)
        if not numeric.all():
            self._read_text(text, times, np.flatnonzero(~numeric))
            if (unread := np.isnat(times) & ~numeric).any():
                times[unread] = self._read_odd(text.filter(unread))
        return times

    def complaint(self, cell: object) -> str:
        if self.order is None and isinstance(cell, str) and re.match(_YEAR_LAST, cell):
            return (
                f"the date {cell!r} does not say whether the day or the month comes first; "
                'set input.date_order to "day-first" or "month-first"'
            )
        return f"{str(cell)[:60]!r} is not a time; set input.time_format, or ignore the field"

    def _read_numbers(self, numbers: NDArray[np.float64], field: str) -> Times:
        """Epochs, digits such as 20260105, years, or a spreadsheet's count of days."""
        dates = field.endswith(("date", "yyyymmdd"))
        if dates:  # 202601 is a month.
            numbers = np.where(
                (numbers > 1.9e5) & (numbers < 2.28e5), numbers.clip(0, 1e6) * 100 + 1, numbers
            )
        if self._days is None and self.infers:
            self._days = field in _CALENDAR_FIELDS and SPREADSHEET_DAYS[0] < numbers[0] < SPREADSHEET_DAYS[1]
            if self._days:
                log.warning("Reading times such as %s as a spreadsheet's days since 1900", numbers[0])
        times = from_epochs(numbers)
        if (dates or self._days) and (days := (numbers > 1e4) & (numbers < 1e5)).any():
            local = np.rint((numbers[days] - DAYS_BEFORE_1970) * 86_400).astype("M8[s]")
            times[days] = self.in_utc(pl.Series(local.astype("M8[us]")))
        if dates and (years := (numbers >= 1700) & (numbers < 2300)).any():
            whole, share = np.divmod(numbers[years], 1)
            times[years] = (whole - 1970).astype("M8[Y]") + np.rint(share * 365 * 86_400).astype("m8[s]")
        if self.infers and field not in self._digits:
            enough = dates or len(numbers) > 2  # One epoch or uptime may look like a date by chance.
            self._digits[field] = (
                len(f"{numbers[0]:.0f}") if enough and from_digits(numbers) is not None else 0
            )
        for size in {14, 8 * dates, self._digits.get(field, 0)} - {0}:
            if (packed := _are_digits(numbers, size)).any():
                times[packed] = self.in_utc(pl.Series(_unpacked(numbers[packed], size)))
        return times

    def _read_text(self, text: pl.Series, times: Times, waiting: NDArray[np.intp]) -> None:
        """Work out the pattern of the first cell still unread, and read all of the same shape."""
        if self.order is None and self.infers and not self._begun:
            self._infer_order(text)
        while len(waiting):
            cell, waiting = text[int(waiting[0])], waiting[1:]
            if cell and re.match(_QUARTER_OR_WEEK, cell):
                alike = matching(text, _QUARTER_OR_WEEK)
                times[alike], waiting = self.in_utc(_starts(text.filter(alike))), waiting[~alike[waiting]]
            if not cell or len(cell) > MAX_CHARACTERS or not (pattern := self._spelling(cell.strip())):
                continue
            shape = "^" + re.sub("[0-9]", "[0-9]", pl.escape_regex(cell)) + "$"
            alike = matching(text, shape)
            cells = text if alike.all() else text.filter(alike)
            times[alike] = self._parse(cells if cell == cell.strip() else cells.str.strip_chars(), pattern)
            waiting = waiting[~alike[waiting]]

    def _read_odd(self, text: pl.Series) -> Times:
        """Those that need respelling first. 24:00 is the end of its day."""
        start = text
        for odd, usual in _RESPELLINGS.items():
            start = start.str.replace(odd, usual)
        last_hour = start.str.replace(_END_OF_DAY, "${1}23:00")
        times: Times = np.full(len(text), NO_TIME)
        self._read_text(last_hour, times, np.flatnonzero((last_hour != text).fill_null(False).to_numpy()))
        return times + matching(start, _END_OF_DAY) * np.timedelta64(1, "h")

    def _infer_order(self, text: pl.Series) -> None:
        """By the first dates that come. A stray one among times of another kind costs only its record."""
        filled, dates = text.filter(text != ""), text.filter(text.str.contains(_YEAR_LAST))
        if 2 * len(dates) <= len(filled):
            self._begun = len(filled) > 0
            return
        one, two = (dates.str.extract(_YEAR_LAST, group).cast(pl.Int8, strict=False) for group in (1, 2))
        telling = ((one > 12) != (two > 12)).arg_true()
        if not len(telling):
            raise StreamerError(self.complaint(dates[0]))
        self.order = "day-first" if one[telling[0]] > 12 else "month-first"

    def _spelling(self, cell: str) -> str | None:
        if not (found := _SPELLING.fullmatch(cell)):
            return None
        part = found.groupdict("")
        if part["year_first"]:
            date = part["a"].join(["%Y", "%m", "%d"])
        elif part["year_last"]:
            order = self.order or ("day-first" if part["b"] == "." else None)
            if order is None:
                return None
            year = "%Y" if part["year_last"][-4:].isdigit() else "%y"
            date = part["b"].join(["%d", "%m", year] if order == "day-first" else ["%m", "%d", year])
        elif part["named"]:
            numbers = iter(["%d", "%Y" if part["named"][-4:].isdigit() else "%y"])
            date = re.sub(
                r"\d+|[A-Za-z]+", lambda m: next(numbers) if m[0].isdigit() else "%B", part["named"]
            )
        elif part["month"]:
            date = re.sub(r"\d\d?", "%m", re.sub(r"\d{4}", "%Y", re.sub("[A-Za-z]{2,}", "%B", part["month"])))
        else:
            date = "%Y%m%d"
        clock = part["clock"] and "%H%M%S"
        if part["c"]:
            clock = part["c"].join(["%H", "%M", "%S"][: part["clock"].count(part["c"]) + 1])
        if part["half"]:
            clock = clock.replace("%H", "%I")
        dotted = _FRACTIONS.get(len(part["fraction"]) - 1, "%.f")
        fraction = part["fraction"] and (dotted if part["fraction"][0] == "." else ",%3f")
        zone = part["zone"].replace(part["offset"], "%#z") if part["offset"] else part["zone"]
        if part["tail"][1:].isdigit():
            zone += " %Y"
        elif part["tail"]:
            if not part["offset"]:
                return None  # CST and IST each name several zones.
            zone += part["tail"]
        weekday = re.sub("[A-Za-z]+", "%A", part["weekday"])
        pattern = weekday + date + part["gap"] + clock + fraction + re.sub(r"\S+", "%p", part["half"]) + zone
        return pattern if "%y" in pattern.lower() else None

    def _parse(self, text: pl.Series, pattern: str) -> Times:
        try:
            times = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        except pl.exceptions.PolarsError as error:
            if pattern != self.pattern:
                return np.full(len(text), NO_TIME)
            raise StreamerError(f"input.time_format is {pattern!r}: {error}".splitlines()[0]) from None
        return _plausible(times.to_numpy()) if re.search("Z|UTC|GMT|%s", pattern) else self.in_utc(times)

    def local(self, times: Times) -> Times:
        """What clocks in the input's zone show."""
        if self._zone == "UTC":
            return times
        zoned = pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone(self._zone)
        return zoned.dt.replace_time_zone(None).to_numpy()

    def in_utc(self, times: pl.Series) -> Times:
        """A local hour that comes twice is taken as its first; one that is skipped, as the hour after."""
        if self._zone != "UTC" and getattr(times.dtype, "time_zone", None) is None:
            hour = timedelta(hours=1)
            placed, earlier = (
                naive.dt.replace_time_zone(self._zone, ambiguous="earliest", non_existent="null")
                for naive in (times, times - hour)
            )
            times = placed.fill_null(earlier + hour)
        return _plausible(times.to_numpy().astype("M8[us]"))


def _starts(text: pl.Series) -> pl.Series:
    """The first days of quarters and of ISO weeks."""
    found = text.str.extract_groups(_QUARTER_OR_WEEK).struct.unnest().cast(pl.Int32)
    year, quarter = pl.coalesce("1", "5").clip(1, None), pl.coalesce("2", "4")
    monday = pl.date(year, 1, 4).dt.truncate("1w") + pl.duration(weeks=pl.col("3") - 1)
    return found.select(
        pl.coalesce(pl.date(year, 3 * quarter - 2, 1), monday).cast(pl.Datetime("us"))
    ).to_series()


def _plausible(times: Times) -> Times:
    return np.where((times >= EARLIEST) & (times < LATEST), times, NO_TIME)
