"""No-data alerts: notices when a key that used to report has stopped."""

import hashlib
import logging
from collections.abc import Iterable
from itertools import compress, islice

from streamer.batch import Batch
from streamer.notify.alert import Alert, Cause, Notice
from streamer.notify.desk import Desk
from streamer.notify.hearing import Hearing
from streamer.notify.rows import ages, last_rows

log = logging.getLogger(__name__)

MAX_KEYS = 250_000  # Watched in one partition.


class Silences:
    def __init__(self, partition: int | None, desk: Desk, hearing: Hearing) -> None:
        self.watched: dict[str, float] = {}  # When each key last reported, by `hearing.elapsed`.
        self.watched_changed = False  # Set when keys come or go; the reader clears it.
        self.open: dict[str, Notice] = {}  # Firing notices, by key.
        self._partition = partition
        self._desk = desk
        self._hearing = hearing
        self._oldest = 0.0  # No watched key reported before this.

    def watch(self, keys: Iterable[str]) -> None:
        count = len(self.watched)
        self.watched.update(dict.fromkeys(keys, self._hearing.elapsed))
        self.watched_changed |= len(self.watched) != count
        if len(self.watched) > MAX_KEYS:
            log.warning("over %d keys in a partition: the newest get no no-data alerts", MAX_KEYS)
            for key in list(islice(reversed(self.watched), len(self.watched) - MAX_KEYS)):
                del self.watched[key]

    def observe(self, batch: Batch, now: float) -> None:
        rows = last_rows(batch)
        reported = rows >= 0
        # A key that only old history names is long gone, and nobody is waiting for it.
        recent = reported & (ages(batch.times[rows], now) <= self._desk.settings.expire_seconds)
        self.watch(compress(batch.keys, recent.tolist()))
        if (old := reported & ~recent).any():
            self.watch(filter(self.watched.__contains__, compress(batch.keys, old.tolist())))
        if self.open:
            for key in self.open.keys() & compress(batch.keys, reported.tolist()):
                self._close(key, "recovered", now)

    def check(self, now: float) -> None:
        """Call it when `hearing.heard` has moved."""
        settings = self._desk.settings
        for key, notice in list(self.open.items()):
            if now - notice.made > settings.expire_seconds or not settings.no_data_seconds:
                self._close(key, "expired", now)
        if settings.no_data_seconds and self._oldest < (
            due := self._hearing.heard - settings.no_data_seconds
        ):
            for key in [key for key, heard in self.watched.items() if heard < due]:
                self._fire(key, self._hearing.elapsed - self.watched.pop(key), now)
                self.watched_changed = True
            self._oldest = min(self.watched.values(), default=self._hearing.elapsed)

    def _fire(self, key: str, silent_seconds: float, now: float) -> None:
        if key in self.open:
            return
        if len(self.open) >= self._desk.settings.max_alerts:
            self._desk.withhold("limit")
            return
        alert = Alert(
            id=hashlib.blake2b(f"no data {now} {key}".encode(), digest_size=8).hexdigest(),
            kind="no_data",
            key=key,
            labels=self._desk.labels("StreamerNoData", key),
            started=now - silent_seconds,
            partition=self._partition,
        )
        self.open[key] = Notice(alert, now)
        self._desk.post(self.open[key])

    def _close(self, key: str, cause: Cause, now: float) -> None:
        self._desk.post(Notice(self.open.pop(key).alert, now, cause, now))
