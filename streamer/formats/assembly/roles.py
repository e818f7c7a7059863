"""What each field is used for, by the settings and by its name."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from streamer.formats import names
from streamer.formats.points import BUCKETS, STATED_TIME
from streamer.settings.input import Input

FEATURE, TIME, KEY = "feature", "time", "key"
MEASURED_TEXT = "measured as text"

Rank = tuple[int, int]


class Role(NamedTuple):
    unlearned: str | None  # Why the field is not learned, if it is not.
    time_rank: Rank | None  # Of a point's fields, the lowest is its time.
    time_part: tuple[str, bool] | None  # See `names.time_part`.
    kept: bool

    def is_plain(self) -> bool:
        """Whether a number in the field can be neither a time nor a part of one."""
        return self.time_rank in (None, UNNAMED_TIME) and not self.time_part


NAMED_TIME = -2  # Leads the rank of a field that the settings name; its place there follows.
FINER_TIME = (-1, 1)  # Of a field that was found to tell the time better than the best named.
UNNAMED_TIME = (100, 0)  # A field with any other name gives the time only if it holds dates.
FOUND_TIME = (101, 0)  # Or, failing that, if its numbers were found to run like times.


class Roles:
    def __init__(self, settings: Input, found_times: Mapping[str, Rank] | None = None) -> None:
        self._settings, self._found_times = settings, found_times or {}
        self.of = lru_cache(maxsize=2**15)(self._role)

    def _role(self, name: str, measured: bool = False) -> Role:
        """A `measured` field is one that its format vouches for, whatever the name."""
        if name == BUCKETS:
            return Role("read as a mean and quantiles", None, None, kept=True)
        kept = name != STATED_TIME and any(name == p or fnmatchcase(name, p) for p in self._settings.keep)
        rank = self._time_rank(name, measured)
        part = names.time_part(name) if rank and name != STATED_TIME else None
        return Role(self._unlearned(name, measured), rank, part, kept)

    def _unlearned(self, name: str, measured: bool) -> str | None:
        settings = self._settings
        if name in settings.number_fields:
            return None
        if name in (*settings.time, STATED_TIME):
            return "a time"
        if name in settings.key:
            return KEY
        if settings.measures:
            return MEASURED_TEXT if name in settings.text_fields else "in no measure"
        if names.matches(name, settings.ignore):
            return "named by ignore"
        if name in settings.features:
            return None
        if settings.features and not names.matches(name, settings.features):
            return "not named by features"
        if measured:
            return None
        if name in self._found_times or names.lies_within_a_time(name):
            return "a time"
        if names.time_rank(name) and not names.may_be_a_duration(name):
            return "a time"
        kind = names.not_a_measurement(name)
        return kind and f"named like {kind}"

    def _time_rank(self, name: str, measured: bool) -> Rank | None:
        settings = self._settings
        if name in settings.time:
            return NAMED_TIME, settings.time.index(name)
        if name == STATED_TIME:
            return -1, 0
        if settings.time or measured or name in settings.features or names.matches(name, settings.ignore):
            return None
        if name in (*settings.key, *settings.number_fields) or names.dates_something_else(name):
            return None
        if self._found_times.get(name) == FINER_TIME:
            return FINER_TIME
        return names.time_rank(name) or self._found_times.get(name, UNNAMED_TIME)
