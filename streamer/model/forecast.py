"""A feature's forecasts, and their residuals. signals.py names each."""

import math

from streamer.model import bursts, changes, cycles, gauges, pace, scaler, seasons, spread
from streamer.model.compile import kernel
from streamer.model.gauges import TINY
from streamer.model.lanes import WIDTH, clipped, lanes, larger, load, pushed, store, total
from streamer.model.layout import Feature, Gauge, Model
from streamer.model.plan import Options
from streamer.model.signals import BASE, DRIFT, FAST, RATIO, ROUGHNESS, SHIFT, SLOW, STEP, VALUE
from streamer.model.work import Look, Reading, Work

FAST_SPAN, SLOW_SPAN = 6.0, 48.0  # Of the local levels, in points.
MEAN_SPANS, LINE_SPANS = 8, 32  # Level spans in those of the long mean and the line.
LOCAL_PULL = 0.6  # Of its bound: the most that one residual pulls a local level.
WIDEST_PULL = 1.5  # Spreads. A noisier time says less about the level.
STEP_RATE = 0.02
STEP_LIMIT = 10.0  # Usual steps.
LARGEST_SQUARE = 10.0  # Variances: the most that one value adds to the variance.
WEAKNESS = 0.7  # A mean's noise goes as the root of its support; a rare share's or a percentile's, faster.
RATIO_FLOOR = 0.02  # Of the mean, added to both sides of a ratio.


@kernel
def predict(model: Model, options: Options, work: Work, j: int) -> None:
    """Normalise the reading, and set its base, residual and spread."""
    feature, reading, gauge = model.features[j], work.readings[j], model.residuals[j]
    scaler.normalise(feature, reading)
    cycles.locate(feature, reading)
    reading.span = pace.level_span(feature)
    feature.level += feature.trend * clipped(reading.ticks, reading.span)
    reading.base = feature.level
    newly_sure = seasons.predict(feature, work.slots, options.periods, reading)
    if feature.unsettled:
        changes.go_back_if_over(model, j, reading)
    _allow_for_support(feature, reading)
    error = reading.value - reading.base
    reading.residual = _nearer(error, reading.doubt)
    if abs(reading.ticks) > pace.GAP:
        feature.since_gap = 0
    if not feature.since_gap and reading.ticks > 0:
        feature.fast_level = feature.slow_level = reading.residual * (
            abs(reading.residual) < gauges.BOUND_SCALES * gauge.scale[BASE] * feature.spread
        )
    elif newly_sure:  # A local level may have stood in for the season.
        feature.fast_level = error - _nearer(error - feature.fast_level, -newly_sure)
        feature.slow_level = error - _nearer(error - feature.slow_level, -newly_sure)
    for run in model.runs[j]:
        if run.punctual:
            reading.usual_peak = max(reading.usual_peak, bursts.foreseen(run, feature.points))
    spread.predict(feature, gauge, model.spreads[j], work.slots, options.periods, reading)


@kernel
def _allow_for_support(feature: Feature, reading: Reading) -> None:
    """Pull in a value that rests on fewer events than usual, and set the floor of its scales."""
    reading.weakness, reading.floor = 1, scaler.FLOOR * feature.resolution
    if 0 < reading.support < feature.usual_support:
        foreseen = reading.base + feature.slow_level
        reading.weakness = (feature.usual_support / reading.support) ** WEAKNESS
        reading.value = foreseen + (reading.value - foreseen) / reading.weakness
    if reading.support and 0 <= reading.observed <= 1 and feature.unit:  # A share moves by whole events.
        event = 1 / (reading.support * reading.weakness * feature.unit)
        reading.floor = max(reading.floor, min(event, scaler.LIMIT))


@kernel
def measure(model: Model, options: Options, work: Work, j: int, centre: float, row: int) -> None:
    """Fill the look at the feature's residuals, and its part of the network's inputs."""
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.residuals[j]
    value, error, narrow = reading.value, reading.value - reading.base, 1 / reading.spread
    slow = _nearer(error - feature.slow_level, reading.doubt)
    foreseen = total(
        load(feature.steps, 0) * load(feature.step_weights, 0)
        + load(feature.steps, WIDTH) * load(feature.step_weights, WIDTH)
    )
    least = RATIO_FLOOR * abs(feature.mean - reading.zero) + feature.resolution
    ratio = slow / math.sqrt((abs(value - reading.zero) + least) * (abs(value - slow - reading.zero) + least))
    signals = (
        value - feature.mean,
        reading.residual,
        slow,
        _nearer(error - feature.fast_level, reading.doubt),
        _nearer(error - cycles.predict(feature, reading), reading.doubt),
        value - feature.last - foreseen,
        value - centre,
        ratio,
    )
    follows, seeded, floor = feature.since_gap > 0, model.head.learned > 2 * options.clusters, reading.floor
    known = True, True, follows, follows, follows, follows, seeded, not feature.negative
    narrowing = lanes((1.0, narrow, narrow, narrow, narrow, narrow, 1.0, 1.0))
    store(look.signal, 0, lanes(signals) * narrowing)
    store(look.known, 0, lanes(known))
    if feature.negative:
        look.signal[RATIO] = 0
    # After a gap, and on coming back from far out, there is only the base to go by.
    scale = gauge.scale
    was_out = gauge.strain[BASE] > gauges.STRAINED or abs(value - feature.last) * narrow > 12 * scale[BASE]
    if not follows or (was_out and abs(look.signal[BASE]) < 4.5 * scale[BASE]):
        for lane in range(SLOW, STEP + 1):
            look.signal[lane] = look.signal[BASE] * (scale[lane] + floor) / (scale[BASE] + floor)
    near = floor + 0.02 * scale[VALUE]  # However tight the clusters are.
    floors = lanes(
        (floor, floor, floor, floor, floor, floor, near, 1e-6 + floor / (abs(value - reading.zero) + least))
    )
    # A value that moves by whole steps can come no nearer to a forecast than half of one.
    half_step = lanes((0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.0)) * narrowing * feature.resolution
    floors *= larger(narrowing, 1)
    gauges.measure(gauge, look, floors, half_step, work.feature_inputs[row, j], 0, True)


