"""Points with any mix of features to batches, whose values are dense arrays of bounded size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch, Numbering
from streamer.formats.points import Rows, pick
from streamer.formats.times import Times

MAX_ROWS, MAX_CELLS = 2**15, 2**20  # Of one batch.
SPARE_CELLS = 2**18  # Empty ones that cost less than another batch does.


class Values(NamedTuple):
    """The values that are present, one after another."""

    names: Sequence[str]
    places: NDArray[np.int32]  # Each value's in `names`.
    rows: Rows
    numbers: NDArray[np.float64]
    counters: NDArray[np.int8] | None = None

    def at(self, some: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Values":
        counters = None if self.counters is None else self.counters[some]
        return Values(self.names, self.places[some], self.rows[some], self.numbers[some], counters)


class Heads(NamedTuple):
    """All that points have besides their values."""

    offsets: NDArray[np.int64]
    times: Times
    keys: Sequence[str]
    key_index: NDArray[np.int32]
    kept: pl.DataFrame | None

    def at(self, rows: Rows | slice) -> "Heads":
        keys, key_index = _used(self.keys, self.key_index[rows])
        kept = None if self.kept is None else self.kept[rows]
        return Heads(self.offsets[rows], self.times[rows], keys, key_index, kept)


def joined(parts: Sequence[Values]) -> Values:
    if len(parts) == 1 and len(set(parts[0].names)) == len(parts[0].names):
        return parts[0]
    names = Numbering()
    places = [names.numbers(part.names)[part.places] for part in parts]
    counters = None
    if any(part.counters is not None for part in parts):
        marks = [
            np.zeros(len(part.rows), np.int8) if part.counters is None else part.counters for part in parts
        ]
        counters = np.concatenate(marks)
    return Values(
        list(names),
        np.concatenate([np.zeros(0, np.int32), *places]),
        np.concatenate([np.zeros(0, np.intp), *(part.rows for part in parts)]),
        np.concatenate([np.zeros(0), *(part.numbers for part in parts)]),
        counters,
    )


def batches(heads: Heads, values: Values, chosen: Rows | None = None) -> Iterator[Batch]:
    """At least one batch, of the `chosen` points in that order, or of all."""
    if chosen is not None:
        new_rows = np.full(len(heads.offsets), -1)
        new_rows[chosen] = np.arange(len(chosen))
        heads, values = heads.at(chosen), values._replace(rows=new_rows[values.rows])
        values = values.at(values.rows >= 0)
    if _fits(len(heads.offsets), values):
        yield dense(heads, values)
    else:
        yield from _halves(heads, values.at(values.rows.argsort(kind="stable")), 0, len(heads.offsets))


def _halves(heads: Heads, values: Values, start: int, end: int) -> Iterator[Batch]:
    """Halve a run until it fits, with only the features that it has. `values` are in order of rows."""
    if _fits(end - start, values):
        yield dense(heads.at(slice(start, end)), values, start)
        return
    middle = (start + end) // 2
    cut = values.rows.searchsorted(middle)
    yield from _halves(heads, values.at(slice(cut)), start, middle)
    yield from _halves(heads, values.at(slice(cut, None)), middle, end)


def _fits(count: int, values: Values) -> bool:
    most_features = min(MAX_CELLS, 2 * len(values.rows) + SPARE_CELLS) / max(count, 1)
    if count <= 1 or count > MAX_ROWS:
        return count <= 1
    return len(values.names) <= most_features or bool(
        _present(values.names, values.places).sum() <= most_features
    )


def dense(heads: Heads, values: Values, first_row: int = 0) -> Batch:
    features, columns = _used(values.names, values.places)
    shape, cells = (len(heads.offsets), len(features)), (values.rows - first_row) * len(features) + columns
    batch = Batch(*heads[:4], tuple(features), np.full(shape, np.nan), kept=heads.kept)
    batch.values.reshape(-1)[cells] = values.numbers
    if values.counters is not None and values.counters.any():
        batch.counters = np.zeros(shape, np.int8)
        batch.counters.reshape(-1)[cells] = values.counters
    return batch


def _used(names: Sequence[str], places: NDArray[np.int32]) -> tuple[Sequence[str], NDArray[np.int32]]:
    """Without the names that nothing refers to."""
    if (used := _present(names, places)).all():
        return names, places
    kept, new_places = np.flatnonzero(used), np.empty(len(names), np.int32)
    new_places[kept] = np.arange(len(kept))
    return pick(names, kept), new_places[places]


def _present(names: Sequence[str], places: NDArray[np.int32]) -> NDArray[np.bool_]:
    present = np.zeros(len(names), np.bool_)
    present[places] = True
    return present
