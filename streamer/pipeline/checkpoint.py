"""Restores a local run from its state folder, and saves it there."""

import logging
import time

from streamer.batch import Batch
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.state.sqlite import SqliteStore
from streamer.status import Status

log = logging.getLogger(__name__)


class Checkpoint:
    """A scorer and a notifier, and the folder that keeps them. With no folder, it keeps nothing.

    A frozen run keeps nothing either: an incident saved without its model could never resolve.
    """

    def __init__(self, settings: Settings, notifier: Notifier, status: Status) -> None:
        state = settings.state
        self._settings, self._notifier, self._status = settings, notifier, status
        self._store = SqliteStore(state.dir, read_only=state.frozen) if state.dir else None
        self._kept = None if state.frozen else self._store
        self._stored_keyed: set[bool] = set()  # Whether the stored models have keys.
        self._offset: int | None = None
        self._saved: object = None

    def restore(self) -> Scorer:
        """Load every model, so that a damaged or unfitting one stops the run before it reads anything."""
        self._scorer = Scorer(self._settings, self._store)
        self._status.scorers = lambda: (self._scorer,)
        if self._store:
            self._load(self._store)
        self._notifier.load(None, self._kept.note("notifier") if self._kept else None)
        if self._kept and (position := self._kept.note("unfinished")):
            log.info("the last run stopped before its input ended; %s", position.decode())
        self._status.restoring, self._status.restore_progress = False, 1.0
        return self._scorer

    def admit(self, batch: Batch) -> None:
        """Note a batch that is about to be scored."""
        if not len(batch):
            return
        if self._offset is None and self._stored_keyed:
            keyed = bool(self._settings.input.key) or any(batch.keys)
            if keyed not in self._stored_keyed and self._stored_keyed.isdisjoint(map(bool, batch.keys)):
                stored, given = ("no key", "keys") if keyed else ("keys", "no key")
                raise StreamerError(
                    f"the state in {self._settings.state.dir} was built with {stored}, but this input has "
                    f"{given}; use the same --key as then, or another folder"
                )
        self._offset = int(batch.offsets[-1])

    def save(self, *, finished: bool = False) -> None:
        """Call this only once the sinks have delivered every admitted batch."""
        if not self._kept:
            return
        notes = {"notifier": self._notifier.dump(None)}
        if self._offset is not None:
            position = f"the models hold that input up to offset {self._offset}"
            notes["unfinished"] = b"" if finished else position.encode()
        if (current := (self._status.points, notes)) != self._saved:
            self._kept.save(self._scorer.snapshot(), notes)
            self._saved = current
        self._status.snapshot_time = time.time()

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _load(self, store: SqliteStore) -> None:
        total, done = store.count(), 0
        if not total and self._settings.state.frozen:
            raise StreamerError(f"state.frozen is set, but {store.folder} holds no models; run without it")
        for records in store.chunks():
            try:
                self._scorer.load(records)
            except StreamerError as error:
                raise StreamerError(f"cannot use the state in {store.folder}: {error}") from None
            self._stored_keyed.update(map(bool, records))
            done += len(records)
            self._status.restore_progress, self._status.heartbeat = done / total, time.monotonic()
        if total:
            log.info("restored %d %s from %s", total, "models" if total > 1 else "model", store.folder)
