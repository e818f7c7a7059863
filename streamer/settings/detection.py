"""What is learned, and what counts as trouble."""

import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta

from streamer.settings.section import Count, Section

Amount = Annotated[float, Meta(ge=0, le=1e300)]
Duration = Annotated[float, Meta(ge=0, le=1e9)]
Period = Annotated[int, Meta(ge=1, le=10**9)]


class ModelSettings(Section):
    """Stored models fit only the `clusters`, map size, periods and time zone that they were built with."""

    clusters: Annotated[int, Meta(ge=2, le=256)] = 24
    map_rows: Annotated[int, Meta(ge=1, le=64)] = 4
    map_columns: Annotated[int, Meta(ge=1, le=64)] = 4
    periods_seconds: Annotated[tuple[Period, ...], Meta(max_length=3)] = (86_400, 604_800)
    timezone: str = "UTC"
    adapt_after_points: Count | None = None  # By the stream's pace.

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"timezone is {self.timezone!r}; use a name such as 'Europe/Rome'") from None


class Alerts(Section):
    threshold: Annotated[float, Meta(gt=0)] = 4.0
    fire_after_points: Count = 1
    fire_after_seconds: Duration = 0.0
    resolve_after_points: Count | None = None  # By the stream's pace, or 1 if seconds are given.
    resolve_after_seconds: Duration = 0.0


class FeatureSettings(Section):
    direction: Literal["both", "up", "down"] = "both"
    min_change: Amount = 0.0
    min_change_percent: Amount = 0.0
    counter: bool | None = None  # As the format marks it.
    above: float = math.inf
    below: float = -math.inf

    def __post_init__(self) -> None:
        if not self.below <= self.above:
            raise ValueError(f"below is {self.below:g} and above is {self.above:g}; below must be the lower")


def rule_for(name: str, tables: Mapping[str, FeatureSettings]) -> FeatureSettings:
    """The table with this name, else the first whose pattern matches."""
    matches = (table for pattern, table in tables.items() if fnmatchcase(name, pattern))
    return tables.get(name) or next(matches, FeatureSettings())
