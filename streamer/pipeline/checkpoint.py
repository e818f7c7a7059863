"""Restores a local run from its state folder, and saves it there."""

import logging
import time

from streamer.batch import Batch
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.state.sqlite import SqliteStore
from streamer.status import Status

log = logging.getLogger(__name__)


class Checkpoint:
    def __init__(self, store: SqliteStore, scorer: Scorer, notifier: Notifier, status: Status) -> None:
        self._store, self._scorer, self._notifier, self._status = store, scorer, notifier, status
        self._saved: object = None

    def restore(self) -> None:
        """Load every model, so that a damaged or unfitting one stops the run before it reads anything."""
        total, done = self._store.count(), 0
        for records in self._store.chunks():
            try:
                self._scorer.load(records)
            except StreamerError as error:
                raise StreamerError(f"cannot use the state in {self._store.folder}: {error}") from None
            done += len(records)
            self._status.restore_progress = done / total
            self._status.heartbeat = time.monotonic()
        if total:
            log.info("restored %d model(s) from %s", total, self._store.folder)
        if position := self._store.note("unfinished"):
            log.warning("the last run did not reach the end of its input; %s", position.decode())

    def save(self, last: Batch | None, *, finished: bool = False) -> None:
        """Call this only once the sinks have delivered everything up to the batch `last`."""
        notes = {"notifier": self._notifier.dump(None)}
        if last is not None:
            position = f"the models have learned it up to offset {last.offsets[-1]}"
            notes["unfinished"] = b"" if finished else position.encode()
        if (current := (self._status.points, notes)) != self._saved:
            self._store.save(self._scorer.snapshot(), notes)
            self._saved = current
        self._status.snapshot_time = time.time()
