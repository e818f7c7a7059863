"""Scores batches: finds each key's model and runs the compiled kernel over them."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Verdicts
from streamer.detector import eviction, views
from streamer.detector.bank import Bank, Names
from streamer.detector.runner import Runner, blank_verdicts
from streamer.detector.table import NOWHERE, Table
from streamer.model import network
from streamer.model.plan import Plan, Rows, Weights
from streamer.model.queues import MAX_FEATURES, Queues
from streamer.settings import Settings

log = logging.getLogger(__name__)

Integers = NDArray[np.int64]

MAX_NEW_CELLS = 1 << 15  # New keys times features taken in at once, which bounds the overshoot of memory.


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

    `max_bytes` starts at `state.max_memory_mib` and may be changed between batches.
    """

    def __init__(
        self, settings: Settings, store: Store | None = None, weights: Weights | None = None
    ) -> None:
        """Compile the kernels, or load them from the cache."""
        self.max_bytes = settings.state.max_memory_mib << 20
        self.table = Table(settings)
        self.settings = settings
        self._store = store
        self.runner = Runner(settings, weights or network.trained())
        self._clock = 0
        self._evictions = 0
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
            self._drain(batch, plan, points, queues, known, places[known], verdicts)
            newcomers = (used & (places == NOWHERE)).nonzero()[0]
            at_once = max(MAX_NEW_CELLS // max(len(batch.features), 1), 1)
            for start in range(0, len(newcomers), at_once):
                some = newcomers[start : start + at_once]
                self._drain(batch, plan, points, queues, some, self._admit(batch, queues, some), verdicts)
        self._clock += len(batch)
        return verdicts

    def snapshot(self, *, everything: bool = False) -> Iterator[tuple[str, bytes]]:
        """(key, record) of each model in memory that changed since it was last yielded or loaded."""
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
        return {*self.table.places, *(self._store.keys() if self._store is not None else ())}

    def forget(self, keys: Sequence[str]) -> None:
        """Delete these keys' models, from the store too."""
        with self._lock:
            places = self.table.find(keys)
            for bank, _, slots in self.table.by_bank(places[places != NOWHERE]):
                self.table.remove(bank, slots)
        if self._store is not None:
            self._store.shelve(dict.fromkeys(keys, b""))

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
            return views.health(list(self.table.banks.values()), self._evictions)

    def recall(self, key: str) -> tuple[Bank, int]:
        """Where a known key's model is, fetched if need be, for a caller that will change it."""
        self._make_room()
        if self._store is not None and key not in self.table.places:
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
        """Score the rows of `keys`, widening a model whenever a row has a feature new to it."""
        while len(keys):
            for bank, positions, slots in self.table.by_bank(places):
                turns = np.empty((len(slots), 2), np.int64)
                turns[:, 0], turns[:, 1] = keys[positions], slots
                self.runner.run(bank, plan, points, queues, turns, out)
                last_rows = queues.rows[queues.ends[turns[:, 0]] - 1]
                bank.seen[slots], bank.changed[slots] = last_rows + np.int64(self._clock + 1), True
            keys = keys[queues.heads[keys] < queues.ends[keys]]
            if len(keys):
                places = self._widen(batch, queues, keys)
        self._make_room()

    def _admit(self, batch: Batch, queues: Queues, keys: Integers) -> Integers:
        """Give each key its stored model, or a new one with its next row's features. Returns their places."""
        names = [batch.keys[key] for key in keys.tolist()]
        stored = self._store.fetch(names) if self._store is not None else {}
        with self._lock:
            self.table.restore(stored)
            for features, some in _by_features(batch, queues, keys[self.table.find(names) == NOWHERE]):
                self.table.add(some, features[:MAX_FEATURES])
        return self.table.find(names)

    def _widen(self, batch: Batch, queues: Queues, keys: Integers) -> Integers:
        """Add to each key's model the features of its next row. Returns their places."""
        for features, names in _by_features(batch, queues, keys):
            alike: dict[Names, list[str]] = {}
            for name in names:
                bank, slot = self.table.locate(name)
                alike.setdefault(bank.features[slot], []).append(name)
            for known, some in alike.items():
                wider = tuple(dict.fromkeys(known + features))
                if len(wider) >= MAX_FEATURES:
                    log.warning("key %r has %d features; no more are learned", some[0], MAX_FEATURES)
                with self._lock:
                    self.table.widen(some, wider[:MAX_FEATURES])
        return self.table.find([batch.keys[key] for key in keys.tolist()])

    def _make_room(self) -> None:
        if self.table.bytes_used <= self.max_bytes:
            return
        for bank, slots in eviction.choose(list(self.table.banks.values()), self.max_bytes):
            if self._store is not None:
                changed = slots[bank.changed[slots]].tolist()
                self._store.shelve({bank.keys[slot]: self.table.export(bank, slot) for slot in changed})
            with self._lock:
                self.table.remove(bank, slots)
                self._evictions += len(slots)


def _by_features(batch: Batch, queues: Queues, keys: Integers) -> Iterator[tuple[Names, list[str]]]:
    """The keys, grouped by the features of their next rows. Names are sorted: column order is chance."""
    alike: dict[bytes, list[str]] = {}
    for present, key in zip(
        np.isfinite(batch.values[queues.rows[queues.heads[keys]]]), keys.tolist(), strict=True
    ):
        alike.setdefault(present.tobytes(), []).append(batch.keys[key])
    for pattern, names in alike.items():
        columns = np.frombuffer(pattern, np.bool_).nonzero()[0].tolist()
        yield tuple(sorted(batch.features[column] for column in columns)), names
