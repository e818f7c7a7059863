"""Choosing rows of a batch."""

from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch

_SHARED = {"keys", "key_index", "features", "partition", "rejects", "raws"}  # Others go row for row.
_BY_ROW = [field.name for field in fields(Batch) if field.name not in _SHARED]


def take(batch: Batch, rows: NDArray[np.int64]) -> Batch:
    """Some rows of a batch, without its rejects."""
    used, key_index = np.unique(batch.key_index[rows], return_inverse=True)
    columns = {name: column[rows] for name in _BY_ROW if (column := getattr(batch, name)) is not None}
    keys = [batch.keys[index] for index in used.tolist()]
    return replace(batch, keys=keys, key_index=key_index.astype(np.int32), rejects=(), **columns)


def only(batch: Batch, wanted: NDArray[np.bool_]) -> Batch:
    """The rows that are `wanted`, and all the rejects."""
    return batch if wanted.all() else replace(take(batch, np.flatnonzero(wanted)), rejects=batch.rejects)
