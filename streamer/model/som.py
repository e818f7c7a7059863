"""An incremental self-organising map (Kohonen, 1982).

The best matching unit and its neighbours on a grid move towards each point. The rate and the
radius decay to floors, because a stream has no last iteration.
"""

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, Lanes, load, smaller, store, where
from streamer.model.layout import Floats, padded

ROW, COLUMN, IN_USE = range(3)
FARTHEST = 12.0  # A unit whose weight would be under exp(-this) stays where it is.


def grid(rows: int, columns: int) -> Floats:
    """Each unit's ROW and COLUMN, and IN_USE, which is 0 for padding."""
    units = np.arange(padded(rows * columns))
    return np.array([*np.divmod(units, columns), units < rows * columns], np.float32)


@kernel
def decayed(start: float, floor: float, points: int, half_way: float) -> float:
    return max(floor, start * half_way / (half_way + points))


@kernel
def neighbourhood(places: Floats, winner: int, first: int, radius: float) -> Lanes:
    """Gaussian weights of eight units. At radius 0, only the winner has any."""
    rows = load(places[ROW], first) - places[ROW, winner]
    columns = load(places[COLUMN], first) - places[COLUMN, winner]
    exponent = (rows * rows + columns * columns) * (0.5 / max(radius * radius, 1e-6))
    # exp(-x) is exp(-x / 32) squared five times, and a short series gives that.
    x = smaller(exponent, FARTHEST) * (1 / 32)
    weight = 1 - x * (1 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24))))
    for _ in range(5):
        weight *= weight
    return where(exponent < FARTHEST, weight, 0)


@kernel
def learn(
    units: Floats, places: Floats, winner: int, point: Floats, weights: Floats, rate: float, radius: float
) -> None:
    """Move `units` (features, units) towards the features of the point that have a weight."""
    size = units.shape[1]
    for first in range(0, size, WIDTH):
        pull = neighbourhood(places, winner, first, radius) * rate
        for feature in range(len(point)):
            if weights[feature]:
                current = load(units, feature * size + first)
                store(units, feature * size + first, current + pull * (point[feature] - current))
