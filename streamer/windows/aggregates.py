"""Feeds events' numbers to the sketches of their windows, and reads the measures out of them.

An operand is what a sketch is fed: a field, a condition or a hash. A cell's code is a slot, an operand and
a bin, so only the fields that a window has cost anything.
"""

import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Numbering
from streamer.settings.measures import Measure
from streamer.windows import cells, distinct
from streamer.windows.cells import BIN_BITS, Cells
from streamer.windows.distinct import DistinctCounts
from streamer.windows.layout import Integers

SLOT_SHIFT = 32  # Below the slot is a field's number or, with measures, which are few, an operand and a bin.
MEASURE_BITS = 6  # In a group of distinct counts. They leave 24 for the slot.
SPARE_OPERANDS = 4096  # Names of fields that have gone, kept until the operands are numbered afresh.
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

Floats = NDArray[np.float64]


class Readings(NamedTuple):
    """Measures of closed slots, one after another. Counts and sums that are left out are 0."""

    slots: Integers
    places: Integers  # In the measures' names.
    values: Floats
    support: Integers  # The events that a value rests on; 0 for one that grows with the window's length.
    marks: Integers  # As in `Batch.counters`.


class Aggregates:
    """With no `measures`, the count and each field's mean."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self.cells, self.distinct, self.operands = Cells(), DistinctCounts(), Numbering()
        self._measures = measures
        self._binned = {measure.field for measure in measures if measure.kind == "percentile"}
        self._hashed = [measure.column for measure in measures if measure.kind == "distinct"]
        self._fed = {_operand(each): each for each in measures if each.field and each.kind != "distinct"}

    def add(self, batch: Batch, start: int, slots: Integers) -> None:
        """`slots` go with the batch's rows from `start`. A negative one leaves its event out."""
        run = slice(start, start + len(slots))
        values = batch.values[run]
        marks = np.zeros(values.shape, np.int8) if batch.counters is None else batch.counters[run]
        if not self._measures:
            rows, columns = np.nonzero(~np.isnan(values) & (slots >= 0)[:, None])
            operands = self.operands.numbers(batch.features).astype(np.int64)[columns]
            codes = slots[rows] << SLOT_SHIFT | operands
            self.cells.add(codes, values[rows, columns], marks[rows, columns].astype(np.int8))
            return
        for name, measure in self._fed.items():
            for column, rows in _present(batch, values, slots, measure.column):
                if (condition := measure.condition) and isinstance(condition.value, float):
                    rows = rows[COMPARISONS[condition.operator](values[rows, column], condition.value)]
                numbers = values[rows, column]
                codes = slots[rows] << SLOT_SHIFT | self.operands[name] << BIN_BITS
                if name in self._binned:
                    codes |= cells.bins(numbers)
                self.cells.add(codes, numbers, marks[rows, column].astype(np.int8))
        for number, name in enumerate(self._hashed):
            for column, rows in _present(batch, values, slots, name):
                self.distinct.add(slots[rows] << MEASURE_BITS | number, values[rows, column])

    def take(self, closed: NDArray[np.bool_], events: Integers) -> tuple[list[str], Readings]:
        """Empty the `closed` slots, which hold so many `events`. Returns the measures' names too."""
        taken = self.cells.take(closed[self.cells.all["code"] >> SLOT_SHIFT])
        slots, operands = np.divmod(taken["code"], 1 << SLOT_SHIFT)
        every = np.flatnonzero(closed)
        if not self._measures:
            used, places = np.unique(operands, return_inverse=True)
            known = list(self.operands)
            means = np.array([f"mean({known[number]})" for number in used.tolist()], object)
            order = means.argsort()
            parts: list[tuple] = [
                (every, 0, events[every], 0, 0),
                (
                    slots,
                    1 + order.argsort()[places],
                    taken["sum"] / taken["count"],
                    taken["count"],
                    taken["mark"],
                ),
            ]
            self._forget_operands()
            return ["count", *means[order]], _joined(parts)

        groups, counts = self.distinct.take(closed[self.distinct.all >> (distinct.BITS + MEASURE_BITS)])
        parts = []
        for place, measure in enumerate(self._measures):
            if measure.kind == "distinct":
                its = groups % (1 << MEASURE_BITS) == self._hashed.index(measure.column)
                parts.append((groups[its] >> MEASURE_BITS, place, counts[its], 0, 0))
                continue
            its = operands >> BIN_BITS == self.operands.get(_operand(measure), -1)
            if measure.kind in ("count", "share"):
                met = (
                    np.bincount(slots[its], taken["count"][its], len(closed)) if measure.condition else events
                )
                total = events[every] if measure.kind == "share" else 0
                parts.append((every, place, met[every] / np.maximum(total, 1), total, 0))
            elif its.any():
                starts = np.flatnonzero(np.diff(slots[its], prepend=-1))
                parts.append((slots[its][starts], place, *_of_numbers(measure, taken[its], starts)))
        return [measure.name for measure in self._measures], _joined(parts)

    def _forget_operands(self) -> None:
        codes = self.cells.all["code"]
        if len(self.operands) > 2 * len(codes) + SPARE_OPERANDS:
            used, places = np.unique(codes % (1 << SLOT_SHIFT), return_inverse=True)
            codes[:] = codes >> SLOT_SHIFT << SLOT_SHIFT | places
            known, self.operands, self.cells = list(self.operands), Numbering(), Cells(self.cells.all)
            self.operands.numbers([known[number] for number in used.tolist()])


def _operand(measure: Measure) -> str:
    return str(measure.condition or measure.field)


def _present(batch: Batch, values: Floats, slots: Integers, name: str) -> Iterator[tuple[int, Integers]]:
    """The column of this name, if there is one, with the rows that count in it."""
    if name in batch.features:
        column = batch.features.index(name)
        yield column, np.flatnonzero(~np.isnan(values[:, column]) & (slots >= 0))


def _of_numbers(measure: Measure, taken: NDArray, starts: Integers) -> tuple:
    """Values, support and marks, for each run of cells."""
    counts, marks = np.add.reduceat(taken["count"], starts), np.maximum.reduceat(taken["mark"], starts)
    match measure.kind:
        case "sum":
            return np.add.reduceat(taken["sum"], starts), 0, 0
        case "mean":
            return np.add.reduceat(taken["sum"], starts) / counts, counts, marks
        case "min":
            return np.minimum.reduceat(taken["low"], starts), counts, marks
        case "max":
            return np.maximum.reduceat(taken["high"], starts), counts, marks
        case _:
            return cells.percentiles(taken, starts, measure.quantile), counts, marks


def _joined(parts: list[tuple]) -> Readings:
    """Each part has the fields of `Readings`, as arrays or as one value for all."""
    none = np.empty(0, np.int64)
    columns = zip(*(np.broadcast_arrays(*part) for part in [(none,) * 5, *parts]), strict=True)
    return Readings(*map(np.concatenate, columns))
