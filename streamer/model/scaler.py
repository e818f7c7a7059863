"""Running normalisation: each feature's origin and unit, and the moments of each of its views."""

from typing import Any

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import Lanes, larger, load, smaller, store
from streamer.model.layout import OPENING, VALUE

MEMORY = 12000.0  # Points. Longer is steadier; shorter follows drift sooner.
SPREAD_RANK = 12  # Of the opening's deviations, smallest first: up to three may be wild.
FIRST_CHANGE = 10.0  # In units: the size given to any change of a feature that never varied.
QUANTISATION = 1 / 12  # The variance of rounding, over the square of the step.
LEAST_VARIANCE = 1e-10
LIMIT = 1e9  # In units. Farther values count as this far, so that squares stay finite.


@kernel
def is_open(feature: Any) -> bool:
    return feature.opened == OPENING


@kernel
def normalise(feature: Any, value: float) -> tuple[float, float]:
    """The value in units from the origin, and that unit."""
    offset = value - feature.origin
    unit = feature.unit or abs(offset) / FIRST_CHANGE
    return max(-LIMIT, min(offset / unit, LIMIT)) if unit else 0.0, unit


@kernel
def open_with(feature: Any, value: float) -> None:
    """Keep one of the first values. With the last, take a median and a spread that outliers cannot move."""
    opening = feature.opening
    opening[feature.opened] = value
    feature.opened += 1
    if not is_open(feature):
        return
    _sort(opening)
    feature.origin = opening[OPENING // 2]
    finest = np.inf
    for i in range(1, OPENING):
        if opening[i] > opening[i - 1]:
            finest = min(finest, opening[i] - opening[i - 1])
    for i in range(OPENING):
        opening[i] = abs(opening[i] - feature.origin)
    _sort(opening)
    feature.unit = opening[SPREAD_RANK]
    feature.variance_floor = 1
    feature.count[VALUE], feature.kurtosis[VALUE] = OPENING, 3
    if feature.unit:
        feature.variance[VALUE] = feature.recent_step = feature.usual_step = 1
        note_step(feature, finest / feature.unit)


@kernel
def note_step(feature: Any, step: float) -> None:
    """The finest step is the data's resolution. No deviation is taken as smaller than rounding to it."""
    if step > 0:
        feature.variance_floor = max(min(feature.variance_floor, QUANTISATION * step * step), LEAST_VARIANCE)


@kernel
def learn(feature: Any, deviation: Lanes, variance: Lanes, taken: Lanes) -> None:
    """Update the moments of the views where `taken` is 1. `variance` is theirs with its floors."""
    count = smaller(load(feature.count, 0) + taken, MEMORY)
    rate = taken / larger(count, 1)
    square = deviation * deviation
    before = load(feature.variance, 0)
    after = (1 - rate) * (before + rate * square)
    floored = 1 / (variance - before + after + LEAST_VARIANCE)
    shrunk, standard = variance * floored, smaller(square * floored, 1 / rate)
    kurtosis = (1 - rate) * load(feature.kurtosis, 0) * shrunk * shrunk + rate * standard * standard
    store(feature.count, 0, count)
    store(feature.mean, 0, load(feature.mean, 0) + rate * deviation)
    store(feature.variance, 0, larger(after, LEAST_VARIANCE))
    store(feature.kurtosis, 0, larger(smaller(kurtosis, MEMORY), 1))


@kernel
def _sort(values: Any) -> None:
    for end in range(1, len(values)):
        i = end
        while i and values[i - 1] > values[i]:
            values[i - 1], values[i] = values[i], values[i - 1]
            i -= 1
