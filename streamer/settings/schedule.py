"""Times that recur each week, such as `Mon-Fri 23:30-00:15 Europe/Rome`."""

import re
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_MINUTES = 1440
_CLOCK = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_FORM = re.compile(rf"([a-z,\s-]*?)\s*{_CLOCK}\s*-\s*{_CLOCK}(?:\s+(\S+))?", re.IGNORECASE)


class Schedule(NamedTuple):
    days: tuple[int, ...]  # On which it starts; Monday is 0.
    start: int  # Minutes after midnight.
    minutes: int
    zone: str | None

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        """Raises ValueError with the remedy."""
        if not (found := _FORM.fullmatch(text.strip().replace("\N{EN DASH}", "-"))):
            raise ValueError("write it as '02:00-03:00' or 'Sat,Sun 23:30-01:00 Europe/Rome'")
        start, end = (60 * int(found[group]) + int(found[group + 1]) for group in (2, 4))
        if start == end:
            raise ValueError("it starts when it ends; for a whole day, write 00:00-24:00")
        try:
            ZoneInfo(found[6] or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("end it with a time zone such as Europe/Rome, or with none") from None
        return cls(_days(found[1] or "mon-sun"), start, (end - start) % DAY_MINUTES or DAY_MINUTES, found[6])


def _days(text: str) -> tuple[int, ...]:
    days: list[int] = []
    for part in re.sub(r"\s*-\s*", "-", text.lower()).replace(",", " ").split():
        first, dash, last = part.partition("-")
        start, end = _day(first), _day(last if dash else first)
        days += ((start + n) % 7 for n in range((end - start) % 7 + 1))
    return tuple(days)


def _day(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name) >= 3 and day.startswith(name):
            return number
    raise ValueError(f"{name!r} is no day; use Mon to Sun, or no day for every day")
