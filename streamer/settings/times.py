"""Durations and moments as people type them."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

UNIT_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
_NUMBER = r"\d{1,12}(?:\.\d+)?"
_TERM = re.compile(rf"({_NUMBER})({'|'.join(UNIT_SECONDS)})")
_EARLIEST_UNIX_TIME = 10**8  # A smaller number lacks its unit, or is a date without dashes.


def duration(text: str) -> float:
    """In seconds, from `90`, `1m` or `1h30m`. Raises ValueError."""
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _TERM.sub("", text):
        raise ValueError(f"{text!r} is no duration")
    return sum(float(amount) * UNIT_SECONDS[unit] for amount, unit in _TERM.findall(text))


def moment(text: str, now: float, timezone: str) -> float:
    """In Unix seconds, from those, an ISO 8601 time, `now`, or a duration before `now`. Raises ValueError."""
    if text in ("now", "0"):
        return now
    if re.fullmatch(_NUMBER, text) and float(text) >= _EARLIEST_UNIX_TIME:
        return float(text)
    if _TERM.match(text):
        return now - duration(text)
    stated = datetime.fromisoformat(text)
    return stated.replace(tzinfo=stated.tzinfo or ZoneInfo(timezone)).timestamp()
