"""From signals to a score.

Besides its gauges' measures, each network reads context: what kind of series this is, and what would
excuse the point. All of it is free of units, and most is on a log scale.
"""

import math
from typing import NamedTuple

from streamer.model import gauges, network, pace, seasons
from streamer.model.compile import kernel
from streamer.model.gauges import TINY, size_of
from streamer.model.lanes import WIDTH, exp2, first, lanes, larger, load, log2, smaller, sqrt, store, where
from streamer.model.layout import Floats, Model
from streamer.model.plan import Weights
from streamer.model.prototypes import POSITIONS
from streamer.model.signals import BASE, CYCLE, FAST, SLOW, STEP, VALUE
from streamer.model.work import GAUGE_INPUTS, Work

ALARM = 4.0
CALMEST, WILDEST = -14.0, 8.0  # A feature's logit is kept within these.
FEATURE_WARM_UP = 20  # Points before a feature has a say.
RECENT_RATES = (1 / 3, 1 / 12, 1 / 48, 1 / 400) * 2


class Place(NamedTuple):
    """Where a point lies. Distances are squared, in deviations."""

    width: int  # Features that take part.
    cluster: int
    cell: int
    to_centre: float
    to_crowd: float  # To the centres that hold much of the mass.
    to_map: float
    to_mean: float


@kernel
def weigh_feature(model: Model, work: Work, weights: Weights, j: int, row: int, timed: bool) -> None:
    """Set the reading's `logit` and `size`."""
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.residuals[j]
    inputs, at = work.feature_inputs[row, j], 2 * GAUGE_INPUTS
    scale, residual, local = look.scale, abs(reading.residual), abs(look.signal[SLOW]) * reading.spread
    level, floor = abs(reading.base + feature.slow_level - reading.zero), scale[FAST]

    # How large the change is against what may excuse it.
    sizes = lanes((residual, local, local, residual, residual, local, feature.recent_peak, local))
    season = abs(reading.base - feature.level)
    against = lanes(
        (
            0.05 * level,
            0.05 * level,
            feature.resolution,
            reading.season_slope + floor,
            0.2 * season + floor,
            0.2 * scale[VALUE],
            abs(look.signal[SLOW]) + floor,
            feature.usual_step + 0.1 * floor,
        )
    )
    store(inputs, at, smaller(size_of(sizes / (against + TINY)), 8))

    # How predictable and how wild the series is.
    side = WIDTH * (look.signal[SLOW] < 0)
    sizes = lanes(
        (
            scale[BASE],
            scale[STEP],
            scale[FAST],
            scale[CYCLE],
            look.habit[SLOW],
            gauge.record[side + SLOW] + floor,
            reading.spread,
            feature.zero_share + 1e-3 if reading.observed == 0 else 1.0,
        )
    )
    against = lanes(
        (scale[VALUE], scale[VALUE], scale[BASE], scale[BASE], scale[SLOW], look.habit[SLOW], 1.0, 1.0)
    )
    store(inputs, at + WIDTH, larger(smaller(log2(sizes / against), 8), -8))

    # How much the model knows.
    counts = lanes(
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
    store(inputs, at + 2 * WIDTH, size_of(counts))

    peak, longer = seasons.peak_code(residual), reading.last_peak[1]
    others = lanes(
        (
            (peak - reading.last_peak[0]) * (1 / 6),
            (peak - longer) * (1 / 6),
            reading.visits[0] * 0.5,
            reading.visits[1] * 0.5,
            look.signal[BASE] > 0,
            look.signal[SLOW] > 0,
            feature.negative,
            3 * feature.still_share,
        )
    )
    store(inputs, at + 3 * WIDTH, larger(smaller(others, 3), -1))

    logit = network.logit(weights.feature, inputs, work.hidden)
    reading.logit = max(CALMEST, min(logit, WILDEST)) if feature.points > FEATURE_WARM_UP else CALMEST
    reading.size = max(abs(look.signal[BASE]) / scale[BASE], abs(look.signal[SLOW]) / scale[SLOW])


@kernel
def weigh_point(model: Model, work: Work, weights: Weights, place: Place, row: int, timed: bool) -> float:
    """The logit of the point as a whole."""
    head, look, inputs = model.head, work.whole[0], work.point_inputs[row]
    top = second = third = fourth = CALMEST
    sums, worst = lanes(0), -1
    for j in range(len(work.point)):
        if work.weights[j]:
            logit, sizes, scale = work.readings[j].logit, work.residuals[j].size, work.residuals[j].scale
            worst = j if logit > top or worst < 0 else worst
            fourth, third = max(fourth, min(third, logit)), max(third, min(second, logit))
            second, top = max(second, min(top, logit)), max(top, logit)
            order = min(scale[FAST] / scale[VALUE], 1.2)
            sums += lanes((logit, _odds(logit), sizes[BASE], sizes[FAST], logit > 0, logit > -4, order, 0.0))
    store(work.hidden, 0, sums / place.width)
    logit, odds, base, fast, alarmed, uneasy, order = (
        work.hidden[0],
        work.hidden[1],
        work.hidden[2],
        work.hidden[3],
        work.hidden[4],
        work.hidden[5],
        work.hidden[6],
    )

    distances = place.to_centre, place.to_crowd, place.to_map, place.to_mean
    store(look.signal, 0, sqrt(smaller(lanes((*distances, 0.0, 0.0, 0.0, 0.0)) / place.width, 1e4)))
    store(look.signal, 0, load(look.signal, 0) + lanes((0.0, 0.0, 0.0, 0.0, _odds(top), odds, base, fast)))
    store(look.known, 0, lanes(1))
    gauges.measure(model.gauge, look, lanes(0.01), inputs, 0)

    store(
        inputs,
        GAUGE_INPUTS,
        lanes((top, second, third, fourth, logit, min(model.gauge.held, 16), order, timed)),
    )
    mass = model.masses[place.cluster] / min(head.learned + 1, 10_000)
    counts = lanes(
        (
            place.width,
            head.seen,
            100 * alarmed,
            100 * uneasy,
            1000 * mass,
            look.signal[1] * 4,
            look.signal[0] * 4,
            min(pace.points_in(head, pace.DAY), 4000) * timed,
        )
    )
    store(inputs, GAUGE_INPUTS + WIDTH, size_of(counts))
    own, at = work.feature_inputs[row, worst], 2 * GAUGE_INPUTS
    measures = (
        own[SLOW],
        own[3 * WIDTH + SLOW],
        own[5 * WIDTH + SLOW],
        own[5 * WIDTH + BASE],
        own[6 * WIDTH + SLOW],
    )
    store(
        inputs,
        GAUGE_INPUTS + 3 * WIDTH,
        lanes((*measures, own[at + 1], own[at + WIDTH + 4], own[at + 2 * WIDTH + 3])),
    )
    recent = load(head.recent, 0)
    store(inputs, GAUGE_INPUTS + 2 * WIDTH, log2(recent + 0.01))
    now = smaller(where(lanes(POSITIONS) < WIDTH // 2, _odds(top), odds), 2)
    store(head.recent, 0, recent + (now - recent) * lanes(RECENT_RATES))
    return top + network.logit(weights.point, inputs, work.hidden)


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
def _odds(logit: float) -> float:
    """Damped, so that means over features and over time are not all in one of them."""
    return first(exp2(lanes(0.5 * logit)))
