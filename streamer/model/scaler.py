"""Running normalisation: each feature's origin and unit, and the finest step that it takes."""

import numpy as np
from numpy.typing import NDArray

from streamer.model.compile import kernel
from streamer.model.lanes import clipped
from streamer.model.layout import OPENING, Feature
from streamer.model.work import Reading

LIMIT = 1e15  # In units. Farther values count as this far, so that squares stay finite.
FINEST = 1e-9  # In units.
# One odd, tiny step must not set the resolution, so each step adds to it and, later, at most halves it.
COARSENING, SETTLED_MOVES = 1.02, 50
ROUNDING = 1e-12  # Of a value: a smaller change is an error of arithmetic.
SINGLE_ROUNDING = 2e-7  # The same for float32, which counts only if the first values showed as much.
CONSTANT_UNIT = 0.1  # Of the value, for a feature whose first values were all the same.
FLOOR = 1 / 64  # Of the finest step: no scale is taken as smaller.


@kernel
def is_open(feature: Feature) -> bool:
    return feature.opened == OPENING


@kernel
def open_with(feature: Feature, value: float) -> None:
    """Keep one of the first values. With the last, take a median and a spread that outliers cannot move."""
    opening = feature.opening
    opening[feature.opened] = value
    feature.opened += 1
    if not is_open(feature):
        return
    _sort(opening)
    feature.origin, feature.negative = opening[OPENING // 2], opening[0] < 0
    least = ROUNDING * abs(feature.origin)
    for i in range(OPENING):
        opening[i] = abs(opening[i] - feature.origin)
    _sort(opening)
    feature.unit, spread = CONSTANT_UNIT * abs(feature.origin), opening[OPENING // 2 - 1]
    for i in range(OPENING // 2 - 1, OPENING):
        if opening[i] > least:
            feature.unit = opening[i] if spread > least else min(opening[i], feature.unit or np.inf)
            break
    feature.resolution = feature.variance = feature.usual_miss = feature.irregularity = 1
    feature.usual_step = feature.recent_step = spread > least
    feature.spread_power, feature.plain_spread, feature.cycle_side = 0.5, 1, 1
    if feature.unit:
        last = (value - feature.origin) / feature.unit
        feature.last = clipped(last, LIMIT)


@kernel
def normalise(feature: Feature, reading: Reading) -> None:
    """Set the reading's `value` and `zero`. A first change from 0 sets the unit."""
    offset = reading.observed - feature.origin
    if not feature.unit:
        feature.unit = abs(offset)
    per_unit = min(1 / feature.unit, 1e300) if feature.unit else 0.0
    value = clipped(offset * per_unit, LIMIT)
    step, size = abs(value - feature.last), abs(reading.observed) * per_unit
    if step > SINGLE_ROUNDING * size:
        feature.moves = min(feature.moves + 1, SETTLED_MOVES)
        finest = max(0.5 * feature.resolution * (feature.moves == SETTLED_MOVES), FINEST)
        feature.resolution = max(min(feature.resolution * COARSENING, step), finest)
    reading.value = value if step > ROUNDING * size else feature.last
    reading.zero = clipped(-feature.origin * per_unit, LIMIT)


@kernel
def in_user_units(feature: Feature, value: float) -> float:
    return feature.origin + feature.unit * value


@kernel
def _sort(values: NDArray[np.float64]) -> None:
    for end in range(1, len(values)):
        i = end
        while i and values[i - 1] > values[i]:
            values[i - 1], values[i] = values[i], values[i - 1]
            i -= 1
