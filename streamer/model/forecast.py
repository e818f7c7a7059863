"""A feature's forecasts, and the signals that come from them. signals.py names each."""

import math

from streamer.model import changes, cycles, gauges, pace, scaler, seasons, shapes, spread
from streamer.model.compile import kernel
from streamer.model.gauges import TINY
from streamer.model.lanes import WIDTH, first, lanes, load, log2, store, total
from streamer.model.layout import LAGS, Feature, Gauge, Model
from streamer.model.plan import Options
from streamer.model.signals import BASE, CYCLE, DRIFT, FAST, RATIO, ROUGHNESS, SHIFT, SLOW, STEP, VALUE
from streamer.model.work import GAUGE_INPUTS, Look, Reading, Work

# Spans of running means, in points.
FAST_SPAN, SLOW_SPAN = 6.0, 48.0
SHIFT_SPAN, DRIFT_SPAN = 6.0, 32.0
STEP_SPAN = 16.0
MEAN_SPANS = 8  # Level spans in that of the long mean.
LOCAL_PULL = 0.6  # Of its bound: the most that one residual pulls a local level.
SATURATION = 2.0  # Bounds. A running mean goes no farther, so it is back soon after a fault.
TIMING_SLACK = 2.0  # Seasonal bins. A day that runs this early or late, as when clocks change, is no shift.
STEP_RATE = 0.02
STEP_LIMIT = 10.0  # Usual steps.
LARGEST_SQUARE = 10.0  # Variances: the most that one value adds to the variance.
LONGEST_FLAT = 100.0
WEAKNESS = (
    0.7  # A mean's noise goes as the root of its support; that of a rare share or a percentile, faster.
)
RATIO_FLOOR = 0.02  # Of the mean, added to both sides of a ratio.


@kernel
def predict(model: Model, options: Options, work: Work, j: int) -> None:
    """Normalise the reading, and set its base, residual and spread."""
    feature, reading = model.features[j], work.readings[j]
    scaler.normalise(feature, reading)
    span = pace.level_span(feature)
    feature.level += feature.trend * max(-span, min(reading.ticks, span))
    reading.base = feature.level
    newly_sure = seasons.predict(model.head, feature, model.bins[j], work.slots, options.periods, reading)
    if feature.unsettled:
        changes.go_back_if_over(model, j, reading)
    reading.weakness = 1
    if 0 < reading.support < feature.usual_support:
        reading.weakness, foreseen = (
            (feature.usual_support / reading.support) ** WEAKNESS,
            reading.base + feature.slow_level,
        )
        reading.value = foreseen + (reading.value - foreseen) / reading.weakness
    error = reading.value - reading.base
    reading.residual = _nearer(error, reading.doubt)
    if abs(reading.ticks) > pace.GAP:
        feature.since_gap = 0
    gauge = model.residuals[j]
    if not feature.since_gap and reading.ticks > 0:
        feature.fast_level = feature.slow_level = reading.residual * (
            abs(reading.residual) < gauges.BOUND_SCALES * gauge.scale[BASE] * feature.spread
        )
    elif newly_sure:  # A local level may have stood in for the season.
        feature.fast_level = error - _nearer(error - feature.fast_level, -newly_sure)
        feature.slow_level = error - _nearer(error - feature.slow_level, -newly_sure)

    habit = max(4 * gauge.scale[BASE], gauge.long_habit[BASE], gauge.long_habit[WIDTH + BASE])
    usual = spread.predict(feature, model.spreads[j], work.slots, options.periods, reading)
    reading.spread = max(usual, min(reading.usual_peak / (habit + scaler.FLOOR * feature.resolution), 1e6))


