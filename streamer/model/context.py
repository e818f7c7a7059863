"""What a feature's network reads besides its gauges' measures.

That is what would excuse the point, what kind of series this is, how much the model knows, and what
has just happened. All of it is free of units, and most is on a log scale.
"""

from streamer.model import bursts, cycles, pace, visits
from streamer.model.compile import kernel
from streamer.model.gauges import TINY, size_of
from streamer.model.lanes import WIDTH, Lanes, lanes, larger, log2, smaller, store
from streamer.model.layout import Feature, Gauge, Model
from streamer.model.signals import BASE, CYCLE, FAST, SLOW, STEP, VALUE
from streamer.model.work import FEATURE_INPUTS, GAUGE_INPUTS, MAIN_INPUTS, Look, Reading, Work

# Where each part starts among a feature's inputs, and those that are read elsewhere.
_FIRST = GAUGE_INPUTS + MAIN_INPUTS
EXCUSES, CHARACTER, KNOWLEDGE, CIRCUMSTANCES, LATELY = range(_FIRST, FEATURE_INPUTS, WIDTH)
RELATIVE_CHANGE, WILDNESS = EXCUSES + 1, CHARACTER + 4
SINCE_CHANGE, HELD, SHAPE_MASS = KNOWLEDGE + 1, KNOWLEDGE + 3, KNOWLEDGE + 4


@kernel
def describe(model: Model, work: Work, j: int, row: int, timed: bool) -> None:
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.residuals[j]
    inputs = work.feature_inputs[row, j]
    store(inputs, EXCUSES, smaller(size_of(_excuses(feature, reading, look)), 8))
    store(inputs, CHARACTER, larger(smaller(log2(_character(feature, gauge, reading, look)), 8), -8))
    store(inputs, KNOWLEDGE, size_of(_knowledge(feature, gauge, timed)))
    store(inputs, CIRCUMSTANCES, larger(smaller(_circumstances(feature, reading, look), 3), -1))
    store(inputs, LATELY, smaller(size_of(_lately(model, j, reading, look)), 6))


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
    peak = visits.peak_code(abs(reading.residual))
    return lanes(
        (
            (peak - feature.last_peak[0]) * (1 / 6),
            (peak - feature.last_peak[1]) * (1 / 6),
            feature.visits[0] * 0.5,
            feature.visits[1] * 0.5,
            look.signal[BASE] > 0,
            look.signal[SLOW] > 0,
            feature.negative,
            3 * feature.still_share,
        )
    )


@kernel
def _lately(model: Model, j: int, reading: Reading, look: Look) -> Lanes:
    """Whether like bursts came before, how sudden or lasting this one is, and how surely one is late."""
    feature, strain, local = model.features[j], model.residuals[j].strain, look.signal[SLOW] * reading.spread
    ratio, count, punctual = bursts.describe(model.runs[j][int(local < 0)], feature.points, abs(local))
    return lanes(
        (
            ratio,
            count,
            punctual,
            30 * strain[BASE],
            30 * strain[FAST],
            abs(reading.value - feature.last) / (reading.spread * look.habit[STEP]),
            model.patterns[j].held,
            abs(cycles.overdue(feature)) / (feature.irregularity + 0.03),
        )
    )
