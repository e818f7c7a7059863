"""Events that joined no window, as rejects."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Reject
from streamer.windows.grid import Grid
from streamer.windows.layout import LATE

Placed = tuple[int, Reject]  # With its input partition.


def of_events(batch: Batch, rows: NDArray[np.intp], found: NDArray, origins: NDArray) -> Iterator[Placed]:
    """`found` and `origins` go with the batch's rows."""
    for row, time in zip(rows.tolist(), _texts(batch.times[rows]), strict=True):
        offset = int(batch.offsets[row])
        raw, line = batch.raws.at(offset) if batch.raws else (_rebuilt(batch, row, time), None)
        if found[row] == LATE:
            reason, detail = "late", f"the window of {time} has closed; to wait longer, raise --lateness"
        else:
            reason, detail = "early", f"{time} is far ahead of the other events"
        yield int(origins[row]), Reject(offset, reason, detail, raw, line)


def of_strays(closings: NDArray, keys: Sequence[str], events: NDArray, grid: Grid) -> Iterator[Placed]:
    """One for each window, since its events were not kept. `events` is by slot."""
    for closing, key, time in zip(closings, keys, _texts(grid.starts(closings["window"])), strict=True):
        count = int(events[closing["slot"]])
        detail = f"the window of {time}, with {count:,} event{'s' * (count > 1)}, is far ahead of the others"
        raw = msgspec.json.encode({"time": time, "key": key, "events": count})
        yield int(closing["origin"]), Reject(int(closing["offset"]), "early", detail, raw)


def _rebuilt(batch: Batch, row: int, time: str) -> bytes:
    """What is known of an event that was routed here without its record."""
    values = zip(batch.features, batch.values[row].tolist(), strict=True)
    return msgspec.json.encode({"time": time, "key": batch.key(row)} | {n: v for n, v in values if v == v})


def _texts(times: NDArray[np.datetime64]) -> list[str]:
    return [f"{text.rstrip('0').rstrip('.')}Z" for text in np.datetime_as_string(times, "us").tolist()]
