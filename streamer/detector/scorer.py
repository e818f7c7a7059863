"""Scores batches: finds each key's model and runs the compiled kernel over them."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Verdicts
from streamer.detector import eviction, views
from streamer.detector.bank import Bank
from streamer.detector.runner import Runner, blank_verdicts
from streamer.detector.table import NOWHERE, SLOT_BITS, SLOT_MASK, Table, groups
from streamer.settings import Settings

log = logging.getLogger(__name__)

Rows = NDArray[np.int64]

MAX_FEATURES = 10_000  # Of one key, over all its points.
MAX_NEW_CELLS = 1 << 16  # New keys times features taken in at once, which bounds the overshoot of memory.


class Store(Protocol):
    """Where models wait, as records, while they are not in memory."""

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """The newest records of those `keys` that have one, shelved ones included."""

    def shelve(self, records: Mapping[str, bytes]) -> None:
        """Keep evicted models that changed since the last snapshot; they belong to the next one."""


class Scorer:
    """One model per key. Only `health` may be called from a second thread.

    `max_bytes` starts at `state.max_memory_mib` and may be changed between batches.
    """

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        """Compile the kernels, or load them from the cache."""
        self.max_bytes = settings.state.max_memory_mib << 20
        self.table = Table(settings.model)
        self._settings = settings
        self._store = store
        self._runner = Runner(settings)
        self._clock = 0
        self._evictions = 0
        self._lock = threading.Lock()  # Held while the table changes shape.

    def score(self, batch: Batch, *, expected: bool = False) -> Verdicts:
        """Score each point, then learn from it unless `state.frozen`. Releases the GIL."""
        verdicts = blank_verdicts(batch, expected)
        self._score(batch, np.arange(len(batch)), verdicts)
        self._clock += len(batch)
        return verdicts

    def snapshot(self) -> Iterator[tuple[str, bytes]]:
        """(key, record) of each model in memory that changed since it was last yielded or loaded."""
        for bank in self.table.banks.values():
            for slot in np.flatnonzero(bank.changed).tolist():
                bank.changed[slot] = False
                yield bank.keys[slot], self.table.export(bank, slot)

    def load(self, records: Mapping[str, bytes]) -> None:
        """Raises StreamerError if a record is damaged, too new, or does not fit the settings."""
        with self._lock:
            self.table.restore(records)
        self._make_room()

    def keys(self) -> list[str]:
        return list(self.table.places)

    def portrait(self, key: str) -> views.Portrait:
        return views.portrait(*self.table.locate(key), self._settings.model)

    def health(self) -> views.Health:
        with self._lock:
            return views.health(list(self.table.banks.values()), self._evictions)

    def _score(self, batch: Batch, rows: Rows, verdicts: Verdicts) -> None:
        """Each round scores a key's points up to the first that has a feature new to it."""
        while len(rows):
            places = self.table.find(batch.keys)[batch.key_index[rows]]
            if (places == NOWHERE).any():
                newcomers = _first_of_each_key(batch, rows[places == NOWHERE])
                if len(newcomers) > 1 and len(newcomers) * len(batch.features) > MAX_NEW_CELLS:
                    for half in np.array_split(rows, 2):
                        self._score(batch, half, verdicts)
                    return
                self._admit(batch, newcomers)
                continue
            waiting = [
                self._score_bank(bank, batch, rows[positions], places[positions] & SLOT_MASK, verdicts)
                for bank, positions in self.table.by_bank(places)
            ]
            rows = np.sort(np.concatenate(waiting))
            if len(rows):
                self._widen(batch, _first_of_each_key(batch, rows))
        self._make_room()

    def _score_bank(self, bank: Bank, batch: Batch, rows: Rows, slots: Rows, verdicts: Verdicts) -> Rows:
        """Returns the rows that must wait for their model to be widened."""
        waits = np.zeros(len(rows), np.bool_)
        unknown = _unknown_columns(batch, bank.features)
        if unknown and len(bank.features) < MAX_FEATURES:
            novel = rows[np.isfinite(batch.values[np.ix_(rows, unknown)]).any(axis=1)]
            first_novel = np.full(len(batch.keys), len(batch))
            np.minimum.at(first_novel, batch.key_index[novel], novel)
            waits = rows >= first_novel[batch.key_index[rows]]
        self._runner.run(bank, batch, rows[~waits], slots[~waits], verdicts)
        bank.seen[slots], bank.changed[slots] = self._clock + rows + 1, True
        return rows[waits]

    def _admit(self, batch: Batch, rows: Rows) -> None:
        """Give the key of each row its stored model, or a new one with that row's features."""
        keys = [batch.keys[index] for index in batch.key_index[rows].tolist()]
        stored = self._store.fetch(keys) if self._store else {}
        with self._lock:
            self.table.restore(stored)
            for features, some in _by_features(batch, rows[self.table.find(keys) == NOWHERE]):
                self.table.add(some, features[:MAX_FEATURES])

    def _widen(self, batch: Batch, rows: Rows) -> None:
        """Add each row's features to its key's model."""
        with self._lock:
            for features, keys in _by_features(batch, rows):
                for number, positions in groups(self.table.find(keys) >> SLOT_BITS):
                    known = set(self.table.banks[number].features)
                    more = tuple(name for name in features if name not in known)
                    if len(known) + len(more) >= MAX_FEATURES:
                        log.warning("key %r has %d features; no more are learned", keys[0], MAX_FEATURES)
                    self.table.widen([keys[i] for i in positions], more[: MAX_FEATURES - len(known)])

    def _make_room(self) -> None:
        if self.table.bytes_used <= self.max_bytes:
            return
        for bank, slots in eviction.choose(list(self.table.banks.values()), self.max_bytes):
            if self._store:
                changed = slots[bank.changed[slots]].tolist()
                self._store.shelve({bank.keys[slot]: self.table.export(bank, slot) for slot in changed})
            with self._lock:
                self.table.remove(bank, slots)
                self._evictions += len(slots)


def _unknown_columns(batch: Batch, features: tuple[str, ...]) -> list[int]:
    known = set(features)
    return [column for column, name in enumerate(batch.features) if name not in known]


def _first_of_each_key(batch: Batch, rows: Rows) -> Rows:
    first = np.full(len(batch.keys), len(batch))
    np.minimum.at(first, batch.key_index[rows], rows)
    return first[first < len(batch)]


def _by_features(batch: Batch, rows: Rows) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """The rows' keys, grouped by which features the rows have. Names are sorted: column order is chance."""
    keys: dict[bytes, list[str]] = {}
    for present, index in zip(np.isfinite(batch.values[rows]), batch.key_index[rows].tolist(), strict=True):
        keys.setdefault(present.tobytes(), []).append(batch.keys[index])
    for pattern, some in keys.items():
        yield tuple(sorted(name for name, there in zip(batch.features, pattern, strict=True) if there)), some
