"""The keys with the highest recent scores."""

import heapq
import math
from operator import itemgetter

import numpy as np

from streamer.batch import Results

WINDOW_SECONDS = 60.0  # A peak shows for one to two windows, so a scrape each minute sees it.


class Peaks:
    """Keeps the `count` highest keys of this window and of the one before."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._windows: dict[int, dict[str, float]] = {}  # Replaced, never changed: a scrape may be reading.

    def observe(self, results: Results, now: float) -> None:
        if not self._count:
            return
        batch, score = results.batch, results.verdicts.score
        window = int(now // WINDOW_SECONDS)
        peaks = self._windows.get(window, {})
        floor = min(peaks.values()) if len(peaks) == self._count else -math.inf
        rows = np.flatnonzero(score > floor)
        if len(rows):
            highest = np.full(len(batch.keys), -math.inf)
            np.maximum.at(highest, batch.key_index[rows], score[rows])
            places = np.flatnonzero(highest > floor)
            if len(places) > self._count:
                places = places[np.argpartition(highest[places], -self._count)[-self._count :]]
            fresh = {batch.keys[place]: float(highest[place]) for place in places.tolist()}
            self._windows = {window - 1: self._windows.get(window - 1, {}), window: self._top(peaks, fresh)}

    def read(self, now: float) -> dict[str, float]:
        windows, window = self._windows, int(now // WINDOW_SECONDS)
        return self._top(windows.get(window - 1, {}), windows.get(window, {}))

    def _top(self, old: dict[str, float], new: dict[str, float]) -> dict[str, float]:
        merged = old | {key: max(score, old.get(key, score)) for key, score in new.items()}
        return dict(heapq.nlargest(self._count, merged.items(), key=itemgetter(1)))
