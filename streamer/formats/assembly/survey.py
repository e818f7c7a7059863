"""What the input has held so far, and what the user should hear about it."""

import logging
import re
from collections.abc import Iterable

from streamer.formats import names
from streamer.formats.assembly.roles import FEATURE, KEY, TIME
from streamer.formats.points import STATED_TIME
from streamer.formats.times import DATE
from streamer.settings.input import Input

log = logging.getLogger(__name__)

MAX_FIELDS_NOTED = 20_000
MAX_WARNINGS = 20
FEW_POINTS, FEW_POSITIONS = 2, 5
TEXT, EMPTY = "text", "no values"

_DATED = re.compile(rf"{DATE}|^(19|20)\d\d$|(^|\.)(\d{{4}}-\d\d-\d\d|1\d{{9}}(\d{{3}})*(\.|$))")
_POSITION = re.compile(r"(^|\.)\d+(\.|$)")  # An index in a field's path.


class Survey:
    """Only reports: nothing that a record decodes to depends on it."""

    def __init__(self, settings: Input) -> None:
        self.formats: dict[str, None] = {}
        self.uses: dict[str, str] = {}  # By field: feature, time or key, or why it is none of them.
        self.counters: set[str] = set()
        self.key = ", ".join(settings.key)  # Where keys come from.
        self.mixed: str | None = None  # How `key` mixes an agent's series, if it does.
        self.points = self.rejected = 0
        self._settings = settings
        self._announced = False
        self._late: list[str] = []
        self._warned: set[str] = set()

    def note(self, name: str, use: str) -> None:
        known = self.uses.get(name)
        if known is None and len(self.uses) >= MAX_FIELDS_NOTED:
            return
        if use == KEY or (known not in (use, FEATURE) and (known in (None, EMPTY) or use in (FEATURE, TIME))):
            self.uses[name] = use
            if use == FEATURE and self._announced:
                self._late.append(name)

    def used_as(self, use: str) -> list[str]:
        return [name for name, its_use in self.uses.items() if its_use == use]

    def time(self) -> str:
        return listed("the format's own" if name == STATED_TIME else name for name in self.used_as(TIME))

    def watches(self, name: str) -> bool:
        """Whether text in this field would be news."""
        fresh = name not in self._warned and len(self._warned) < MAX_WARNINGS
        return self.uses.get(name) == FEATURE and fresh

    def warn(self, name: str, message: str) -> None:
        self._warned.add(name)
        log.warning(message)

    def count(self, format: str, points: int, rejected: int) -> None:
        self.points, self.rejected = self.points + points, self.rejected + rejected
        if points:
            self.formats[format] = None
            self._announce()

    def _announce(self) -> None:
        """Say what was chosen, once there is a feature; after that, name the features that come late."""
        if self._late:
            log.info("New features: %s", listed(self._late))
            self._late.clear()
        features = self._settings.measure_names or self.used_as(FEATURE)
        if self._announced or not features:
            return
        self._announced = True
        parts = [f"Reading {listed(self.formats)}", f"time: {self.time() or 'none'}"]
        parts += [f"key: {self.key or 'none'}", f"features: {listed(features)}"]
        unused = [name for name, use in self.uses.items() if use == TEXT or use.startswith("named like")]
        log.info("; ".join(parts + [f"not learned: {listed(unused)}"] * bool(unused)))

    def absent(self, *settings: str) -> str | None:
        """A complaint, if one of these settings names a field that no record has had."""
        for setting in settings:
            for wanted in getattr(self._settings, setting):
                if (
                    self.uses
                    and wanted not in self.uses
                    and not any(names.matches(name, [wanted]) for name in self.uses)
                ):
                    fields = listed((name for name in self.uses if name != STATED_TIME), 30)
                    return f"input.{setting} names {wanted!r}, which the data lacks; its fields are {fields}"
        return None

    def complaint(self) -> str | None:
        """What is amiss, if a field that the settings name never came, or no measurement did."""
        if found := self.absent("key", "time", "features") or self.mixed:
            return found
        features = self.used_as(FEATURE)
        dated = [name for name in features if _DATED.search(name)]
        if len(dated) > max(FEW_POSITIONS, len(features) / 2):
            return (
                f"the input has a field for each time ({listed(dated, 3)}); "
                "give it a row for each time instead, as pandas' melt or transpose can"
            )
        positions = [name for name in features if _POSITION.search(name)]
        whole = not self.rejected and "JSON" in self.formats
        if len(positions) > max(FEW_POSITIONS, len(features) / 2) and self.points <= FEW_POINTS and whole:
            return (
                f"the input gave {self.points} point{'s' * (self.points != 1)} made of positions "
                f"({listed(positions, 3)}), so its rows were not found; "
                "write one JSON object for each point, as jq or pandas' to_json(orient='records') can"
            )
        return self.unlearnable()

    def unmeasured(self) -> str | None:
        """What keeps a measure from being taken. A condition's field may be rare, so that only warns."""
        for measure in self._settings.parsed_measures if self.uses else ():
            use = self.uses.get(measure.field)
            if measure.field and (use is None or (use == TEXT and not measure.reads_text)):
                fields = listed((name for name in self.uses if name != STATED_TIME), 30)
                cause = "holds no numbers" if use else f"the data lacks; its fields are {fields}"
                complaint = f"the measure {measure.name!r} names {measure.field!r}, which {cause}"
                if not measure.condition:
                    return complaint
                if measure.name not in self._warned:
                    self.warn(measure.name, f"So far, {complaint}")
        return None

    def unlearnable(self) -> str | None:
        if self._settings.window:
            return self.unmeasured()
        if not self.points or self.used_as(FEATURE):
            return None
        fields = listed(f"{name} ({use})" for name, use in self.uses.items() if name != STATED_TIME)
        remedy = "Name some with --features, or count the records with --window 1m"
        return f"the input has no numbers to learn; its fields are {fields}. {remedy}"


def listed(items: Iterable[str], most: int = 12) -> str:
    """Users' names, safe to print."""
    shown = [item if item.isprintable() and item else repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
