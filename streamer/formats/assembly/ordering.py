"""Puts points in order of time."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch, Numbering
from streamer.formats.assembly import batching
from streamer.formats.assembly.assembler import Assembled
from streamer.formats.assembly.batching import Heads
from streamer.formats.points import Rows
from streamer.formats.times import Times

# Times within these may be small numbers: uptimes that restart, or durations.
SMALL = np.datetime64("1970", "us"), np.datetime64(10**8, "s")


def are_calendar(times: Times) -> bool:
    return bool(((times < SMALL[0]) | (times > SMALL[1])).any())


def in_order(times: Times, key_index: NDArray[np.int32]) -> bool:
    """Whether no key's time ever goes back."""
    dated = ~np.isnat(times)
    times, key_index = times[dated], key_index[dated]
    if (times[1:] >= times[:-1]).all() or not are_calendar(times):
        return True
    order = key_index.argsort(kind="stable")
    times, key_index = times[order], key_index[order]
    return not ((times[1:] < times[:-1]) & (key_index[1:] == key_index[:-1])).any()


def by_time(times: Times, rows: Rows) -> Rows:
    """Rows with one time keep their order, and one with no time stays after the row before it."""
    last_dated = np.maximum.accumulate(np.where(np.isnat(times[rows]), 0, np.arange(len(rows))))
    return rows[times[rows[last_dated]].view(np.int64).argsort(kind="stable")]


def in_time_order(parts: Sequence[Assembled]) -> Iterator[Batch]:
    keys, starts = Numbering(), np.cumsum([0, *(len(part.heads.offsets) for part in parts)])
    key_index = np.concatenate([keys.numbers(part.heads.keys)[part.heads.key_index] for part in parts])
    offsets, times = (np.concatenate([part.heads[field] for part in parts]) for field in (0, 1))
    kept = None
    if any(part.heads.kept is not None for part in parts):
        blank = (pl.DataFrame(height=len(part.heads.offsets)) for part in parts)
        frames = (
            none if part.heads.kept is None else part.heads.kept
            for part, none in zip(parts, blank, strict=True)
        )
        kept = pl.concat(frames, how="diagonal")
    shifted = list(zip(parts, starts, strict=False))
    values = batching.joined([part.values._replace(rows=part.values.rows + start) for part, start in shifted])
    accepted = np.concatenate([part.accepted + start for part, start in shifted])
    heads = Heads(offsets, times, list(keys), key_index, kept)
    return batching.batches(heads, values, by_time(times, accepted), packed=parts[0].packed)
