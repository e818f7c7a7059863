"""Restores a local run from its state folder, and saves it there."""

import logging
import time
from collections.abc import Mapping, Sequence

import msgspec

from streamer.batch import Batch
from streamer.control.command import NOTE, Journal
from streamer.control.controls import Controls, Running
from streamer.control.mailbox import Mailbox
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.pipeline.local.commands import FolderCommander
from streamer.pipeline.local.saver import Saver
from streamer.pipeline.stages import Stages
from streamer.sink import Sink
from streamer.sources import Source
from streamer.state import inferred_key
from streamer.state.sqlite import SqliteStore
from streamer.status import Status

log = logging.getLogger(__name__)

ALERTS, STAGES, OUTPUTS = "notifier", "stages", "outputs"  # The names of notes.
Marks = dict[str, dict[str, bytes]]  # Where the output files ended, under the name of the source's position.


class StateFolder:
    """Keeps the models, the stages' state, the alerts and the source's position as one snapshot.

    With no `state.dir` it keeps nothing. Nor does a frozen run: an incident saved without its
    model could never resolve.
    """

    def __init__(self, source: Source, sinks: Sequence[Sink], notifier: Notifier, status: Status) -> None:
        state = source.settings.state
        self.admitted = False  # Whether any point has been read.
        self._settings, self._notifier, self._status = source.settings, notifier, status
        self._source, self._sinks = source, sinks
        self._store = SqliteStore(state.dir, read_only=state.frozen) if state.dir else None
        self._kept = None if state.frozen else self._store
        self._stored_keyed: set[bool] = set()  # Whether the stored models have keys.
        self._saver: Saver | None = None
        self._saved: object = None

    @property
    def keeps(self) -> bool:
        return self._kept is not None

    def restore(self) -> tuple[Scorer, Stages]:
        """Load every model, so that a damaged or unfitting one stops the run before it reads anything."""
        self._scorer = Scorer(self._settings, self._store)
        self._status.scorers = lambda: (self._scorer,)
        if self._store:
            self._load(self._store)
            self._source.inferred_key = inferred_key.load(self._store)
        notes = self._kept.notes() if self._kept else {}
        self._stages = Stages(self._settings, notes.get(STAGES))
        self._notifier.load(None, notes.get(ALERTS))
        running = Running(self._notifier, self._stages.forget)
        self._controls = Controls(self._scorer, Journal.load(notes.get(NOTE)), running)
        if self._kept:
            self._saver = Saver(self._kept, self._scorer, self._status)
            self._resume(notes)
        self._status.restoring, self._status.restore_progress = False, 1.0
        return self._scorer, self._stages

    def commander(self) -> FolderCommander:
        mailbox = Mailbox(self._kept.folder) if self._kept else None
        return FolderCommander(self._source, self._controls, self._stages, mailbox)

    def admit(self, batch: Batch) -> None:
        """Refuse an input whose first points do not go with the stored models."""
        if self.admitted or not len(batch):
            return
        if self._stored_keyed:
            keyed = bool(self._settings.input.key) or any(batch.keys)
            if keyed not in self._stored_keyed and self._stored_keyed.isdisjoint(map(bool, batch.keys)):
                stored, given = ("no key", "keys") if keyed else ("keys", "no key")
                raise StreamerError(
                    f"the state in {self._settings.state.dir} was built with {stored}, but this input has "
                    f"{given}; use the same --key as then, or another folder"
                )
        self.admitted = True

    def save(self, position: bytes, *, last: bool = False, wait: bool = True) -> None:
        """Call this only once the sinks have delivered all that precedes `position`."""
        if not self._saver:
            return
        self._saver.finish()
        if expired := set(self._saver.expire()):
            self._notifier.end(None, expired.__contains__, "expired")
        marks = {} if last else {name: mark for sink in self._sinks for name, mark in sink.marks().items()}
        notes = {
            OUTPUTS: msgspec.msgpack.encode({self._source.position_name: marks}),
            ALERTS: self._notifier.dump(None),
            STAGES: self._stages.dump(),
            NOTE: self._controls.journal.dump(),
            self._source.position_name: position,
            **inferred_key.note(self._source.inferred_key),
        }
        if (current := (self._status.points, notes)) != self._saved or expired:
            self._saver.begin(notes)
            self._saved = current
        else:
            self._status.snapshot_time = time.time()
        if wait:
            self._saver.finish()

    @property
    def saving(self) -> bool:
        return self._scorer.saving is not None

    def advance(self) -> bool:
        """Go on with a snapshot that was not waited for. Returns whether there is more to do at once."""
        return self._saver is not None and self._saver.advance()

    def close(self) -> None:
        if self._saver:
            self._saver.close()
        if self._store:
            self._store.close()

    def _resume(self, notes: Mapping[str, bytes]) -> None:
        """Cut the output back to the snapshot, if the source will give again what followed it."""
        name = self._source.position_name
        marks = msgspec.msgpack.decode(notes[OUTPUTS], type=Marks) if OUTPUTS in notes else {}
        if self._source.resume(notes.get(name, b"")):
            for sink in self._sinks:
                sink.rewind(marks.get(name, {}))
        self.save(self._source.position)  # For a kill that comes before the first snapshot.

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
