"""Takes a folder's snapshots in short steps between batches, so that many keys make no long pause."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from streamer.detector.scorer import Scorer
from streamer.detector.snapshot import Snapshot
from streamer.state.sqlite import SqliteStore
from streamer.status import Status
from streamer.wording import count

log = logging.getLogger(__name__)

STEP_BYTES = 8 << 20  # Of models in memory.


class Saver:
    """The commit, which waits for the disk, has a thread of its own. Its errors surface in the caller."""

    def __init__(self, store: SqliteStore, scorer: Scorer, status: Status) -> None:
        self._store, self._scorer, self._status = store, scorer, status
        self._thread = ThreadPoolExecutor(1, "snapshot")
        self._commit: Future[None] | None = None

    def expire(self) -> list[str]:
        """Delete long silent models, in a snapshot that must begin next. Returns their keys."""
        store, scorer = self._store, self._scorer
        expired = [
            key for key in store.expire(scorer.settings.state.retention_seconds) if not scorer.is_changed(key)
        ]
        if expired:
            scorer.drop(expired)
            log.info("deleted %s, silent for state.retention_seconds", count(len(expired), "model"))
        return expired

    def begin(self, notes: Mapping[str, bytes]) -> None:
        """The last one must have finished."""
        self._notes, self._began = notes, time.time()
        self._scorer.saving = Snapshot(self._scorer.table, self._store.shelve, self.finish)

    def advance(self) -> bool:
        """Take a step. Returns whether there are more models to write."""
        snapshot = self._scorer.saving
        if snapshot and not self._commit:
            if not snapshot.advance(STEP_BYTES):
                return True
            self._commit = self._thread.submit(self._save)
        elif self._commit and self._commit.done():
            self._end()
        return False

    def finish(self) -> None:
        while self.advance():
            pass
        self._end()

    def close(self) -> None:
        self._thread.shutdown()

    def _save(self) -> None:
        self._store.save((), self._notes)
        self._status.snapshot_time = self._began

    def _end(self) -> None:
        if self._commit:
            self._commit.result()
            self._commit = self._scorer.saving = None