@kernel
def measure(model: Model, options: Options, work: Work, j: int, centre: float, row: int) -> None:
    """Fill the feature's two looks, and their part of the network's inputs."""
    feature, reading, inputs = model.features[j], work.readings[j], work.feature_inputs[row, j]
    value, error, narrow = reading.value, reading.value - reading.base, 1 / reading.spread
    follows, floor = feature.since_gap > 0, scaler.FLOOR * feature.resolution
    if reading.support and 0 <= reading.observed <= 1 and feature.unit:  # A share moves by whole events.
        floor = max(floor, min(1 / (reading.support * reading.weakness * feature.unit), scaler.LIMIT))
    slow = _nearer(error - feature.slow_level, reading.doubt)
    fast = _nearer(error - feature.fast_level, reading.doubt)
    step = value - feature.last
    foreseen = total(
        load(feature.steps, 0) * load(feature.step_weights, 0)
        + load(feature.steps, WIDTH) * load(feature.step_weights, WIDTH)
    )
    least = RATIO_FLOOR * abs(feature.mean - reading.zero) + feature.resolution
    ratio = slow / math.sqrt((abs(value - reading.zero) + least) * (abs(value - slow - reading.zero) + least))
    cycle = reading.residual - cycles.predict(feature)
    look = work.residuals[j]
    signals = (
        value - feature.mean,
        reading.residual,
        slow,
        fast,
        cycle,
        step - foreseen,
        value - centre,
        ratio,
    )
    store(look.signal, 0, lanes(signals) * lanes((1.0, narrow, narrow, narrow, narrow, narrow, 1.0, 1.0)))
    store(look.known, 0, lanes((True, True, follows, follows, follows, follows, True, not feature.negative)))
    if feature.negative:
        look.signal[RATIO] = 0
    # After a gap, and on coming back from far out, there is only the base to go by.
    scale = model.residuals[j].scale
    back = model.residuals[j].strain[BASE] > gauges.STRAINED and abs(look.signal[BASE]) < 4.5 * scale[BASE]
    if back or not follows:
        for lane in range(SLOW, STEP + 1):
            look.signal[lane] = look.signal[BASE] * (scale[lane] + floor) / (scale[BASE] + floor)
    # However tight the clusters, a small part of the value's own scale is near.
    near = floor + 0.02 * model.residuals[j].scale[VALUE]
    gauges.measure(
        model.residuals[j], look, lanes((floor, floor, floor, floor, floor, floor, near, 1e-6)), inputs, 0
    )

    _follow_patterns(model, options, work, j)
    least = 0.1 * feature.usual_step + floor
    roughness = first(log2(lanes((feature.recent_step + least) / (feature.usual_step + least))))
    odd = feature.shape_gap / (feature.shape_spread + 0.3 * feature.usual_shape_gap + floor)
    look, level, overdue = work.patterns[j], feature.level - feature.mean, cycles.overdue(feature)
    store(
        look.signal,
        0,
        lanes(
            (
                feature.shift,
                feature.drift,
                level,
                roughness,
                feature.flat_run,
                overdue,
                feature.shape_gap,
                odd,
            )
        ),
    )
    store(look.known, 0, lanes(1))
    faint = floor + 0.02 * work.residuals[j].scale[BASE]
    floors = lanes((faint, faint, faint, 0.05, 1.0, 0.05, faint, 0.05))
    gauges.measure(model.patterns[j], look, floors, inputs, GAUGE_INPUTS)


@kernel
def _follow_patterns(model: Model, options: Options, work: Work, j: int) -> None:
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.patterns[j]
    residual = _clipped(look.signal[BASE], look.bound[BASE])
    untimely = residual - _clipped(residual, TIMING_SLACK * reading.season_slope / reading.spread)
    feature.shift = _saturated(feature.shift, untimely, SHIFT_SPAN, gauge, SHIFT)
    feature.drift = _saturated(feature.drift, untimely, DRIFT_SPAN, gauge, DRIFT)
    if feature.since_gap:
        step = abs(reading.value - feature.last)
        feature.flat_run = 0 if step else min(feature.flat_run + 1, LONGEST_FLAT)
        step = min(step / reading.spread, 4 * feature.usual_step + 0.5 * look.habit[STEP])
        feature.recent_step += (step - feature.recent_step) * (1 / STEP_SPAN) + TINY
    else:
        feature.spell = max(-1, min(feature.spell, 1))
    learning = not options.frozen
    if learning and look.known[CYCLE]:
        error = _clipped(look.signal[CYCLE], look.bound[CYCLE]) * reading.spread
        cycles.learn_course(feature, error * (1 - model.residuals[j].strain[CYCLE]) ** 4)
    cycles.follow(feature, model.residuals[j], look.signal[BASE], learning)
    prototypes = model.shapes[j], model.shape_masses[j], model.shape_spreads[j]
    shapes.follow(feature, residual, prototypes[0], prototypes[1], prototypes[2], work.hidden, learning)


