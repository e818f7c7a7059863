"""Which bank and slot hold each key's model."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.detector.bank import Bank
from streamer.errors import StreamerError
from streamer.model import layout
from streamer.settings.detection import Model
from streamer.state import record

Places = NDArray[np.int64]  # A bank's number in the high half, and a slot in the low half.
NOWHERE = -1
SLOT_BITS = 32
SLOT_MASK = (1 << SLOT_BITS) - 1

SHAPE_SETTINGS = ("clusters", "map_rows", "map_columns", "periods_seconds", "timezone")


class Table:
    def __init__(self, shape: Model) -> None:
        self.places: dict[str, int] = {}
        self.banks: dict[int, Bank] = {}
        self._by_features: dict[tuple[str, ...], Bank] = {}
        self._numbers = itertools.count()
        self._shape = shape
        self._stored_shape = {name: getattr(shape, name) for name in SHAPE_SETTINGS}

    @property
    def bytes_used(self) -> int:
        return sum(len(bank) * bank.model_bytes for bank in self.banks.values())

    def find(self, keys: Sequence[str]) -> Places:
        return np.fromiter(map(self.places.get, keys, itertools.repeat(NOWHERE)), np.int64, len(keys))

    def locate(self, key: str) -> tuple[Bank, int]:
        place = self.places[key]
        return self.banks[place >> SLOT_BITS], place & SLOT_MASK

    def add(self, keys: Sequence[str], features: tuple[str, ...]) -> tuple[Bank, NDArray[np.int64]]:
        """Start new models."""
        if features not in self._by_features:
            bank = Bank(next(self._numbers), features, self._shape)
            self._by_features[features] = self.banks[bank.number] = bank
        bank = self._by_features[features]
        slots = bank.add(keys)
        self._index(bank, slots)
        return bank, slots

    def remove(self, bank: Bank, slots: NDArray[np.int64]) -> None:
        """Forget models. Other keys of the bank may move."""
        for slot in slots.tolist():
            del self.places[bank.keys[slot]]
        self._index(bank, bank.remove(slots))
        if not bank.keys:
            del self.banks[bank.number], self._by_features[bank.features]

    def widen(self, keys: Sequence[str], more: tuple[str, ...]) -> None:
        """Add features to models of one bank, keeping all that they have learned."""
        old, _ = self.locate(keys[0])
        old_slots = self.find(keys) & SLOT_MASK
        features, parts = old.features, [part[old_slots] for part in old.models]
        self.remove(old, old_slots)
        new, slots = self.add(keys, features + more)
        for name, part, kept in zip(new.models._fields, new.models, parts, strict=True):
            part[(slots, slice(len(features))) if name in layout.PER_FEATURE else slots] = kept

    def export(self, bank: Bank, slot: int) -> bytes:
        arrays = tuple(part[slot].tobytes() for part in bank.models)
        return record.encode(record.Record(self._stored_shape, bank.features, arrays))

    def restore(self, records: Mapping[str, bytes]) -> None:
        for key, data in records.items():
            stored = record.decode(data, key)
            for name, wanted in self._stored_shape.items():
                if stored.shape[name] != wanted:
                    raise StreamerError(
                        f"model.{name} is {wanted!r}, but the stored model of key {key!r} was built with "
                        f"{stored.shape[name]!r}; set it back, or start a new state"
                    )
            if key in self.places:
                bank, slot = self.locate(key)
                self.remove(bank, np.array([slot]))
            bank, (slot,) = self.add([key], stored.features)
            for part, array in zip(bank.models, stored.arrays, strict=True):
                part[slot : slot + 1].reshape(-1)[:] = np.frombuffer(array, part.dtype)

    def by_bank(self, places: Places) -> Iterator[tuple[Bank, NDArray[np.int64]]]:
        """Each bank among `places`, with the positions in `places` that point into it."""
        for number, positions in groups(places >> SLOT_BITS):
            yield self.banks[number], positions

    def _index(self, bank: Bank, slots: NDArray[np.int64]) -> None:
        self.places.update({bank.keys[slot]: bank.number << SLOT_BITS | slot for slot in slots.tolist()})


def groups(labels: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each distinct label with its positions, in order."""
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
    for start, end in itertools.pairwise(edges if len(order) else ()):
        yield int(ordered[start]), order[start:end]
