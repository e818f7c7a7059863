"""Questions about a batch that are answered on its columns."""

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch


def last_rows(batch: Batch, where: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """Each key's last row, of those marked in `where`; -1 if it has none."""
    rows = np.arange(len(batch)) if where is None else np.flatnonzero(where)
    last = np.full(len(batch.keys), -1)
    np.maximum.at(last, batch.key_index[rows], rows)
    return last


def ages(times: NDArray[np.datetime64], now: float) -> NDArray[np.float64]:
    """In seconds. A point with no time is as old as its arrival."""
    return np.where(np.isnat(times), 0.0, now - times.view(np.int64) / 1e6)


def seconds(time: np.datetime64, otherwise: float) -> float:
    return otherwise if np.isnat(time) else int(time.astype(np.int64)) / 1e6
