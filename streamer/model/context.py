"""The eight views of a feature. Each makes a different kind of trouble stand out.

VALUE      the value itself
CLUSTER    less the nearest k-means centre: gaps, and features that part ways
MAP        less the best matching unit: how uncommon the point is
JUMP       less the recent level: spikes on a trend or a wandering series
SEASON     less what is usual at this time
LEVEL      the running mean of the value: small shifts that last
DRIFT      the running mean of SEASON
ROUGHNESS  the recent step against the usual one: noise, flat lines, stuck sensors
"""

import math
from typing import Any

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import Lanes, lanes, load, store
from streamer.model.layout import CLUSTER, JUMP, LEVEL, MAP, SEASON, VALUE, Models
from streamer.model.scaler import LEAST_VARIANCE, MEMORY

LEVEL_SPAN = 24.0  # Points. Longer sees smaller shifts, later.
STEP_SPAN = 24.0
STEP_FLOOR = 0.2  # Of the usual step: keeps the logarithm of a flat line finite.
STEP_LIMIT = 5.0  # Usual steps. The two edges of a fault must not pass for a spell of noise.
SATURATION = 1.5  # Times its bound: a running mean goes no farther, so it comes back soon after a fault.
SETTLED = 50  # Points learned before the prototypes are worth comparing with.

# By view, of the variance of rounding: running means average it out.
ROUNDING_SHARE = (1.0, 1.0, 1.0, 1.0, 1.0, 0.2, 0.2, 0.0)
LEAST_ROUGHNESS_VARIANCE = 0.004
PROTOTYPE_SLACK = 0.02  # Deviations of VALUE: however tight a cluster, this near to it is near.
TIMING_SLACK = 0.25  # Of a seasonal bin: a job or a morning rise may come early or late.
OUTSKIRTS_SLACK = 0.08  # Of the point's distance from the mean: clusters are wider where points are few.


@kernel
def look(feature: Any, reading: Any, value: float, centre: float, unit: float, settled: bool) -> None:
    """Fill the reading's `views`, and mark those that are `known`."""
    least = STEP_FLOOR * feature.usual_step + math.sqrt(feature.variance_floor)
    roughness = math.log(np.float32((feature.recent_step + least) / (feature.usual_step + least)))
    views = value, value - centre, value - unit, value - feature.level, reading.residual
    store(reading.views, 0, lanes((*views, feature.level, feature.drift, roughness)))
    seasonal = reading.periods_known > 0 and feature.strength[0] > 0
    store(reading.known, 0, lanes((True, settled, settled, True, seasonal, True, seasonal, True)))


@kernel
def unsettle(model: Models) -> None:
    """A feature has come or changed, so the prototypes will move, and the gaps must be learned again."""
    model.head.reshaped = model.head.learned
    for feature in model.features:
        feature.count[CLUSTER] = feature.count[MAP] = 0


@kernel
def variances(feature: Any, remoteness: float, season_step: float) -> Lanes:
    """Each view's variance, with floors. `remoteness` is the point's squared distance from the mean."""
    slack = feature.variance[VALUE] * PROTOTYPE_SLACK**2
    outskirts = slack + feature.variance[VALUE] * OUTSKIRTS_SLACK**2 * remoteness
    timing = (TIMING_SLACK * season_step) ** 2
    floors = lanes((0.0, outskirts, slack, 0.0, timing, 0.0, 0.0, LEAST_ROUGHNESS_VARIANCE))
    return (
        load(feature.variance, 0) + floors + lanes(ROUNDING_SHARE) * feature.variance_floor + LEAST_VARIANCE
    )


@kernel
def follow(feature: Any, reading: Any, held: bool) -> None:
    """Move the running means. A held value that is out of bounds stays out, so that it leaves no echo."""
    value = reading.views[VALUE]
    step = abs(value - feature.last)
    feature.last = value
    if held:
        step = min(step, STEP_LIMIT * (feature.usual_step + math.sqrt(feature.variance_floor)))
    feature.recent_step += (step - feature.recent_step) * (1 / STEP_SPAN) + 1e-25
    saturated = reading.reach[LEVEL] > SATURATION and (value - feature.level) * reading.deviation[LEVEL] > 0
    if not (held and (saturated or max(reading.reach[VALUE], reading.reach[SEASON]) > 1)):
        feature.level += (value - feature.level) * (1 / LEVEL_SPAN) + 1e-25  # Never subnormal, which is slow.
        feature.drift += (reading.residual - feature.drift) * (1 / LEVEL_SPAN) + 1e-25


@kernel
def learn_step(feature: Any, step: float) -> None:
    feature.usual_step += (step - feature.usual_step) / min(max(feature.count[VALUE], 1), MEMORY) + 1e-25


@kernel
def usual_value(feature: Any, reading: Any) -> float:
    """The best guess at the value: by season, or by recent level where the series wanders."""
    spread = feature.variance[SEASON if reading.known[SEASON] else VALUE]
    return feature.level if 4 * feature.variance[JUMP] < spread else reading.expected
