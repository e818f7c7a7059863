"""Points with any mix of features to batches, whose values are arrays of bounded size."""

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
SPARSE = 16  # With more cells than this for each value, keys are better off with columns of their own.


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

    def trimmed(self) -> "Values":
        names, places = _used(self.names, self.places)
        return self._replace(names=names, places=places)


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


def batches(
    heads: Heads, values: Values, chosen: Rows | None = None, *, packed: bool = False
) -> Iterator[Batch]:
    """At least one batch, of the `chosen` points in that order, or of all.

    Only with `packed` may a column hold one feature for one key, and another for the next.
    """
    if chosen is not None:
        new_rows = np.full(len(heads.offsets), -1)
        new_rows[chosen] = np.arange(len(chosen))
        heads, values = heads.at(chosen), values._replace(rows=new_rows[values.rows])
        values = values.at(values.rows >= 0)
    if (batch := _fitted(heads, values, packed)) is None:
        yield from _halves(heads, values.at(values.rows.argsort(kind="stable")), packed)
    else:
        yield batch


def _halves(heads: Heads, values: Values, packed: bool) -> Iterator[Batch]:
    """Halve a run until it fits, with only the features that it has. `values` are in order of rows."""
    middle = len(heads.offsets) // 2
    cut = values.rows.searchsorted(middle)
    early, late = values.at(slice(cut)), values.at(slice(cut, None))
    for rows, its in ((slice(middle), early), (slice(middle, None), late._replace(rows=late.rows - middle))):
        batch = _fitted(half := heads.at(rows), its := its.trimmed(), packed)
        yield from _halves(half, its, packed) if batch is None else [batch]


def _fitted(heads: Heads, values: Values, packed: bool) -> Batch | None:
    """One batch, unless that would be too large or too empty."""
    count, most_cells = len(heads.offsets), min(MAX_CELLS, 2 * len(values.rows) + SPARE_CELLS)
    if count > MAX_ROWS:
        return None
    values = values.trimmed()
    if packed and count * len(values.names) > SPARSE * len(values.rows):
        columns, width = _own_columns(heads, values)
        if 2 * width <= len(values.names) and count * width <= most_cells:
            batch, layout = _filled(heads, values, columns, width), np.full((len(heads.keys), width), -1)
            layout[heads.key_index[values.rows], columns] = values.places
            batch.layout = layout.astype(np.int32)[heads.key_index]
            return batch
    fits = count <= 1 or count * len(values.names) <= most_cells
    return _filled(heads, values, values.places, len(values.names)) if fits else None


def _own_columns(heads: Heads, values: Values) -> tuple[Rows, int]:
    """Each value's place among its key's features, and the most features that a key has."""
    keys, names = heads.key_index[values.rows].astype(np.int64), len(values.names)
    pairs, pair_of = np.unique(keys * names + values.places, return_inverse=True)
    widths = np.bincount(pairs // names)
    return pair_of - (widths.cumsum() - widths)[keys], int(widths.max())


def dense(heads: Heads, values: Values) -> Batch:
    """A column for each feature, however many there are."""
    values = values.trimmed()
    return _filled(heads, values, values.places, len(values.names))


def _filled(heads: Heads, values: Values, columns: NDArray[np.integer], width: int) -> Batch:
    shape, cells = (len(heads.offsets), width), values.rows * width + columns
    batch = Batch(*heads[:4], tuple(values.names), np.full(shape, np.nan), kept=heads.kept)
    batch.values.reshape(-1)[cells] = values.numbers
    if values.counters is not None and values.counters.any():
        batch.counters = np.zeros(shape, np.int8)
        batch.counters.reshape(-1)[cells] = values.counters
    return batch


def _used(names: Sequence[str], places: NDArray[np.int32]) -> tuple[Sequence[str], NDArray[np.int32]]:
    """Without the names that nothing refers to."""
    used = np.zeros(len(names), np.bool_)
    used[places] = True
    if used.all():
        return names, places
    return pick(names, np.flatnonzero(used)), (used.cumsum(dtype=np.int32) - 1)[places]
