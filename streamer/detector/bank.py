"""The models of all keys that have the same features, side by side in arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.model import layout, seasons
from streamer.settings.detection import Model

KEY_OVERHEAD = 200  # Bytes for a key's name and its entries in the table.


class Bank:
    def __init__(self, number: int, features: tuple[str, ...], shape: Model) -> None:
        units, bins = shape.map_rows * shape.map_columns, sum(map(seasons.bin_count, shape.periods_seconds))
        self.number = number
        self.features = features
        self.models = layout.allocate(1, len(features), shape.clusters, units, bins)
        self.model_bytes = sum(part.nbytes for part in self.models) + KEY_OVERHEAD
        self.keys: list[str] = []  # By slot.
        self.seen = np.zeros(1, np.int64)  # When each key last had a point, on the table's clock.
        self.changed = np.zeros(1, np.bool_)  # Since the last snapshot.

    def __len__(self) -> int:
        return len(self.keys)

    def add(self, keys: Sequence[str]) -> NDArray[np.int64]:
        """Give each key a slot holding a new model."""
        slots = np.arange(len(self), len(self) + len(keys))
        if len(self) + len(keys) > len(self.seen):
            self._resize(2 * (len(self) + len(keys)))
        self.keys.extend(keys)
        return slots

    def remove(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        """Fill the freed slots with the last models, and return the slots that got a new key that way."""
        left = len(self) - len(slots)
        holes = slots[slots < left]
        movers = np.setdiff1d(np.arange(left, len(self)), slots)
        for array in (*self.models, self.seen, self.changed):
            array[holes] = array[movers]
            array[left : len(self)] = 0
        for hole, mover in zip(holes.tolist(), movers.tolist(), strict=True):
            self.keys[hole] = self.keys[mover]
        del self.keys[left:]
        if 0 < 4 * left < len(self.seen):
            self._resize(2 * left)
        return holes

    def _resize(self, capacity: int) -> None:
        def resized(array: NDArray) -> NDArray:
            fresh = np.zeros((capacity, *array.shape[1:]), array.dtype)  # Untouched pages take no memory.
            fresh[: len(self)] = array[: len(self)]
            return fresh

        self.models = layout.Models(*map(resized, self.models))
        self.seen, self.changed = resized(self.seen), resized(self.changed)
