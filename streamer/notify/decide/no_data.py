"""No-data alerts: notices when a key that used to report has stopped."""

import hashlib
import logging
from collections import deque
from collections.abc import Callable, Iterable
from itertools import compress, islice

from streamer.batch import Batch
from streamer.notify.alert import Alert, Cause, Notice
from streamer.notify.decide.anomalies import SILENT_SECONDS
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.rows import ages, last_rows
from streamer.notify.decide.watermark import Watermark
from streamer.notify.queue import ReceiverQueues

log = logging.getLogger(__name__)

MAX_KEYS = 250_000  # Watched in one partition.


class NoDataAlerts:
    def __init__(
        self, partition: int | None, policy: Policy, queues: ReceiverQueues, watermark: Watermark
    ) -> None:
        self.watched: dict[str, float] = {}  # When each key last reported, by `watermark.elapsed`.
        self.watched_changed = False  # Set when keys come or go; the reader clears it.
        self.open: dict[str, Notice] = {}  # Firing notices, by key.
        self._partition = partition
        self._policy, self._queues = policy, queues
        self._watermark = watermark
        self._fired: deque[float] = deque()  # When recent alerts fired: only those count toward the limit.
        self._withheld: set[str] = set()  # So that each is counted once.
        self._oldest = 0.0  # No watched key reported before this.

    def watch(self, keys: Iterable[str]) -> None:
        count = len(self.watched)
        self.watched.update(dict.fromkeys(keys, self._watermark.elapsed))
        self.watched_changed |= len(self.watched) != count
        if len(self.watched) > MAX_KEYS:
            log.warning("over %d keys in a partition: the newest get no no-data alerts", MAX_KEYS)
            for key in list(islice(reversed(self.watched), len(self.watched) - MAX_KEYS)):
                del self.watched[key]

    def observe(self, batch: Batch, now: float) -> None:
        rows = last_rows(batch)
        reported = rows >= 0
        # A key that only old history names is long gone, and nobody is waiting for it.
        recent = reported & (ages(batch.times[rows], now) <= self._policy.settings.expire_seconds)
        self.watch(compress(batch.keys, recent.tolist()))
        if (old := reported & ~recent).any():
            self.watch(filter(self.watched.__contains__, compress(batch.keys, old.tolist())))
        if self.open:
            for key in self.open.keys() & compress(batch.keys, reported.tolist()):
                self._close(key, "recovered", now)

    def check(self, now: float) -> None:
        """Call it when `watermark.reached` has moved."""
        settings = self._policy.settings
        for key, notice in list(self.open.items()):
            if now - notice.made > settings.expire_seconds or not settings.no_data_seconds:
                self._close(key, "expired", now)
        if settings.no_data_seconds and self._oldest < (
            due := self._watermark.reached - settings.no_data_seconds
        ):
            for key in [key for key, last_seen in self.watched.items() if last_seen < due]:
                if not self._is_withheld(key, now):
                    self._fire(key, self._watermark.elapsed - self.watched.pop(key), now)
                    self.watched_changed = True
            self._withheld &= self.watched.keys()
            self._oldest = min(self.watched.values(), default=self._watermark.elapsed)

    def forget(self, chosen: Callable[[str], bool], now: float) -> None:
        for key in filter(chosen, list(self.watched)):
            del self.watched[key]
        for key in filter(chosen, list(self.open)):
            self._close(key, "forgotten", now)

    def _is_withheld(self, key: str, now: float) -> bool:
        """Such a key stays watched, so it pages later if it is still silent."""
        while self._fired and now - self._fired[0] > SILENT_SECONDS:
            self._fired.popleft()
        full = min(len(self.open), len(self._fired)) >= self._policy.settings.max_alerts
        quiet = self._policy.is_quiet(self._partition, key, now, timed=False)
        if (full or quiet) and key not in self._withheld:
            self._withheld.add(key)
            self._policy.withhold("muted" if quiet else "limit")
        return full or quiet

    def _fire(self, key: str, silent_seconds: float, now: float) -> None:
        if key in self.open:
            return
        alert = Alert(
            id=hashlib.blake2b(f"no data {now} {key}".encode(), digest_size=8).hexdigest(),
            kind="no_data",
            key=key,
            labels=self._policy.labels("StreamerNoData", key),
            started=now - silent_seconds,
            partition=self._partition,
        )
        self.open[key] = Notice(self._policy.paged(alert), now)
        self._fired.append(now)
        self._queues.put(self.open[key])

    def _close(self, key: str, cause: Cause, now: float) -> None:
        self._queues.put(Notice(self.open.pop(key).alert, now, cause, now))
