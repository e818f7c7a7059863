"""Tells the open incidents whose keys still report from those whose keys have stopped."""

from collections.abc import Mapping

MISSED_STEPS = 3


class Silence:
    def __init__(self, least_seconds: float) -> None:
        self._least = least_seconds
        self._heard: dict[str, tuple[int, float]] = {}  # Each key's count of points, and when it last rose.

    def count(self, incidents: Mapping[str, tuple[int, float]], now: float) -> int:
        """How many are silent. `incidents` has each key's count of points, and its usual step in seconds."""
        heard, silent = {}, 0
        for key, (points, step) in incidents.items():
            known = self._heard.get(key)
            heard[key] = known if known and known[0] == points else (points, now)
            silent += now - heard[key][1] > max(self._least, MISSED_STEPS * step)
        self._heard = heard
        return silent
