"""Distances to prototypes, which k-means and the map share.

Prototypes are stored (features, prototypes), so one feature of eight prototypes is one load.
They stay in the feature's own units, and the running scale enters through the weights: so they
do not go stale as the scale moves.
"""

import math

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, Lanes, lanes, load, smaller, smallest, total, where
from streamer.model.layout import Floats

POSITIONS = tuple(range(WIDTH))


@kernel
def distances(prototypes: Floats, first: int, point: Floats, weights: Floats) -> Lanes:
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
def nearest(
    prototypes: Floats, masses: Floats, point: Floats, weights: Floats, softening: float
) -> tuple[int, float, float]:
    """The nearest prototype that has mass, and its squared distance; (0, inf) if none has.

    With `softening`, also a mean of the squared distances plus that, in which near and heavy ones count most.
    """
    least, positions, density, held = lanes(np.inf), lanes(0), lanes(0), lanes(0)
    for first in range(0, len(masses), WIDTH):
        mass = load(masses, first)
        distance = where(mass > 0, distances(prototypes, first, point, weights), np.inf)
        positions = where(distance < least, lanes(POSITIONS) + first, positions)
        least = smaller(distance, least)
        if softening:
            density, held = density + mass / ((distance + softening) * (distance + softening)), held + mass
    winner, gap = first_least(least, positions)
    return winner, gap, math.sqrt(total(held) / (total(density) + 1e-30)) if softening else 0.0
