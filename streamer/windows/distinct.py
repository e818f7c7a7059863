"""Distinct counts: exact for a few thousand values, and then HyperLogLog with an error of 0.6%.

A code is a group, then a register, a rank and a few more bits of the value's hash. A small group keeps
all its codes, and a large one only each register's highest. Either way, order does not matter.
"""

import numpy as np
from numpy.typing import NDArray

from streamer.windows.layout import Integers

REGISTER_BITS, RANK_BITS, SPARE_BITS = 15, 6, 12
BITS = REGISTER_BITS + RANK_BITS + SPARE_BITS  # Below the group.
REGISTERS = 1 << REGISTER_BITS
FEW_REGISTERS = 4096  # A group that uses no more is counted code by code.
LEAST_WAITING = 1 << 16
_TAIL_BITS = 64 - REGISTER_BITS - SPARE_BITS


class DistinctCounts:
    def __init__(self, codes: Integers | None = None) -> None:
        self._codes = np.empty(0, np.int64) if codes is None else codes
        self._waiting: list[Integers] = []
        self._waiting_count = 0

    @property
    def all(self) -> Integers:
        """Sorted."""
        if self._waiting:
            self._merge()
        return self._codes

    def add(self, groups: Integers, hashes: NDArray[np.float64]) -> None:
        bits = _mixed(hashes.astype(np.uint64))
        head, tail = (bits >> _TAIL_BITS).astype(np.int64), bits & ((1 << _TAIL_BITS) - 1)
        rank = _TAIL_BITS + 1 - np.frexp(tail.astype(np.float64))[1]
        register, spare = np.divmod(head, 1 << SPARE_BITS)
        self._waiting.append(((groups << REGISTER_BITS | register) << RANK_BITS | rank) << SPARE_BITS | spare)
        self._waiting_count += len(groups)
        if self._waiting_count > max(len(self._codes), LEAST_WAITING):
            self._merge()

    def take(self, chosen: NDArray[np.bool_]) -> tuple[Integers, NDArray[np.float64]]:
        """Remove these of `all`, which are whole groups. Returns each group and its count."""
        codes, self._codes = self.all[chosen], self.all[~chosen]
        groups, group_of, counts = np.unique(codes >> BITS, return_inverse=True, return_counts=True)
        used = np.bincount(group_of, _is_last(codes >> (RANK_BITS + SPARE_BITS)))
        weights = np.bincount(group_of, np.ldexp(1.0, -(codes >> SPARE_BITS & ((1 << RANK_BITS) - 1))))
        estimates = REGISTERS**2 / (2 * np.log(2)) / (REGISTERS * _sigma(1 - used / REGISTERS) + weights)
        return groups, np.where(used > FEW_REGISTERS, estimates.round(), counts)

    def _merge(self) -> None:
        codes = np.sort(np.concatenate([self._codes, *self._waiting]))
        codes = codes[_is_last(codes)]
        highest, ends = _is_last(codes >> (RANK_BITS + SPARE_BITS)), _is_last(codes >> BITS)
        group_of = ends.cumsum() - ends
        self._codes = codes[highest | (np.bincount(group_of, highest) <= FEW_REGISTERS)[group_of]]
        self._waiting, self._waiting_count = [], 0


def _is_last(ordered: Integers) -> NDArray[np.bool_]:
    """Of its run of equals."""
    return np.diff(ordered, append=-1) != 0


def _sigma(empty: NDArray[np.floating]) -> NDArray[np.floating]:
    """What a share of empty registers adds to the weights, in Ertl's unbiased estimator."""
    return empty + sum(2.0 ** (k - 1) * empty ** (2.0**k) for k in range(1, 12))


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64, since the decoder's hashes of like values are alike."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
