"""The count, sum and range of the numbers that share a code, in a hash table.

For percentiles, a code ends in the number's bin: its sign, exponent and first seven bits. The numbers of
a bin differ by under 0.8%, and the bins that are in use depend on their range, not on how many they are.
"""

import numpy as np
from numpy.typing import NDArray

from streamer.model.compile import entry, kernel
from streamer.model.layout import Double, Long, Records, dtype_of
from streamer.windows.layout import Integers

BIN_BITS = 19
_EMPTY = -1


class Cell:
    code: Long
    count: Long
    sum: Double
    low: Double
    high: Double
    mark: Long  # The highest of `Batch.counters`.


CELL = dtype_of(Cell)


def bins(numbers: NDArray[np.float64]) -> Integers:
    """In the order of the numbers."""
    bits = numbers.view(np.int64) >> (64 - BIN_BITS)
    half = 1 << (BIN_BITS - 1)
    return np.where(bits < 0, -1 - bits, half + bits)


class Cells:
    _cells: NDArray
    _count: int  # Of those in use, which come first.
    _index: NDArray[np.int32]

    def __init__(self, cells: NDArray | None = None) -> None:
        self._use(np.empty(0, CELL) if cells is None else cells, 0)

    @property
    def all(self) -> NDArray:
        return self._cells[: self._count]

    def add(self, codes: Integers, numbers: NDArray[np.float64], marks: NDArray[np.int8]) -> None:
        """Sums are made in the order given, so they do not depend on how the numbers were batched."""
        if self._count + len(codes) > len(self._cells):
            self._use(self.all, len(codes))
        self._count = _add(self._cells, self._count, self._index, codes, numbers, marks)

    def take(self, chosen: NDArray[np.bool_]) -> NDArray:
        """Remove these of `all`, and return them in order of code."""
        taken = self.all[chosen]
        self._use(self.all[~chosen], 0)
        return taken[taken["code"].argsort()]

    def _use(self, cells: NDArray, spare: int) -> None:
        size = 1 << (len(cells) + spare).bit_length()
        self._cells, self._count = np.empty(size, CELL), len(cells)
        self._cells[: len(cells)] = cells
        self._index = np.full(2 * size, _EMPTY, np.int32)
        _reindex(self._cells, self._count, self._index)


@kernel
def _probe(cells: Records[Cell], index: NDArray[np.int32], code: int) -> int:
    """Where the code is in the index, or else where it belongs."""
    mixed = np.uint64(code ^ (code >> 29)) * np.uint64(0x9E3779B97F4A7C15)
    at = np.int64(mixed >> np.uint64(32)) & (len(index) - 1)
    while index[at] != _EMPTY and cells[index[at]].code != code:
        at = (at + 1) & (len(index) - 1)
    return at  # type: ignore[return-value]


@entry
def _reindex(cells: Records[Cell], count: int, index: NDArray[np.int32]) -> None:
    for number in range(count):
        index[_probe(cells, index, cells[number].code)] = number


@entry
def _add(
    cells: Records[Cell],
    count: int,
    index: NDArray[np.int32],
    codes: Integers,
    numbers: NDArray[np.float64],
    marks: NDArray[np.int8],
) -> int:
    for row in range(len(codes)):
        at, number = _probe(cells, index, codes[row]), numbers[row]
        if index[at] == _EMPTY:
            index[at], cell = count, cells[count]
            cell.code, cell.count, cell.sum, cell.mark = codes[row], 0, 0.0, 0
            cell.low = cell.high = number
            count += 1
        cell = cells[index[at]]
        cell.count += 1
        cell.sum += number
        cell.low, cell.high, cell.mark = (
            min(cell.low, number),
            max(cell.high, number),
            max(cell.mark, marks[row]),
        )
    return count


def percentiles(cells: NDArray, starts: Integers, quantile: float) -> NDArray[np.float64]:
    """The number of the nearest rank in each run of bins, placed between its bin's lowest and highest."""
    counts = cells["count"]
    before = counts.cumsum() - counts
    ranks = before[starts] + np.floor((np.add.reduceat(counts, starts) - 1) * quantile + 0.5).astype(np.int64)
    found = before.searchsorted(ranks, "right") - 1
    low, high = cells["low"][found], cells["high"][found]
    return low + (high - low) * ((ranks - before[found]) / np.maximum(counts[found] - 1, 1))
