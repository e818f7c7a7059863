"""Samples that wait for the receiver, and how they are cut into requests."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from streamer.batch import Numbering
from streamer.remote_write.samples import Samples
from streamer.status import Status

RECENT_SECONDS = 55 * 60  # Prometheus takes the last hour. Anything older is history, which it may refuse.
REQUEST_SAMPLES = 5_000
MAX_ORDERED_SERIES = 2**19  # Past this, their last times are forgotten, and the receiver judges the order.
DROP_REASONS = ("too_old", "too_new", "out_of_order", "refused", "overflow", "shutdown")


class Backlog:
    """The sink puts, and the sender takes. `changes` guards it."""

    def __init__(self, max_samples: int, status: Status) -> None:
        self.changes = threading.Condition()
        self.max_age_seconds = math.inf  # Of what is worth sending, as refusals have shown.
        self.waiting = 0  # Those that were taken but not settled are among them.
        self._max_samples, self._figures = max_samples, status.figures
        self._parts: deque[Samples] = deque()
        self._last_ms: dict[bytes, int] = {}
        for reason in (None, *DROP_REASONS):
            self.count(0, reason)

    def has_room(self, size: int) -> bool:
        return not self._parts or self.waiting + size <= self._max_samples

    def put(self, samples: Samples) -> None:
        """The oldest make room."""
        with self.changes:
            while not self.has_room(samples.size):
                self.settle(self._parts.popleft().size, "overflow")
            self._parts.append(samples)
            self.waiting += samples.size
            self.count(0, None)
            self.changes.notify_all()

    def settle(self, size: int, dropped: str | None) -> None:
        with self.changes:
            self.waiting -= size
            self.count(size, dropped)
            self.changes.notify_all()

    def count(self, size: int, dropped: str | None) -> None:
        name = ("remote_write_dropped_total", dropped) if dropped else ("remote_write_sent_total",)
        with self.changes:
            self._figures[name] = self._figures.get(name, 0) + size
            self._figures["remote_write_waiting",] = self.waiting

    def dropped(self) -> dict[str, int]:
        counts = {reason: int(self._figures["remote_write_dropped_total", reason]) for reason in DROP_REASONS}
        return {reason: count for reason, count in counts.items() if count}

    def requests(self) -> Iterator[Samples]:
        """Waits for samples, and gives those of one request after another, each series in time order.

        Prometheus refuses a whole request for one sample that is too old, or that it had before a crash.
        So history travels apart from the present, and so does each second of the present.
        """
        with self.changes:
            self.changes.wait_for(lambda: self._parts)
            parts, size = [], 0
            while self._parts and size < self._max_samples / 2:  # The rest stay, to make room if need be.
                parts.append(self._parts.popleft())
                size += parts[-1].size
        samples = self._in_order(Samples.join(parts))
        second = np.maximum(samples.times_ms // 1000, int(time.time() - RECENT_SECONDS))
        order = np.argsort(second, kind="stable")
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(second[order])) + 1).tolist(), len(order)]):
            for first in range(start, end, REQUEST_SAMPLES):
                some = samples.take(order[first : min(first + REQUEST_SAMPLES, end)])
                some = self._only(
                    some, some.times_ms >= (time.time() - self.max_age_seconds) * 1000, "too_old"
                )
                if some.size:
                    yield some

    def _in_order(self, samples: Samples) -> Samples:
        """Series by series, without those that are no later than one before them."""
        numbering = Numbering()
        series = numbering.numbers(samples.series.tolist())
        order = np.lexsort((samples.times_ms, series))
        samples, series = samples.take(order), series[order]
        times, begins = samples.times_ms, np.diff(series, prepend=-1) != 0
        sent = np.array([self._last_ms.get(each, -1) for each in numbering], np.int64)
        if len(self._last_ms) > MAX_ORDERED_SERIES:
            self._last_ms.clear()
        self._last_ms.update(
            zip(numbering, np.maximum(sent, times[np.roll(begins, -1)]).tolist(), strict=True)
        )
        later = (times > sent[series]) & (begins | (np.diff(times, prepend=0) > 0))
        return self._only(samples, later, "out_of_order")

    def _only(self, samples: Samples, wanted: np.ndarray, reason: str) -> Samples:
        kept = samples.take(wanted)
        self.settle(samples.size - kept.size, reason)
        return kept
