"""A model's structure less the fields that hold only zeros, which a record need not describe."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def in_use(model: NDArray) -> np.dtype:
    """The other fields stay where they are, so it fits the same bytes."""
    used = np.bincount(_numbers(model.dtype)[model.view(np.uint8) != 0]) > 0
    return _pruned(model.dtype, used.tobytes())


@functools.lru_cache(maxsize=64)
def _numbers(structure: np.dtype) -> NDArray[np.int16]:
    """For each byte, the number of the innermost field that it is in, from 1; 0 for padding."""
    counter = itertools.count(1)

    def number(kind: np.dtype) -> NDArray[np.int16]:
        if not kind.base.fields:
            return np.full(kind.itemsize, next(counter), np.int16)
        item = np.zeros(kind.base.itemsize, np.int16)
        for part, offset, *_ in kind.base.fields.values():
            item[offset : offset + part.itemsize] = number(part)
        return np.resize(item, kind.itemsize)

    return number(structure)


@functools.lru_cache(maxsize=1024)
def _pruned(structure: np.dtype, used: bytes) -> np.dtype:
    pruned = _prune(structure, iter(used[1:]))
    return structure if pruned is None else pruned


def _prune(kind: np.dtype, used: Iterator[int]) -> np.dtype | None:
    if not kind.base.fields:
        return kind if next(used, 0) else None
    parts = ((name, _prune(part, used), offset) for name, (part, offset, *_) in kind.base.fields.items())
    if not (kept := [part for part in parts if part[1] is not None]):
        return None
    names, formats, offsets = zip(*kept, strict=True)
    item = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": kind.base.itemsize})
    return np.dtype((item, kind.shape))
