"""Which bank and slot hold each key's model."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamer.batch import groups
from streamer.detector.bank import Bank, Names
from streamer.errors import StreamerError
from streamer.model import layout
from streamer.settings import Settings
from streamer.settings.detection import rule_for
from streamer.state import record

Integers = NDArray[np.int64]

# A place has the bank's width in its high half, and the slot in its low half.
NOWHERE = -1
SLOT_BITS = 32
SLOT_MASK = (1 << SLOT_BITS) - 1

SHAPE_SETTINGS = ("clusters", "map_rows", "map_columns", "periods_seconds", "timezone")
BY_FEATURE = layout.Model._fields[layout.Model._fields.index("features") :]  # Parts with a row for each.


class Table:
    def __init__(self, settings: Settings) -> None:
        self.places: dict[str, int] = {}
        self.banks: dict[int, Bank] = {}
        self._settings = settings
        self._shape = functools.lru_cache(maxsize=1024)(self._find_shape)

    @property
    def bytes_used(self) -> int:
        return sum(len(bank) * bank.model_bytes for bank in self.banks.values())

    def find(self, keys: Sequence[str]) -> Integers:
        return np.fromiter(map(self.places.get, keys, itertools.repeat(NOWHERE)), np.int64, len(keys))

    def locate(self, key: str) -> tuple[Bank, int]:
        place = self.places[key]
        return self.banks[place >> SLOT_BITS], place & SLOT_MASK

    def by_bank(self, places: Integers) -> Iterator[tuple[Bank, Integers, Integers]]:
        """Each bank among `places`, the positions in `places` that point into it, and their slots."""
        for width, positions in groups(places >> SLOT_BITS):
            yield self.banks[width], positions, places[positions] & SLOT_MASK

    def add(self, keys: Sequence[str], features: Names) -> tuple[Bank, Integers]:
        """Start new models."""
        if len(features) not in self.banks:
            self.banks[len(features)] = Bank(len(features), self._settings.model)
        bank = self.banks[len(features)]
        slots = bank.add(keys, features)
        self._index(bank, slots)
        return bank, slots

    def reserve(self, count: int, max_bytes: int) -> None:
        """Expect so many more models like those here. Growing for them by steps would copy all the others."""
        if self.places:
            growth = min(1 + count / len(self.places), max_bytes / self.bytes_used)
            for bank in self.banks.values():
                bank.reserve(int(growth * len(bank)))

    def remove(self, bank: Bank, slots: Integers) -> None:
        """Forget models. Other keys of the bank may move."""
        for slot in slots.tolist():
            del self.places[bank.keys[slot]]
        self._index(bank, bank.remove(slots))
        if not bank.keys:
            del self.banks[bank.width]

    def widen(self, keys: Sequence[str], features: Names) -> None:
        """Give models that have the same features more of them, keeping all that they have learned."""
        old, _ = self.locate(keys[0])
        old_slots = self.find(keys) & SLOT_MASK
        kept = _chosen(old.rows, old_slots)
        self.remove(old, old_slots)
        new, slots = self.add(keys, features)
        for part in layout.Model._fields:
            target = new.rows[slots[0] : slots[-1] + 1][part]
            layout.copy_fields(kept[part], target[:, : old.width] if part in BY_FEATURE else target)

    def narrow(self, key: str, staying: NDArray[np.bool_]) -> None:
        """Drop some of a model's features, keeping all that it has learned of the others."""
        old, slot = self.locate(key)
        kept, features = (
            _chosen(old.rows, [slot]),
            tuple(itertools.compress(old.features[slot], staying.tolist())),
        )
        self.remove(old, np.array([slot]))
        new, (slot,) = self.add([key], features)
        for part in layout.Model._fields:
            source = _chosen(kept[part][0], staying)[None] if part in BY_FEATURE else kept[part]
            layout.copy_fields(source, new.rows[slot : slot + 1][part])

    def forget(self, keys: Sequence[str]) -> None:
        places = self.find(keys)
        for bank, _, slots in self.by_bank(places[places != NOWHERE]):
            self.remove(bank, slots)

    def export(self, bank: Bank, slot: int) -> bytes:
        features = bank.features[slot]
        stored = record.Record(self._shape(features), features, bank.rows[slot : slot + 1])
        return record.encode(stored, bank.keys[slot])

    def restore(self, records: Mapping[str, bytes]) -> None:
        alike: dict[tuple[Names, np.dtype], dict[str, NDArray]] = {}
        for key, data in records.items():
            stored = record.decode(data, key)
            self._check_shape(key, stored)
            alike.setdefault((stored.features, stored.model.dtype), {})[key] = stored.model
        self.forget(list(records))
        for (features, structure), models in alike.items():
            bank, slots = self.add(list(models), features)
            rows = np.concatenate([model.view(np.uint8) for model in models.values()]).view(structure)
            layout.copy_fields(rows, bank.rows[slots[0] : slots[-1] + 1])

    def _find_shape(self, features: Names) -> record.Shape:
        """The settings without which a model of these features means nothing."""
        counters = tuple(name for name in features if rule_for(name, self._settings.features).counter)
        shape = {f"model.{name}": getattr(self._settings.model, name) for name in SHAPE_SETTINGS}
        return shape | {"features.*.counter": counters}

    def _check_shape(self, key: str, stored: record.Record) -> None:
        for name, wanted in self._shape(stored.features).items():
            if stored.shape[name] != wanted:
                raise StreamerError(
                    f"{name} is {wanted!r}, but the stored model of key {key!r} was built with "
                    f"{stored.shape[name]!r}; set it back, or start a new state"
                )

    def _index(self, bank: Bank, slots: Integers) -> None:
        self.places.update({bank.keys[slot]: bank.width << SLOT_BITS | slot for slot in slots.tolist()})


def _chosen(array: NDArray, rows: ArrayLike) -> NDArray:
    """As `array[rows]`, which would leave stray bytes in the padding, and so in the stored record."""
    chosen = array.reshape(len(array), -1).view(np.uint8)[np.asarray(rows)]
    return chosen.view(array.dtype).reshape(len(chosen), *array.shape[1:])
