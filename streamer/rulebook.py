"""Which of the user's rules hold for a key, and when."""

import functools
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamer.key_labels import key_labels
from streamer.settings import Settings
from streamer.settings.detection import Alerts, FeatureSettings, rule_for
from streamer.settings.keys import KeyFeature, KeyRule
from streamer.settings.patterns import KeyPattern
from streamer.settings.schedule import DAY_MINUTES, Schedule
from streamer.settings.section import Section

Integers = NDArray[np.int64]
Table = TypeVar("Table", bound=Section)

SECOND = 1_000_000
ZONE_STEP = 900 * SECOND  # Clocks change on quarter hours.
NO_TIME = np.iinfo(np.int64).min
EPOCH_WEEKDAY = 3
CACHED_KEYS = 2**18


class Mute(msgspec.Struct, frozen=True):
    """It ends by two clocks, so that records never depend on the wall's."""

    pattern: str
    until: float  # For receivers: seconds since the epoch.
    until_point: int  # For records: a point's time, in microseconds.


class Profile:
    """The settings of the keys that match the same tables. `tables` come most binding first."""

    def __init__(self, settings: Settings, tables: Sequence[KeyRule]) -> None:
        self._settings, self._tables = settings, tables
        self.alerts: Alerts = _overlaid(settings.alerts, tables)
        self.drop = next((table.drop for table in tables if table.drop is not None), False)
        self.labels = {name: value for table in reversed(tables) for name, value in table.labels.items()}
        self.maintenance = [Schedule.parse(text) for table in tables for text in table.maintenance]

    def feature(self, name: str) -> FeatureSettings:
        layers: list[KeyFeature] = []
        for table in self._tables:
            patterns = sorted(table.features, key=lambda pattern: pattern != name)
            layers += [*(table.features[p] for p in patterns if p == name or fnmatchcase(name, p)), table]
        rule = rule_for(name, self._settings.features)
        if not layers:
            return rule
        above, below = (_first(layers, side, rule) for side in ("above", "below"))
        for layer in layers if below > above else ():  # Limits that cross: the more binding one stays.
            if layer.above is not None or layer.below is not None:
                above, below = (above, -np.inf) if layer.above is not None else (np.inf, below)
                break
        return _overlaid(rule, [KeyFeature(above=above, below=below), *layers])

    def in_maintenance(self, times: Integers) -> NDArray[np.bool_]:
        """`times` are in microseconds. A point with none is in no window."""
        inside = np.zeros(len(times), np.bool_)
        for days, start, minutes, zone in self.maintenance:
            local = local_times(times, zone or self._settings.model.timezone)
            day, minute = np.divmod(local // (60 * SECOND) - start, DAY_MINUTES)
            inside |= (minute < minutes) & np.isin((day + EPOCH_WEEKDAY) % 7, days)
        return inside & (times != NO_TIME)


class Treatment(NamedTuple):
    profile: Profile
    mute: Mute | None


class Rulebook:
    """It never changes: a reload or a command makes a new one."""

    def __init__(self, settings: Settings, mutes: Iterable[Mute] = ()) -> None:
        self.settings, self.mutes = settings, tuple(mutes)
        self.plain = not (settings.keys or self.mutes)  # Whether all keys are treated alike.
        self.find = functools.lru_cache(maxsize=CACHED_KEYS)(self._find)
        self._profile = functools.cache(lambda names: Profile(settings, [settings.keys[n] for n in names]))
        self.default = self._profile(())
        self._patterns = [KeyPattern(text) for text in settings.keys]
        self._muted = [(KeyPattern(mute.pattern), mute) for mute in reversed(self.mutes)]

    def labels(self, key: str) -> dict[str, str]:
        """The key's own parts."""
        return key_labels(key, self.settings.input.key)

    def _find(self, key: str) -> Treatment:
        names = [pattern.text for pattern in self._patterns if pattern.matches(key, self.labels)]
        mute = next((mute for pattern, mute in self._muted if pattern.matches(key, self.labels)), None)
        return Treatment(self._profile(tuple(sorted(names, key=lambda name: name != key))), mute)


def local_times(times: Integers, zone: str) -> Integers:
    """As the clock on the wall shows them. In UTC, the same array."""
    if zone == "UTC":
        return times
    steps, step_of = np.unique(times // ZONE_STEP, return_inverse=True)
    offsets = np.array([zone_offset(zone, step) for step in steps.tolist()], np.int64)
    return times + offsets[step_of] * (times != NO_TIME)


@functools.lru_cache(maxsize=4096)
def zone_offset(name: str, step: int) -> int:
    seconds = min(max(step * ZONE_STEP // SECOND, 0), 2**37)  # Within the years that datetime knows.
    offset = datetime.fromtimestamp(seconds, UTC).astimezone(ZoneInfo(name)).utcoffset()
    return (offset or timedelta()) // timedelta(microseconds=1)


def _overlaid(base: Table, layers: Sequence[Section]) -> Table:
    return type(base)(**{name: _first(layers, name, base) for name in base.__struct_fields__})


def _first(layers: Sequence[Section], name: str, base: Section) -> Any:
    values = (getattr(layer, name, None) for layer in layers)
    return next((value for value in values if value is not None), getattr(base, name))