@kernel
def follow(feature: Feature, reading: Reading, look: Look) -> None:
    """Move the running context. While the base is out of bounds too, a local level waits for the return."""
    beyond = look.reach[BASE] > 1
    if not (beyond and look.reach[FAST] > 1):
        pull = clipped(look.signal[FAST], LOCAL_PULL * look.bound[FAST])
        feature.fast_level += pull * min(reading.spread, 2 * WIDEST_PULL) * (1 / FAST_SPAN) + TINY
    if not (beyond and look.reach[SLOW] > 1):
        pull = clipped(look.signal[SLOW], LOCAL_PULL * look.bound[SLOW])
        feature.slow_level += pull * min(reading.spread, WIDEST_PULL) * (1 / SLOW_SPAN) + TINY
    if look.reach[FAST] > 0.5 and abs(look.signal[SLOW]) < 0.3 * abs(look.signal[FAST]):
        feature.fast_level = feature.slow_level
    if look.reach[SLOW] > 0.5 and abs(look.signal[BASE]) < 0.3 * abs(look.signal[SLOW]):
        feature.fast_level = feature.slow_level = reading.residual
    if feature.since_gap:
        limit = (STEP_LIMIT * feature.usual_step + look.habit[STEP]) * reading.spread
        store(feature.steps, WIDTH, pushed(load(feature.steps, WIDTH), feature.steps[WIDTH - 1]))
        store(feature.steps, 0, pushed(load(feature.steps, 0), clipped(reading.value - feature.last, limit)))
    feature.last, feature.spread, feature.lapse = reading.value, reading.widest, 0
    feature.expected = reading.base + feature.slow_level
    feature.since_gap = min(feature.since_gap + 1, 1000)
    feature.since_change = min(feature.since_change + 1, 1000)
    feature.recent_peak = max(feature.recent_peak * (1 - 1 / 64), abs(look.signal[SLOW]), TINY)


@kernel
def learn(model: Model, options: Options, work: Work, j: int) -> None:
    feature, reading, look = model.features[j], work.readings[j], work.residuals[j]
    residuals, patterns = model.residuals[j], model.patterns[j]
    if look.reach[VALUE] < gauges.ABSURD:
        strain = max(residuals.strain[BASE], patterns.strain[SHIFT], patterns.strain[DRIFT])
        _learn_level(feature, reading, look, residuals, (1 - strain) ** 4, options.periods > 0)
        _learn_moments(feature, reading, look, residuals)
    rate = 1 / min(residuals.count[STEP] + 1, reading.span)
    feature.usual_support += rate * (reading.support - feature.usual_support) + TINY
    rate = (1 - patterns.strain[ROUGHNESS]) ** 4 / min(patterns.count[ROUGHNESS] + 1, 1024)
    feature.usual_step += rate * (feature.recent_step - feature.usual_step) + TINY

    former = changes.former_value(feature, reading) if feature.unsettled else reading.value
    seasons.collect(feature, options, work.slots, reading, former, cycles.explains(feature, reading))
    if feature.since_gap:
        weight = (1 - residuals.strain[FAST]) ** 4
        spread.learn(feature, model.spreads[j], options, work.slots, reading, look, weight)
        _learn_steps(feature, clipped(look.signal[STEP], look.habit[STEP]) * reading.spread)


@kernel
def _learn_level(
    feature: Feature, reading: Reading, look: Look, gauge: Gauge, weight: float, seasonal: bool
) -> None:
    span = reading.span
    error = weight * clipped(look.signal[BASE], look.bound[BASE]) * min(reading.spread, WIDEST_PULL)
    move = error / min(gauge.count[BASE] + 1, span)
    feature.level += move
    feature.trend += error * (seasons.TREND_GAIN / (span * span))
    if seasonal and not feature.visits[0]:
        feature.anchor += move + feature.trend
    if feature.points > 2 * span:  # Until then, the level is still finding its way.
        rate, lead = 1 / min(feature.points, LINE_SPANS * max(span, 512)), feature.level - feature.line
        feature.line_slope += 6 * rate * rate * lead + TINY  # The gains of a least-squares fit.
        # What settles after a sudden change is no leak.
        feature.line += lead if feature.unsettled else 4 * rate * lead + feature.line_slope
    else:
        feature.line, feature.line_slope = feature.level, 0


@kernel
def _learn_moments(feature: Feature, reading: Reading, look: Look, gauge: Gauge) -> None:
    deviation = clipped(look.signal[VALUE], look.bound[VALUE])
    rate = (1 - gauge.strain[VALUE]) ** 4 / min(gauge.count[VALUE] + 2, MEAN_SPANS * max(reading.span, 512))
    feature.mean += rate * deviation
    square = min(deviation * deviation, LARGEST_SQUARE * feature.variance + feature.resolution**2)
    feature.variance += rate * (square - feature.variance) + TINY
    feature.zero_share += rate * ((reading.observed == 0) - feature.zero_share) + TINY
    feature.still_share += rate * ((feature.flat_run > 0) - feature.still_share) + TINY
    feature.negative |= reading.observed < 0 and look.reach[VALUE] < 1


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
