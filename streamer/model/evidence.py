"""From a feature's signals to its logit, and from a logit to a score.

Besides its gauges' measures, the network reads context: what would excuse the point, what kind of
series this is, and how much the model knows. All of it is free of units, and most is on a log scale.
"""

import math

from streamer.model import network, pace, seasons
from streamer.model.compile import kernel
from streamer.model.gauges import TINY, TO_LONG_HABIT, TO_RECORD, size_of
from streamer.model.lanes import WIDTH, Lanes, lanes, larger, log2, smaller, store
from streamer.model.layout import Feature, Floats, Gauge, Model
from streamer.model.plan import Weights
from streamer.model.signals import BASE, CLUSTER, CYCLE, FAST, SLOW, STEP, VALUE
from streamer.model.work import GAUGE_INPUTS, Look, Reading, Work

ALARM = 4.0
CALMEST, WILDEST = -14.0, 10.0  # A feature's logit is kept within these.
UNHEARD_OF = 2.0  # A ratio of 3, as `size_of` gives it. Past it is an alarm, whatever the network says.
SURENESS = 3.0  # The least logit gained for each doubling past it.
FEATURE_WARM_UP = 20  # Points before a feature has a say.

# Where each part of the context starts among a feature's inputs, and those that are read elsewhere.
EXCUSES, CHARACTER, KNOWLEDGE, CIRCUMSTANCES = range(2 * GAUGE_INPUTS, 2 * GAUGE_INPUTS + 4 * WIDTH, WIDTH)
RELATIVE_CHANGE, WILDNESS = EXCUSES + 1, CHARACTER + 4
SINCE_CHANGE, HELD, SHAPE_MASS = KNOWLEDGE + 1, KNOWLEDGE + 3, KNOWLEDGE + 4


@kernel
def weigh(model: Model, work: Work, weights: Weights, j: int, row: int, timed: bool) -> None:
    """Set the reading's `logit` and `size`."""
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.residuals[j]
    inputs = work.feature_inputs[row, j]
    store(inputs, EXCUSES, smaller(size_of(_excuses(feature, reading, look)), 8))
    store(inputs, CHARACTER, larger(smaller(log2(_character(feature, gauge, reading, look)), 8), -8))
    store(inputs, KNOWLEDGE, size_of(_knowledge(feature, gauge, timed)))
    store(inputs, CIRCUMSTANCES, larger(smaller(_circumstances(feature, reading, look), 3), -1))
    logit = network.logit(weights.feature, inputs, work.hidden)
    # Far past its record, or in its range but far from where the other features put it.
    unforeseen = min(inputs[TO_RECORD + BASE], inputs[TO_RECORD + SLOW])
    misplaced = (inputs[TO_LONG_HABIT + CLUSTER] - 0.5) * (len(work.point) > 1 and look.reach[VALUE] < 0.7)
    beyond = max(unforeseen, misplaced) - UNHEARD_OF
    if beyond > 0 and feature.points > pace.WARM_UP:
        logit = max(logit, weights.levels[3] + SURENESS * beyond)
    reading.logit = max(CALMEST, min(logit, WILDEST)) if feature.points > FEATURE_WARM_UP else CALMEST
    reading.size = max(abs(look.signal[BASE]) / look.scale[BASE], abs(look.signal[SLOW]) / look.scale[SLOW])


@kernel
def score(logit: float, size: float, levels: Floats) -> float:
    """Up to ALARM, the score says how rare the logit is. Past it, it grows with the size of the change."""
    if logit >= levels[3]:
        sureness = 1 - 1 / (1 + 0.5 * (logit - levels[3])) ** 2
        result = ALARM + sureness * 4 * math.log(2 + size / 8)
    elif logit < levels[0]:
        result = 1 / (1 + 0.5 * (levels[0] - logit))
    else:
        at = int(logit >= levels[1]) + int(logit >= levels[2])
        result = 1 + at + (logit - levels[at]) / (levels[at + 1] - levels[at])
    return math.floor(result * 1000) / 1000


@kernel
def _excuses(feature: Feature, reading: Reading, look: Look) -> Lanes:
    """How large the change is against each thing that could make it a small one."""
    residual, local = abs(reading.residual), abs(look.signal[SLOW]) * reading.spread
    level, noise = abs(reading.base + feature.slow_level - reading.zero) + TINY, look.scale[FAST]
    return lanes(
        (
            20 * residual / level,
            20 * local / level,
            local / feature.resolution,
            residual / (reading.season_slope + noise),
            residual / (0.2 * abs(reading.base - feature.level) + noise),
            5 * local / look.scale[VALUE],
            feature.recent_peak / (abs(look.signal[SLOW]) + noise),
            local / (feature.usual_step + 0.1 * noise),
        )
    )


@kernel
def _character(feature: Feature, gauge: Gauge, reading: Reading, look: Look) -> Lanes:
    """How well each forecast does, how long the tail is on this side, and how rare a 0 is."""
    scale, record = look.scale, gauge.record[SLOW + WIDTH * (look.signal[SLOW] < 0)]
    return lanes(
        (
            scale[BASE] / scale[VALUE],
            scale[STEP] / scale[VALUE],
            scale[FAST] / scale[BASE],
            scale[CYCLE] / scale[BASE],
            look.habit[SLOW] / scale[SLOW],
            (record + scale[FAST]) / look.habit[SLOW],
            reading.spread,
            feature.zero_share + 1e-3 if reading.observed == 0 else 1.0,
        )
    )


@kernel
def _knowledge(feature: Feature, gauge: Gauge, timed: bool) -> Lanes:
    return lanes(
        (
            feature.points,
            feature.since_change,
            min(feature.since_gap, 16),
            min(gauge.held, 16),
            feature.shape_mass,
            min(feature.period, 500),
            50 * feature.irregularity,
            min(pace.points_in(feature, pace.DAY), 4000) * timed,
        )
    )


@kernel
def _circumstances(feature: Feature, reading: Reading, look: Look) -> Lanes:
    """Whether as much happened at this time of the last day and week, and which way it goes."""
    peak = seasons.peak_code(abs(reading.residual))
    return lanes(
        (
            (peak - reading.last_peak[0]) * (1 / 6),
            (peak - reading.last_peak[1]) * (1 / 6),
            reading.visits[0] * 0.5,
            reading.visits[1] * 0.5,
            look.signal[BASE] > 0,
            look.signal[SLOW] > 0,
            feature.negative,
            3 * feature.still_share,
        )
    )
