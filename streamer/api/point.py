"""One point's key, time and values, by the command line's rules but without the cost of a batch."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from streamer.api.cells import plain
from streamer.errors import StreamerError
from streamer.formats import keys
from streamer.formats.assembly import dating
from streamer.formats.assembly.calendar import ANY_CLOCK
from streamer.formats.assembly.roles import UNNAMED_TIME, Roles
from streamer.formats.documents.nested import column_of
from streamer.formats.numerals import MAY_BE_NUMBER, Numerals
from streamer.formats.points import Parsed
from streamer.formats.times import DATE, NO_TIME, TimeReader
from streamer.settings.input import Input

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
UNDATED = int(NO_TIME.view(np.int64))
STAND_IN = datetime(
    2000, 1, 2, 3, 4, 5, tzinfo=UTC
)  # For any datetime, so that its field is dated just once.

_RFC_3339 = re.compile(r"(19|2[01])\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?")
_DATE_OR_CLOCK = re.compile(f"{DATE}|{ANY_CLOCK}")


class Point(NamedTuple):
    key: str
    time: int  # In microseconds.
    features: tuple[str, ...]
    values: list[float]


class _Fields(NamedTuple):
    """What is made of the fields of points that have the same names and types."""

    key: list[Hashable]
    timed: list[Hashable]  # Those that could be the time, or a part of it.
    learned: list[Hashable]
    features: tuple[str, ...]  # Their names as text.
    numeric: bool  # Whether they all hold numbers.


class PointReader:
    def __init__(self, settings: Input) -> None:
        self._settings, self._roles = settings, Roles(settings)
        self._zone = ZoneInfo(settings.timezone)
        self._times, self._numerals = TimeReader(settings, infer=False), Numerals(settings.decimal)
        self._fields = lru_cache(maxsize=256)(self._find_fields)
        self._dated = lru_cache(maxsize=256)(self._date)
        self._dressed = lru_cache(maxsize=4096)(lambda text: self._numerals.read(pl.Series([text]))[0])

    def read(self, x: Any) -> Point:
        """From a mapping, a named tuple or a pandas row."""
        x = x if type(x) is dict else _as_dict(x)
        if (fields := self._fields(tuple(x), tuple(map(type, x.values())))) is None:
            return self.read(dict(_flattened(x)))
        values = list(
            map(x.__getitem__ if fields.numeric else lambda name: self._number(x[name]), fields.learned)
        )
        key = keys.joined([keys.text(plain(x[name])) for name in fields.key]) if fields.key else ""
        time, times = self._time(x, fields.timed) if fields.timed else (UNDATED, ())
        if times or self._settings.missing:
            pairs = zip(fields.features, values, strict=True)
            values = [
                math.nan if name in times or value in self._settings.missing else value
                for name, value in pairs
            ]
        return Point(key, time, fields.features, values)

    def _find_fields(self, given: tuple[Hashable, ...], kinds: tuple[type, ...]) -> _Fields | None:
        """None if some are nested."""
        if any(issubclass(kind, dict | list | tuple) for kind in kinds):
            return None
        by_text = {str(name): name for name in given}
        if not by_text.keys() >= {*self._settings.key}:
            raise StreamerError(
                f"key is {', '.join(map(repr, self._settings.key))}, but the fields are {list(given)}"
            )
        timed, learned, numeric = [], [], True
        for name, kind in zip(given, kinds, strict=True):
            role, number = self._roles.of(str(name)), issubclass(kind, float | np.floating | np.integer)
            if role.time_rank and (
                role.time_rank != UNNAMED_TIME or role.time_part or not (number or kind is int)
            ):
                timed.append(name)
            if not role.unlearned and not issubclass(kind, bool | np.bool_ | datetime):
                learned.append(name)
                numeric &= number
        key = [by_text[name] for name in self._settings.key]
        return _Fields(key, timed, learned, tuple(map(str, learned)), numeric)

    def _number(self, value: Any) -> float:
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            if isinstance(value, timedelta):
                return value.total_seconds()
            return (
                self._dressed(value)
                if isinstance(value, str) and MAY_BE_NUMBER.fullmatch(value)
                else math.nan
            )

    def _time(self, x: dict[Any, Any], timed: list[Hashable]) -> tuple[int, frozenset[str]]:
        """The time, and the fields that could be learned but hold a time or a part of one."""
        cells, stamps = [], {}
        for name in timed:
            text, value = str(name), x[name]
            if type(value) is str and _RFC_3339.fullmatch(value):
                with suppress(ValueError):
                    value = datetime.fromisoformat(value)
            # A midnight may be a bare date, which another field completes.
            if (
                isinstance(value, datetime)
                and value == value
                and (value.hour or value.minute or value.second)
            ):
                stamps[text], value = value, STAND_IN
            if type(value) is not str or _DATE_OR_CLOCK.match(value) or not self._roles.of(text).is_plain():
                cells.append((text, x[name] if value is not STAND_IN else value))
        time, sources, times = self._dated(tuple(cells))
        for name in sources & stamps.keys():
            stamp = stamps[name]
            time = ((stamp if stamp.tzinfo else stamp.replace(tzinfo=self._zone)) - EPOCH) // MICROSECOND
        return time, times

    def _date(self, cells: tuple[tuple[str, Any], ...]) -> tuple[int, frozenset[str], frozenset[str]]:
        row, values = np.arange(1), [(name, plain(value)) for name, value in cells]
        points = Parsed(
            "Python", [b""], row, [column_of(name, row, type(value), [value]) for name, value in values]
        )
        roles = [self._roles.of(name) for name, _ in cells]
        found = dating.date(points, roles, self._times)
        if points.faults:
            raise StreamerError(points.faults[0].detail)
        columns = zip(points.columns, roles, strict=True)
        times = (
            column.name
            for column, role in columns
            if not role.unlearned and dating.holds_time(column, role, found)
        )
        return int(found.times.view(np.int64)[0]), frozenset(found.sources), frozenset(times)


def _as_dict(x: Any) -> dict[Any, Any]:
    if hasattr(x, "_asdict") or isinstance(x, Mapping):
        return dict(x._asdict() if hasattr(x, "_asdict") else x)
    if not hasattr(x, "iloc"):
        raise StreamerError(f"a point is a dict, a named tuple or a pandas row, not {type(x).__name__}")
    labels = x.name if isinstance(x.name, tuple) else (x.name,)
    return {f"index_level_{level}": label for level, label in enumerate(labels)} | x.to_dict()


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Nested fields by dotted path."""
    if not isinstance(value, dict | list | tuple):
        yield path, value
        return
    for name, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flattened(part, f"{path}.{name}" if path else str(name))
