"""The models of all keys that have the same number of features, side by side in arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.model import layout, seasons
from streamer.model.work import workspace
from streamer.settings.detection import ModelSettings

KEY_OVERHEAD = 200  # Bytes for a key's name and its entries in the table.

Names = tuple[str, ...]


def name_codes(names: Names) -> NDArray[np.int64]:
    """Stand-ins for feature names in compiled code. They hold for one process, and are never stored."""
    return np.fromiter(map(hash, names), np.int64, len(names))


def model_dtype(width: int, shape: ModelSettings) -> np.dtype:
    units = shape.map_rows * shape.map_columns
    return layout.model_dtype(width, shape.clusters, units, seasons.bin_counts(shape.periods_seconds))


class Bank:
    def __init__(self, width: int, shape: ModelSettings) -> None:
        self.width = width
        self.work = workspace(width)
        # By slot:
        self.rows = np.zeros(1, model_dtype(width, shape))
        self.bytes = self.rows[:, None].view(np.uint8)  # The same, as a row of bytes for each.
        self.models = layout.parts_of(self.rows)
        self.keys: list[str] = []
        self.features: list[Names] = []
        self.codes = np.zeros((1, width), np.int64)
        self.seen = np.zeros(1, np.int64)  # When the key last had a point, on the scorer's clock.
        self.gaps = np.zeros(1, np.int64)  # How long it had been silent by then; 0 if that is not known.
        self.changed = np.zeros(1, np.bool_)  # Since the last snapshot.
        self.owed = np.zeros(1, np.bool_)  # To a snapshot that is being written.
        self.model_bytes = sum(array.nbytes for array in self._arrays()) + KEY_OVERHEAD

    def __len__(self) -> int:
        return len(self.keys)

    def add(self, keys: Sequence[str], features: Names) -> NDArray[np.int64]:
        """Give each key a slot holding a new model."""
        slots = np.arange(len(self), len(self) + len(keys))
        self.reserve(len(self) + len(keys))
        self.keys.extend(keys)
        self.features.extend([features] * len(keys))
        self.codes[slots] = name_codes(features)
        return slots

    def reserve(self, count: int) -> None:
        if count > len(self.seen):
            self._resize(2 * count)

    def note_turn(self, slots: NDArray[np.int64], clock: NDArray[np.int64]) -> None:
        seen = self.seen[slots]
        self.gaps[slots], self.seen[slots], self.changed[slots] = (clock - seen) * (seen > 0), clock, True

    def remove(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        """Fill the freed slots with the last models, and return the slots that got a new key that way."""
        left = len(self) - len(slots)
        holes = slots[slots < left]
        movers = np.setdiff1d(np.arange(left, len(self)), slots)
        for array in self._arrays():
            array[holes] = array[movers]
            array[left : len(self)] = 0
        for hole, mover in zip(holes.tolist(), movers.tolist(), strict=True):
            self.keys[hole], self.features[hole] = self.keys[mover], self.features[mover]
        del self.keys[left:], self.features[left:]
        if 0 < 4 * left < len(self.seen):
            self._resize(2 * left)
        return holes

    def _arrays(self) -> tuple[NDArray, ...]:
        return self.codes, self.seen, self.gaps, self.changed, self.owed, self.bytes

    def _resize(self, capacity: int) -> None:
        def resized(array: NDArray) -> NDArray:
            fresh = np.zeros((capacity, *array.shape[1:]), array.dtype)  # Untouched pages take no memory.
            fresh[: len(self)] = array[: len(self)]
            return fresh

        self.codes, self.seen, self.gaps, self.changed, self.owed, self.bytes = map(resized, self._arrays())
        self.rows = self.bytes.view(self.rows.dtype)[:, 0]
        self.models = layout.parts_of(self.rows)
