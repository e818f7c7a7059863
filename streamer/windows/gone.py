"""Remembers how far each forgotten key was scored, so that a late event reopens none of its windows.

The table has a fixed size. Keys that were crowded out of a place share the latest of their times, so a doubt
makes an old event late, and never scores a window twice.
"""

import numpy as np
from numpy.typing import NDArray

from streamer.model.compile import kernel
from streamer.windows.layout import GONE, UNSET, Tables, WindowedKey

PLACES = 1 << 16


def table(used: NDArray = GONE[:0]) -> NDArray:
    gone = np.zeros(PLACES, GONE.dtype)  # Untouched pages take no memory.
    gone[used["code"] % PLACES] = used
    return gone


@kernel
def leave(tables: Tables, key: WindowedKey) -> None:
    key.alive, place = 0, tables.gone[key.code % len(tables.gone)]
    if key.scored == UNSET:
        return
    if place.code != key.code:
        place.others_scored = max(place.others_scored, place.scored) if place.code else UNSET
    place.code, place.scored = key.code, key.scored


@kernel
def recall(tables: Tables, key: WindowedKey) -> None:
    """Start a new life after the windows of any earlier one."""
    place = tables.gone[key.code % len(tables.gone)]
    if place.code:
        key.closed = place.scored if place.code == key.code else place.others_scored
