"""Closed windows to batches."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Numbering
from streamer.formats.assembly import batching
from streamer.windows.aggregates import Readings
from streamer.windows.grid import Grid
from streamer.windows.layout import NO_SLOT, PARTIAL, STALE

UNJUDGED = -1  # In `Batch.support`.


def batches(
    closings: NDArray, keys: Sequence[str], grid: Grid, names: list[str], readings: Readings, zeros: list[int]
) -> Iterator[Batch]:
    """`keys` go with the `closings`. The measures at the places `zeros` are 0 where they have no reading."""
    distinct, key_index = Numbering.of(keys)
    # Keys' places depend on the batches; names do not.
    ranks = np.array(distinct, object).argsort().argsort()
    order = np.lexsort((ranks[key_index], closings["window"], closings["row"]))
    closings, key_index = closings[order], key_index[order]
    firsts = closings["count"].cumsum() - closings["count"]
    filled = closings["slot"] != NO_SLOT
    row_of_slot = np.full(max(closings["slot"].max(), readings.slots.max(initial=0)) + 1, -1)
    row_of_slot[closings["slot"][filled]] = firsts[filled]
    rows, total = row_of_slot[readings.slots], int(closings["count"].sum())
    for start in range(0, total, batching.MAX_ROWS):
        points = np.arange(start, min(start + batching.MAX_ROWS, total))
        run = firsts.searchsorted(points, "right") - 1
        times = grid.starts(closings["window"][run] + points - firsts[run])
        heads = batching.Heads(closings["offset"][run], times, distinct, key_index[run], None).at(slice(None))
        its = (rows >= start) & (rows <= points[-1])
        some = Readings(*(column[its] for column in readings))
        yield from _dense(heads, closings[run], names, some, rows[its] - start, zeros)


def _dense(
    heads: batching.Heads,
    closings: NDArray,
    names: list[str],
    read: Readings,
    rows: NDArray,
    zeros: list[int],
) -> Iterator[Batch]:
    """Each cell first holds the number of its reading, from 1; or 0 for a zero."""
    unread = np.ones((len(closings), len(zeros)), np.bool_)
    for column, place in enumerate(zeros):
        unread[rows[read.places == place], column] = False
    zero_rows, columns = np.nonzero(unread)
    numbered = batching.Values(
        names,
        np.append(read.places, np.array(zeros, int)[columns]).astype(np.int32),
        np.append(rows, zero_rows),
        np.append(np.arange(1.0, len(rows) + 1), np.zeros(len(zero_rows))),
    )
    values, support, marks = (np.append(0, column) for column in (read.values, read.support, read.marks))
    start = 0
    for batch in batching.batches(heads, numbered):
        its = closings[start : (start := start + len(batch))]
        present, at = ~np.isnan(batch.values), np.nan_to_num(batch.values).astype(np.intp)
        flags = its["flags"][:, None]
        present &= np.isfinite(values[at]) & (flags & STALE == 0)
        batch.values = np.where(present, values[at], np.nan)
        batch.counters = marks[at].astype(np.int8) if marks.any() else None
        batch.support, batch.origins = support[at].astype(np.float32), its["origin"].astype(np.int32)
        grows = (batch.support == 0) | (marks[at] > 0)
        batch.support[present & grows & (flags & PARTIAL > 0)] = UNJUDGED
        yield batch
