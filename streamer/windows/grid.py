"""Where windows start. Whole days follow the local calendar, and weeks start on Monday."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

DAY = 86_400_000_000
FIRST_MONDAY = 4 * DAY
EPOCH = datetime(1970, 1, 1)
_PRINTABLE = np.array(["0001-01-03", "9999-12-29"], "M8[us]").view(np.int64)


class Grid:
    """A scale of microseconds on which every window is `width` long, and starts at a multiple of it."""

    def __init__(self, width: int, timezone: str) -> None:
        self.width = width
        self.timezone = "UTC" if width % DAY else timezone
        self._shift = 0 if width % (7 * DAY) else FIRST_MONDAY

    def place(self, times: NDArray[np.datetime64]) -> NDArray[np.int64]:
        if self.timezone != "UTC":
            zoned = pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone(self.timezone)
            times = zoned.dt.replace_time_zone(None).to_numpy()
        return times.view(np.int64) - self._shift

    def starts(self, windows: NDArray[np.int64]) -> NDArray[np.datetime64]:
        """In UTC."""
        starts = (windows * self.width + self._shift).clip(*_PRINTABLE)
        if self.timezone == "UTC":
            return starts.view("M8[us]")
        days, places = np.unique(starts, return_inverse=True)
        local = (
            (EPOCH + timedelta(microseconds=day)).replace(tzinfo=ZoneInfo(self.timezone))
            for day in days.tolist()
        )
        return np.array([day.astimezone(UTC).replace(tzinfo=None) for day in local], "M8[us]")[places]
