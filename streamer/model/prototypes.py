"""Distances to prototypes, which k-means and the map share.

Prototypes are stored (features, prototypes), so one feature of eight prototypes is one load.
They stay in the feature's own units, and the running scale enters through the weights: so they
do not go stale as the scale moves.
"""

from typing import Any

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, Lanes, lanes, load, smaller, smallest, where

POSITIONS = tuple(range(WIDTH))


@kernel
def distances(prototypes: Any, first: int, point: Any, weights: Any) -> Lanes:
    """Weighted squared distances from a point to eight prototypes."""
    result = lanes(0)
    for feature in range(len(prototypes)):
        gap = load(prototypes, feature * prototypes.shape[1] + first) - point[feature]
        result += gap * gap * weights[feature]
    return result


@kernel
def first_least(values: Lanes, positions: Lanes) -> tuple[int, float]:
    least = smallest(values)
    return int(smallest(where(values > least, np.inf, positions))), least


@kernel
def nearest(prototypes: Any, in_use: Any, point: Any, weights: Any) -> tuple[int, float]:
    """The nearest prototype with a positive `in_use`, and its squared distance; (0, inf) if none has."""
    least, positions = lanes(np.inf), lanes(0)
    for first in range(0, len(in_use), WIDTH):
        distance = where(load(in_use, first) > 0, distances(prototypes, first, point, weights), np.inf)
        positions = where(distance < least, lanes(POSITIONS) + first, positions)
        least = smaller(distance, least)
    return first_least(least, positions)
