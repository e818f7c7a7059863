"""Scores batches: finds each key's model and runs the compiled kernel over them."""

import functools
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from streamer.batch import ADAPTED, Batch, Verdicts
from streamer.detector import crowd, eviction, features, frozen, views
from streamer.detector.bank import Bank
from streamer.detector.runner import Runner, blank_verdicts
from streamer.detector.snapshot import Snapshot
from streamer.detector.table import NOWHERE, Table
from streamer.model import network
from streamer.model.plan import Plan, Rows, Weights
from streamer.model.queues import MAX_FEATURES, Queues
from streamer.settings import Settings
from streamer.state.spill import Spill

log = logging.getLogger(__name__)

Integers = NDArray[np.int64]

MAX_NEW_CELLS = 1 << 15  # New keys times features taken in at once, which bounds the overshoot of memory.
CHURN = 1000  # Models read back after evictions, or all that fit if that is fewer, which earns a warning.


class Store(Protocol):
    """Where models wait, as records, while they are not in memory."""

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """The newest records of those `keys` that have one, shelved ones included."""

    def shelve(self, records: Mapping[str, bytes]) -> None:
        """Keep evicted models that changed since the last snapshot; they belong to the next one.

        An empty record deletes the key's model.
        """

    def keys(self) -> Iterable[str]:
        """Those that have a record, shelved ones included."""


