"""One partition's models, and the bookkeeping that lets another process rebuild them exactly."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.batch import Batch, Messages, Results
from streamer.control.command import NOTE
from streamer.detector.scorer import Scorer
from streamer.detector.snapshot import Snapshot
from streamer.errors import StreamerError
from streamer.pipeline.kafka import blocks
from streamer.pipeline.kafka.checkpoint import Checkpoint, Seen, next_epoch
from streamer.pipeline.kafka.deployment import Deployment
from streamer.pipeline.kafka.merge import Merge
from streamer.pipeline.kafka.outbox import Outbox
from streamer.pipeline.stages import Stages
from streamer.rows import only, take
from streamer.state import retention
from streamer.state.topic import TopicStore
from streamer.state.topic_format import Stamp
from streamer.transport.kafka.client import Committed, Log
from streamer.wording import count

log = logging.getLogger(__name__)

CHECKPOINT, ALERTS, JOURNAL = b"checkpoint", b"alerts", NOTE.encode()
# Each pair is written in turn, so that the checkpoint's own outlasts a write cut short.
STAGES, MERGE = (b"stages/0", b"stages/1"), (b"merge/0", b"merge/1")
MAX_EXPIRED = 10_000  # In one commit.
POINTS_PER_MODEL = 500  # Beside so many points' results, writing a model costs little.


class _Moment(NamedTuple):
    """What a snapshot holds besides the models."""

    offset: int
    seen: Seen
    stages: bytes
    merge: bytes
    time: float


class Partition:
    """Models are saved now and then, offsets at every commit. Scoring the gap again, silently, closes it."""

    def __init__(
        self, deployment: Deployment, store: TopicStore, point: Checkpoint, jump: int | None, max_bytes: int
    ) -> None:
        self.number = store.log.partition
        self.input = Log(deployment.input.name, self.number)
        self.route = Log(deployment.route.name, self.number) if self.number < deployment.homes else None
        self.store, self.point, self.jump = store, point, jump
        self.cursor = point.replay  # The models in memory reflect all before this offset.
        self.scored = 0  # Points, replayed ones included.
        self.heard = 0  # Points before the stages.
        self._heard_by_snapshot = 0
        self.snapshot_time = time.time()  # When the stored models were last level with those in memory.
        self.scorer = Scorer(deployment.settings, store)
        self.scorer.max_bytes = max_bytes
        self.merge = Merge(store.notes.get(MERGE[point.merge]))
        self.journal = store.notes.get(JOURNAL, b"")  # Of operators' commands. The next commit writes it.
        self._frozen = deployment.settings.state.frozen
        self._input_id = deployment.input.info.id
        self._seen = dict(point.seen)
        self._snapshot: _Moment | None = None  # The one being written.
        self._expired_until: retention.Position | None = None
        self._owed = 0  # Its records that are still to write, once all are queued.
        self._restored = store.restored()
        with self._explained():
            self.stages = Stages(deployment.settings, store.notes.get(STAGES[point.stages]))
            self.scorer.load(next(self._restored, {}))  # So that other settings are refused before any work.
        self.scorer.table.reserve(store.held, max_bytes)
        self._ahead = store.offsets(point.epoch)  # Where stored models were saved, some after `replay`.
        for batch in self.stages.advance(point.ticks, self.number):
            saved = np.array([store.reflects(key, point.epoch) > 0 for key in batch.keys], np.bool_)
            self.scorer.score(only(batch, ~saved[batch.key_index]))
        self._stamp()

    @property
    def routed(self) -> bool:
        return self.point.route is not None

    @property
    def replaying(self) -> bool:
        return self.cursor < self.point.delivered

    @property
    def saving(self) -> bool:
        return self._snapshot is not None

    def outgrows(self, points: int) -> bool:
        """Whether a crash would replay over so many points, and a snapshot is cheap beside them."""
        since = self.heard - self._heard_by_snapshot
        return since > max(points, POINTS_PER_MODEL * len(self.scorer.table.places))

    def load_more(self) -> None:
        """Load a few more restored models, if they fit. A key that comes sooner fetches its own."""
        records = next(self._restored, {})
        if not self.scorer.evictions:
            with self._explained():
                self.scorer.load(records)
            self._stamp()

    def score(self, batches: Sequence[Batch], end: int) -> Iterator[Results]:
        """Score input that ends before offset `end`, and lies wholly inside the replay or wholly after it."""
        for cut in [offset for offset in self._ahead if self.cursor < offset < end]:
            yield from self._score([only(batch, batch.offsets < cut) for batch in batches], cut)
            batches = [take(batch, np.flatnonzero(batch.offsets >= cut)) for batch in batches]
        yield from self._score(batches, end)

    def score_routed(self, messages: Messages) -> Iterator[Results]:
        for offset, message in zip(messages.offsets.tolist(), messages.values, strict=True):
            self.reach(offset)
            try:
                block, parts = blocks.unpack(message or b"", self._seen)
            except ValueError:
                log.warning("skipped offset %d of %s: streamer did not write it", offset, self.route)
                block, parts = blocks.Block(), []
            released, packed = self.merge.add(block, parts), not self.scorer.settings.input.window
            batches = (batch for part in released for batch in part.batches(self.number, packed=packed))
            yield from self._score(batches, offset + 1)

    def pass_time(self, seconds: float) -> Iterator[Results]:
        """Tell the stages of a silence. The models must be saved.

        It has no offset, so it starts an epoch: any model that is saved in that one has been through it.
        """
        self._new_epoch()
        self.point.ticks = self.stages.ticks(seconds)
        for batch in self.stages.advance(self.point.ticks, self.number):
            yield Results(batch, self.scorer.score(batch))
        self._stamp()

    def reach(self, offset: int) -> None:
        """Note that nothing before `offset` is left to score."""
        self.cursor = max(self.cursor, offset)
        self.point.deliver(self.cursor)

    def snapshot(self) -> None:
        """Owe every changed model as it is now. The commits that follow write them, a few at a time."""
        self._stamp()
        self._owed, self._heard_by_snapshot = self.store.waiting, self.heard
        if not self._frozen:
            stamp = Stamp(self.point.epoch, self.cursor)
            self.scorer.saving = Snapshot(self.scorer.table, partial(self.store.queue, stamp))
        states = self.stages.dump(), self.merge.dump()
        self._snapshot = _Moment(self.cursor, dict(self._seen), *states, time.time())

    def expire(self) -> list[str]:
        """Delete long silent models, and return their keys. No snapshot may be under way."""
        point, seconds = self.point, 0 if self._frozen else self.scorer.settings.state.retention_seconds
        until = retention.advance(point.timeline, time.time(), (point.epoch, point.replay), seconds)
        if until is None or until == self._expired_until:
            return []
        if expired := self.store.expire(Stamp(*until), MAX_EXPIRED, self.scorer.is_changed):
            self.scorer.drop(expired)
            self.touch()
            problem = "partition %d: deleted %s, silent for state.retention_seconds"
            log.info(problem, self.number, count(len(expired), "model"))
        if len(expired) < MAX_EXPIRED:
            self._expired_until = until
        return expired

    def reroute(self, start: int) -> None:
        """From now on, forward the input and score the route from `start`. The models must be saved."""
        self.point.route = start
        self._new_epoch()

    def take_jump(self) -> None:
        """Go on from another place in the input. The models must be saved."""
        assert self.jump is not None
        self.point.input, self.point.input_id, self.jump = self.jump, self._input_id, None
        self._new_epoch()

    def offset(self, note: str) -> Committed:
        """For the group. A jump that is still to be taken stays as the operator left it."""
        return Committed(self.point.input, note) if self.jump is None else Committed(self.jump, "")

    def touch(self) -> None:
        """Have the next commit include its offset, so that the group fences what is sent in its name."""
        self.store.notes.pop(CHECKPOINT, None)

    def changed(self, alerts: bytes) -> bool:
        notes = self.store.notes
        moved = msgspec.json.encode(self.point) != notes.get(CHECKPOINT)
        moved |= self.journal != notes.get(JOURNAL, b"")
        return moved or self.saving or self.store.waiting_bytes > 0 or alerts != notes.get(ALERTS, b"")

    def write(self, outbox: Outbox, alerts: bytes, model_bytes: int) -> int:
        """In this order, a write that is cut short leaves a state that restores. Returns models' bytes."""
        stamp = Stamp(self.point.epoch, self.cursor)
        self.store.write_note(outbox.append, ALERTS, alerts, stamp)
        self.store.write_note(outbox.append, JOURNAL, self.journal, stamp)
        if self._frozen:
            self.snapshot()
        self.store.write_tombstones(outbox.append)  # With or before a returning key's results.
        spent = self._write_models(outbox, model_bytes) if model_bytes > 0 else 0
        if self._snapshot and not self.scorer.saving and self._owed <= 0:
            point, saved, self._snapshot = self.point, self._snapshot, None
            point.replay, point.seen, self.snapshot_time = saved.offset, saved.seen, saved.time
            point.ticks = {}
            point.stages = self._write_in_turn(outbox, STAGES, point.stages, saved.stages)
            point.merge = self._write_in_turn(outbox, MERGE, point.merge, saved.merge)
        self.store.write_note(outbox.append, CHECKPOINT, msgspec.json.encode(self.point), stamp)
        return spent

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StreamerError as error:
            raise StreamerError(
                f"topic {self.store.log.topic}: {error} (a new --group starts afresh)"
            ) from None

    def _write_models(self, outbox: Outbox, max_bytes: int) -> int:
        store, saving = self.store, self.scorer.saving
        if saving and saving.advance(max(max_bytes - store.waiting_bytes, 0)):
            self.scorer.saving, self._owed = None, store.waiting
        before = store.waiting_bytes
        self._owed -= store.write_models(outbox.append, max_bytes)
        return before - store.waiting_bytes

    def _write_in_turn(self, outbox: Outbox, names: tuple[bytes, bytes], current: int, value: bytes) -> int:
        """Returns which of the notes has the value."""
        if value == self.store.notes.get(names[current], b""):
            return current
        self.store.write_note(outbox.append, names[1 - current], value, Stamp(self.point.epoch, self.cursor))
        return 1 - current

    def _new_epoch(self) -> None:
        self.point.epoch, self._ahead = next_epoch(self.point.epoch), []
        self.cursor = self.point.replay = self.point.delivered

    def _score(self, batches: Iterable[Batch], end: int) -> Iterator[Results]:
        """No stored model may have been saved between the cursor and `end`."""
        silent = self.replaying
        for batch in self.stages.process(map(self._hear, batches)):
            if self._ahead and self.cursor < self._ahead[-1]:
                batch = self._unlearned(batch)
            results = Results(batch, self.scorer.score(batch))
            self.scored += len(batch)
            if not silent:
                yield results
        self.reach(end)
        self._stamp()

    def _hear(self, batch: Batch) -> Batch:
        self.heard += len(batch)
        return batch

    def _stamp(self) -> None:
        """Mark the models that were evicted meanwhile with the place that they reflect."""
        if self._frozen:
            self.store.discard()
            return
        table = self.scorer.table
        back = filter(table.places.__contains__, self.store.shelved())  # So their records predate the cursor.
        self.store.shelve({key: table.export(*table.locate(key)) for key in back})
        self.store.stamp(Stamp(self.point.epoch, self.cursor))

    def _unlearned(self, batch: Batch) -> Batch:
        """Without the points of models that were saved after them: evicted, or in an unfinished snapshot."""
        reflected = np.array([self.store.reflects(key, self.point.epoch) for key in batch.keys], np.int64)
        return only(batch, reflected[batch.key_index] <= self.cursor)
