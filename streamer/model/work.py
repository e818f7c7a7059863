"""The working memory for one point. None of it is stored."""

from typing import NamedTuple

import numpy as np

from streamer.model.lanes import WIDTH
from streamer.model.layout import (
    MAX_PERIODS,
    Double,
    Feature,
    Float,
    Floats,
    Gauge,
    Long,
    PerLane,
    PerPeriod,
    Records,
    aligned,
    dtype_of,
)

MAIN_INPUTS, GAUGE_INPUTS = 4 * WIDTH, 7 * WIDTH  # A gauge's main measures, and all of them.
FEATURE_INPUTS = GAUGE_INPUTS + MAIN_INPUTS + 5 * WIDTH
POINT_INPUTS = GAUGE_INPUTS + 4 * WIDTH
HIDDEN = 3 * WIDTH


class Look:
    """Eight signals of the point in hand, as their gauge sees them."""

    signal: PerLane
    known: PerLane  # 1 for those that are to be learned from.
    scale: PerLane
    habit: PerLane  # On the signal's side.
    bound: PerLane
    reach: PerLane  # The signal's size over its bound.
    size: PerLane  # Over its scale, on a log scale.


class Reading:
    """One feature of the point in hand. All after `observed` are in units from the origin."""

    column: Long  # In the batch; -1 if it has none.
    observed: Double  # NaN if missing.
    support: Double  # How many events it rests on; 0 if that does not apply.
    weakness: Double  # How many times wider its noise is for resting on few.
    value: Double
    zero: Double  # Where the user's 0 lies.
    ticks: Double  # The time since the last value, in usual steps.
    base: Double  # The level with its sure seasons.
    doubt: Double  # What a season that is not yet sure would add.
    residual: Double
    spread: Double  # How many times wider than usual the noise is now.
    widest: Double  # The same, for a value as far out as this time usually brings.
    level_ratio: Double  # The forecast over the mean, on a log scale.
    floor: Double  # No scale is taken as smaller.
    span: Double  # Of its level.
    season_slope: Double
    cycle_bin: Long
    next_cycle_bin: Long
    cycle_blend: Double
    season_error: PerPeriod  # What shrinking and doubt have left out of each period's part.
    usual_peak: Float
    logit: Float
    size: Float
    # Its complaint, if the point is anomalous.
    blame: Float
    kind: Long
    expected: Double  # In the user's units.
    alone: Long  # It would be an anomaly by itself.


class Slot:
    """Where the point's time falls in one period."""

    used: Long
    spread: Long
    offset: Double  # From the middle of the bin, in bins.
    visit: Double  # Points in one visit to a bin of the spread,
    visits_per_point: Double  # and the visits that it gets for each point.


class Work(NamedTuple):
    readings: Records[Reading]
    residuals: Records[Look]  # (features,)
    patterns: Records[Look]  # (features,)
    whole: Records[Look]  # (1,)
    slots: Records[Slot]
    new_feature: Records[Feature]  # (1,), all zeros.
    new_gauge: Records[Gauge]
    point: Floats  # In units from the origin.
    weights: Floats  # Each feature's weight in distances; 0 if it is missing or has not opened.
    hidden: Floats
    # What the networks read. Training gives them a row for each point; otherwise all share one.
    feature_inputs: Floats  # (rows, features, FEATURE_INPUTS)
    point_inputs: Floats  # (rows, POINT_INPUTS)


def workspace(features: int, rows: int = 1) -> Work:
    records = (
        (Reading, features),
        (Look, features),
        (Look, features),
        (Look, 1),
        (Slot, MAX_PERIODS),
        (Feature, 1),
        (Gauge, 1),
    )
    floats = features, features, HIDDEN, (rows, features, FEATURE_INPUTS), (rows, POINT_INPUTS)
    return Work._make(
        [aligned(np.zeros(count, dtype_of(record))) for record, count in records]
        + [np.zeros(shape, np.float32) for shape in floats]
    )