class Scorer:
    """One model per key. Only `health` may be called from a second thread.

    With no store, what does not fit in memory waits in a temporary file.
    `max_bytes` starts at `state.max_memory_mib` and may be changed between batches.
    """

    def __init__(
        self, settings: Settings, store: Store | None = None, weights: Weights | None = None
    ) -> None:
        """Compile the kernels, or load them from the cache."""
        self.max_bytes = settings.state.max_memory_mib << 20
        self.table = Table(settings)
        self.settings = settings
        self._spill = Spill(settings.state.retention_seconds)
        self._store: Store = self._spill if store is None else store
        self.runner = Runner(settings, weights or network.trained())
        self.saving: Snapshot | None = (
            None  # One that is under way. Only `score` may change models meanwhile.
        )
        self._clock = 0
        self.evictions = self._reloads = 0
        self._crowded = False  # Whether a model was evicted after use, and not just after being loaded.
        self._lock = threading.Lock()  # Held while the table changes shape.

    def score(self, batch: Batch, *, expected: bool = False) -> Verdicts:
        """Score each point, then learn from it unless `state.frozen`. Releases the GIL.

        Expected values and bands are filled in if asked for here or by the settings.
        """
        verdicts = blank_verdicts(batch, expected or self.settings.needs_bands)
        points = self.runner.points(batch)
        for plan, queues in self.runner.parts(batch):
            places, used = self.table.find(batch.keys), queues.heads < queues.ends
            known = (used & (places != NOWHERE)).nonzero()[0]
            if self.saving:
                self.saving.preserve(places[known])
            self._drain(batch, plan, points, queues, known, places[known], verdicts)
            newcomers = (used & (places == NOWHERE)).nonzero()[0]
            at_once = max(MAX_NEW_CELLS // max(batch.values.shape[1], 1), 1)
            for start in range(0, len(newcomers), at_once):
                some = newcomers[start : start + at_once]
                self._drain(batch, plan, points, queues, some, self._admit(batch, queues, some), verdicts)
        if batch.layout is not None:  # The kernel has blamed columns.
            rows = np.flatnonzero(verdicts.anomaly | (verdicts.cause == ADAPTED))
            blamed = verdicts.why_feature[rows]
            verdicts.why_feature[rows] = np.where(blamed < 0, -1, batch.layout[rows[:, None], blamed])
        self._clock += len(batch)
        return verdicts

    def snapshot(self, *, everything: bool = False) -> Iterator[tuple[str, bytes]]:
        """(key, record) of each model that the store lacks as it is now."""
        yield from (spilled for spilled in self._spill.records() if spilled[0] not in self.table.places)
        for bank in self.table.banks.values():
            for slot in range(len(bank)) if everything else np.flatnonzero(bank.changed).tolist():
                bank.changed[slot] = False
                yield bank.keys[slot], self.table.export(bank, slot)

    def load(self, records: Mapping[str, bytes]) -> None:
        """Raises StreamerError if a record is damaged, too new, or does not fit the settings."""
        with self._lock:
            self.table.restore(records)
        self._make_room()

    def keys(self) -> list[str]:
        return list(self.table.places)

    def known_keys(self) -> set[str]:
        """Evicted ones too."""
        return {*self.table.places, *self._store.keys()}

    def knows(self, key: str) -> bool:
        return key in self.table.places or bool(self._store.fetch([key]))

    def forget(self, keys: Sequence[str]) -> None:
        """Delete these keys' models, from the store too."""
        self.drop(keys)
        self._store.shelve(dict.fromkeys(keys, b""))

    def drop(self, keys: Sequence[str]) -> None:
        """Take out of memory models that the store has deleted."""
        with self._lock:
            self.table.forget(keys)

    def is_changed(self, key: str) -> bool:
        """Whether memory has a newer model of the key than the store."""
        bank, slot = self.table.locate(key) if key in self.table.places else (None, 0)
        return bank is not None and bool(bank.changed[slot])

    def reset(self, keys: Sequence[str]) -> None:
        """Give these keys models that know nothing, not even their features."""
        for key in keys:
            self.forget([key])
            with self._lock:
                bank, (slot,) = self.table.add([key], ())
            self.touch(bank, slot)
            self._make_room()

    def portrait(self, key: str) -> views.Portrait:
        return views.portrait(*self.table.locate(key), self.settings.model)

    def health(self) -> views.Health:
        with self._lock:
            return views.health(list(self.table.banks.values()), self.evictions)._replace(
                reloads=self._reloads
            )

    def recall(self, key: str) -> tuple[Bank, int]:
        """Where a known key's model is, fetched if need be, for a caller that will change it."""
        self._make_room()
        if key not in self.table.places:
            with self._lock:
                self.table.restore(self._store.fetch([key]))
        bank, slot = self.table.locate(key)
        self.touch(bank, slot)
        return bank, slot

    def accept(self, key: str) -> None:
        """Have a known key take the level of its next point as normal, if it is then out of bounds."""
        bank, slot = self.recall(key)
        bank.rows[slot]["features"]["accepting"] = 1

    def touch(self, bank: Bank, slot: int) -> None:
        self._clock += 1
        bank.seen[slot], bank.changed[slot] = self._clock, True

    def _drain(
        self,
        batch: Batch,
        plan: Plan,
        points: Rows,
        queues: Queues,
        keys: Integers,
        places: Integers,
        out: Verdicts,
    ) -> None:
        """Score the rows of `keys`. A model pauses to be widened for a new feature, and to be swept."""
        runs = queues._replace(ends=queues.ends.copy())  # As far as each can go without a sweep.
        while len(keys):
            places = self._sweep(batch, points, runs, queues.ends, keys, places)
            for bank, positions, slots in self.table.by_bank(places):
                turns = np.empty((len(slots), 2), np.int64)
                turns[:, 0], turns[:, 1] = keys[positions], slots
                self._run(batch, bank, plan, points, runs, turns, out)
            left = queues.heads[keys] < queues.ends[keys]
            keys, places = keys[left], places[left]
            if len(stopped := keys[runs.heads[keys] < runs.ends[keys]]):
                with self._lock:
                    features.widen(self.table, batch, runs, stopped)
                places = self._find(batch, keys)
        self._make_room()

    def _sweep(
        self,
        batch: Batch,
        points: Rows,
        runs: Queues,
        ends: NDArray[np.integer],
        keys: Integers,
        places: Integers,
    ) -> Integers:
        """Sweep the models that are due, and end each run before the next sweep. Returns their places."""
        room = np.empty(len(keys), np.int64)
        for bank, positions, slots in self.table.by_bank(places):
            room[positions] = features.until_sweep(bank, slots) if bank.width > 1 else len(batch)
        heads = runs.heads[keys]
        runs.ends[keys] = np.minimum(heads + np.maximum(room, 1), ends[keys])
        if room.all():
            return places
        times = points.times[runs.rows[heads[room == 0]]]
        with self._lock:
            moved = features.sweep(self.table, places[room == 0], times, self.settings.state)
        return self._find(batch, keys) if moved else places

    def _run(
        self, batch: Batch, bank: Bank, plan: Plan, points: Rows, runs: Queues, turns: Integers, out: Verdicts
    ) -> None:
        keys, slots = turns.T
        starts = runs.heads[keys]
        crowd.run(self.runner, bank, plan, points, runs, turns, out)
        bank.note_turn(slots, runs.rows[runs.ends[keys] - 1] + np.int64(self._clock + 1))
        if self.settings.state.frozen:
            ends = runs.heads[keys]
            frozen.flag_unknown(batch, bank, slots, lambda at: runs.rows[starts[at] : ends[at]], plan, out)

    def _find(self, batch: Batch, keys: Integers) -> Integers:
        return self.table.find([batch.keys[key] for key in keys.tolist()])

    def _admit(self, batch: Batch, queues: Queues, keys: Integers) -> Integers:
        """Give each key its stored model, or a new one with its next row's features. Returns their places."""
        stored = self._store.fetch([batch.keys[key] for key in keys.tolist()])
        with self._lock:
            self.table.restore(stored)
            for names, some in features.of_next_rows(batch, queues, keys[self._find(batch, keys) == NOWHERE]):
                self.table.add([batch.keys[key] for key in some.tolist()], names[:MAX_FEATURES])
        self._reloads += len(stored) * self._crowded
        if self._reloads >= min(CHURN, len(self.table.places)):
            _warn_of_churn()
        return self._find(batch, keys)

    def _make_room(self) -> None:
        if self.table.bytes_used <= self.max_bytes:
            return
        _note_full_memory()
        for bank, slots in eviction.choose(list(self.table.banks.values()), self.max_bytes, self._clock):
            if self.saving:
                self.saving.release(bank, slots)
            unsaved = slots if self._store is self._spill else slots[bank.changed[slots]]
            self._store.shelve({bank.keys[slot]: self.table.export(bank, slot) for slot in unsaved.tolist()})
            self._crowded |= bool(bank.seen[slots].any())
            with self._lock:
                self.table.remove(bank, slots)
                self.evictions += len(slots)


@functools.cache  # So that each is said once.
def _note_full_memory() -> None:
    log.info("the models have filled state.max_memory_mib, so those needed least now wait on disk")


@functools.cache
def _warn_of_churn() -> None:
    log.warning(
        "the live keys' models do not fit in memory, so they take turns on disk; "
        "all are scored, but more slowly until state.max_memory_mib is raised"
    )
