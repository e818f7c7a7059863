"""The sink. Its samples are a picture of the results, so scoring and paging do not depend on them."""

import logging
import time
from collections.abc import Callable

import numpy as np

from streamer.batch import Results
from streamer.remote_write import samples
from streamer.remote_write.backlog import RECENT_SECONDS, Backlog
from streamer.remote_write.send import SampleSender
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.status import Status

log = logging.getLogger(__name__)

AHEAD_SECONDS = 600  # A sample from further ahead can make Prometheus refuse its own scrapes as too old.
STALL_SECONDS = 3.0  # A receiver that takes nothing for this long is not waited for.
HISTORY_WAIT_SECONDS = 60.0  # In all. History is scored faster than it can be sent, but the present is due.
DRAIN_SECONDS = 20.0


class RemoteWriter(Sink):
    """Takes results that were scored with `expected=True`."""

    def __init__(self, settings: Settings, status: Status) -> None:
        self._sampler = samples.Sampler(settings)
        self._backlog = Backlog(settings.remote_write.max_samples, status)
        self._sender = SampleSender(settings.remote_write, self._backlog)
        self._patience_seconds = HISTORY_WAIT_SECONDS

    def write(self, results: Results) -> None:
        if not len(results.batch):
            return
        now, times, backlog = time.time(), results.batch.times, self._backlog
        times_ms = np.where(np.isnat(times), int(now * 1000), times.view(np.int64) // 1000)
        old = times_ms < max(now - backlog.max_age_seconds, 0) * 1000
        new = times_ms > (now + AHEAD_SECONDS) * 1000
        for rows, reason in ((old, "too_old"), (new, "too_new")):
            if rows.any():
                backlog.count(samples.count(results, rows), reason)
        found = self._sampler.samples(results, np.flatnonzero(~old & ~new), times_ms)
        if not found.size:
            return
        if found.times_ms.max() < (now - RECENT_SECONDS) * 1000 and not self._sender.failing:
            began = time.monotonic()
            done = self._wait(
                lambda: backlog.has_room(found.size) or self._sender.failing, self._patience_seconds
            )
            self._patience_seconds = (self._patience_seconds - (time.monotonic() - began)) * done
        backlog.put(found)

    def close(self) -> None:
        self._sender.hurry()
        self._wait(lambda: not self._backlog.waiting, DRAIN_SECONDS)
        self._sender.stop()
        self._backlog.count(self._backlog.waiting, "shutdown")
        if dropped := self._backlog.dropped():
            log.warning(
                "remote write: dropped samples: %s", ", ".join(f"{n} {why}" for why, n in dropped.items())
            )

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        """For as long as the backlog keeps moving."""
        deadline = time.monotonic() + seconds
        with self._backlog.changes:
            while not condition():
                if not self._backlog.changes.wait(min(STALL_SECONDS, deadline - time.monotonic())):
                    return condition()
        return True