@kernel
def follow(feature: Feature, reading: Reading, look: Look) -> None:
    """Move the running context. While the base is out of bounds too, a local level waits for the return."""
    beyond = look.reach[BASE] > 1
    if not (beyond and look.reach[FAST] > 1):
        pull = _clipped(look.signal[FAST], LOCAL_PULL * look.bound[FAST]) * reading.spread
        feature.fast_level += pull * (1 / FAST_SPAN) + TINY
    if not (beyond and look.reach[SLOW] > 1):
        pull = _clipped(look.signal[SLOW], LOCAL_PULL * look.bound[SLOW]) * reading.spread
        feature.slow_level += pull * (1 / SLOW_SPAN) + TINY
    if look.reach[FAST] > 0.5 and abs(look.signal[SLOW]) < 0.3 * abs(look.signal[FAST]):
        feature.fast_level = feature.slow_level
    if look.reach[SLOW] > 0.5 and abs(look.signal[BASE]) < 0.3 * abs(look.signal[SLOW]):
        feature.fast_level = feature.slow_level = reading.residual
    if feature.since_gap:
        for lag in range(LAGS - 1, 0, -1):
            feature.steps[lag] = feature.steps[lag - 1]
        limit = (STEP_LIMIT * feature.usual_step + look.habit[STEP]) * reading.spread
        feature.steps[0] = _clipped(reading.value - feature.last, limit)
    feature.last, feature.expected, feature.spread = (
        reading.value,
        reading.base + feature.slow_level,
        reading.spread,
    )
    feature.since_gap = min(feature.since_gap + 1, 1000)
    feature.since_change = min(feature.since_change + 1, 1000)
    feature.recent_peak = max(feature.recent_peak * (1 - 1 / 64), abs(look.signal[SLOW]), TINY)


@kernel
def learn(model: Model, options: Options, work: Work, j: int) -> None:
    feature, reading, look = model.features[j], work.readings[j], work.residuals[j]
    residuals, patterns = model.residuals[j], model.patterns[j]
    strain = max(residuals.strain[BASE], patterns.strain[SHIFT], patterns.strain[DRIFT])
    sane = look.reach[VALUE] < gauges.ABSURD
    weight, span = sane * (1 - strain) ** 4, pace.level_span(feature)

    error = weight * _clipped(look.signal[BASE], look.bound[BASE]) * reading.spread
    move = error / min(residuals.count[BASE] + 1, span)
    feature.level += move
    feature.trend += error / (4 * span * span)
    if options.periods and not reading.visits[0]:
        feature.anchor += move + feature.trend
    deviation = _clipped(look.signal[VALUE], look.bound[VALUE])
    rate = (
        sane
        * (1 - residuals.strain[VALUE]) ** 4
        / min(residuals.count[VALUE] + 2, MEAN_SPANS * max(span, 512))
    )
    feature.mean += rate * deviation
    square = min(deviation * deviation, LARGEST_SQUARE * feature.variance + feature.resolution**2)
    feature.variance += rate * (square - feature.variance) + TINY
    feature.zero_share += rate * ((reading.observed == 0) - feature.zero_share) + TINY
    feature.negative |= reading.observed < 0 and look.reach[VALUE] < 1
    feature.usual_support += (reading.support - feature.usual_support) / min(
        residuals.count[STEP] + 1, span
    ) + TINY
    feature.still_share += rate * ((feature.flat_run > 0) - feature.still_share) + TINY
    rate = (1 - patterns.strain[ROUGHNESS]) ** 4 / min(patterns.count[ROUGHNESS] + 1, 1024)
    feature.usual_step += rate * (feature.recent_step - feature.usual_step) + TINY

    former = changes.former_value(feature, reading) if feature.unsettled else reading.value
    seasons.collect(feature, options, work.slots, reading, former)
    if feature.since_gap:
        weight = (1 - residuals.strain[FAST]) ** 4
        spread.learn(feature, model.spreads[j], options, work.slots, reading, look, weight)
        _learn_steps(feature, _clipped(look.signal[STEP], look.habit[STEP]) * reading.spread)


@kernel
def _learn_steps(feature: Feature, error: float) -> None:
    """Normalised least mean squares."""
    newer, older = load(feature.steps, 0), load(feature.steps, WIDTH)
    power = total(newer * newer + older * older) + 4 * (feature.usual_step**2 + error * error) + TINY
    pull = error / power * max(STEP_RATE, min(0.5, 50 / feature.points))
    store(feature.step_weights, 0, load(feature.step_weights, 0) + newer * pull)
    store(feature.step_weights, WIDTH, load(feature.step_weights, WIDTH) + older * pull)


@kernel
def _nearer(residual: float, excuse: float) -> float:
    return residual - excuse if abs(residual - excuse) < abs(residual) else residual


@kernel
def _clipped(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))


@kernel
def _saturated(mean: float, value: float, span: float, gauge: Gauge, lane: int) -> float:
    mean += (value - mean) / span + TINY
    if gauge.strain[lane] < gauges.STRAINED:
        return mean
    habit = gauge.long_habit[lane + WIDTH * (mean < 0)]
    bound = max(gauges.BOUND_SCALES * gauge.scale[lane], gauges.BOUND_HABITS * habit, 0.1 * abs(value))
    return _clipped(mean, SATURATION * bound)
