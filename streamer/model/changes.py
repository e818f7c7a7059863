"""When trouble becomes normal.

A change that lasts is accepted by moving the feature's origin, or by stretching its origin and unit,
whichever fits better. That carries its seasons and prototypes to the new level. For a while the old
origin is kept, so that the end of a long outage is a return and not one more change.
"""

from streamer.model import gauges, pace, scaler, seasons
from streamer.model.compile import kernel
from streamer.model.lanes import clipped, lanes, larger
from streamer.model.layout import Clock, Feature, Model
from streamer.model.signals import BASE, DRIFT, FAST, LEVEL, ROUGHNESS, SHIFT
from streamer.model.work import Reading, Work

YOUNG = 100.0  # Points. A model that has learned n gives in after n * n / YOUNG, if that is sooner.
LEAST_HOLD = 10.0
PATIENCE = 8  # Spans for which a change that is still growing is not accepted.
PLAIN_LEAK = 4.0  # Bounds. A leak is slow to show, so it is not accepted short of this.
LARGEST_GAIN = 1e3
LEAST_BASE = 0.2  # Of the mean. A ratio to a smaller forecast says nothing of the other times.
RETURN_NOISES = 8.0  # A value so far from the new level, and near the old, has gone back.
RESCALING = 1e5  # If the noise and the unit are this many times apart, nothing learned still holds.
STILL = 0.75  # Of its points: a feature that repeated so many was stuck.
RETURN_TIME = 2 * pace.DAY


@kernel
def span_of(clock: Clock, held: int, setting: int) -> float:
    """Points that a change lasts before it is normal."""
    return min(setting or pace.adapt_span(clock), max(float(clock.points - held) ** 2 / YOUNG, LEAST_HOLD))


@kernel
def watch(model: Model, work: Work, j: int, setting: int) -> None:
    """Follow the feature's episode of strain, and accept it if it has lasted."""
    feature, reading, look = model.features[j], work.readings[j], work.residuals[j]
    held = max(model.residuals[j].held, model.patterns[j].held)
    feature.unsettled = max(feature.unsettled - 1, 0)
    feature.lent *= feature.unsettled > 0
    commanded, feature.accepting = feature.accepting, 0
    if not feature.unsettled and (not held or max(look.reach[BASE], work.patterns[j].reach[SHIFT]) < 0.5):
        feature.departed = feature.time
    if not held:
        return
    span = span_of(feature, held, setting)
    rate, base = max(1 / held, min(6 / span, 1)), reading.base - reading.zero
    if look.reach[BASE] > 1 and model.residuals[j].strain[BASE] < 2 * gauges.STRAIN_RATE:
        rate = 1  # What came before is no part of this change.
        if model.residuals[j].strain[BASE] < 1.1 * gauges.STRAIN_RATE:
            model.residuals[j].held = 1  # Nor is the time that other signals were strained.
    feature.held_offset += rate * (reading.residual - feature.held_offset)
    feature.held_base += rate * (base - feature.held_base)
    feature.held_growth += rate * (reading.residual - feature.held_offset - feature.held_growth)
    stretched = feature.held_offset * base / feature.held_base if feature.held_base > 0 else 0.0
    feature.shift_error += rate * (abs(reading.residual - feature.held_offset) - feature.shift_error)
    feature.gain_error += rate * (min(abs(reading.residual - stretched), 1e15) - feature.gain_error)
    if commanded and abs(reading.residual - feature.held_offset) > look.bound[BASE] * reading.spread:
        feature.held_offset, feature.held_base = reading.residual, base
    if (model.residuals[j].held or held) < span and not commanded:  # A newer change waits its own turn.
        return
    growth = feature.held_growth if feature.held_offset > 0 else -feature.held_growth
    growing = growth > max(0.7 * min(feature.shift_error, 2 * feature.gain_error), 0.5 * look.scale[FAST])
    leak = work.patterns[j]
    growing |= 1 < leak.reach[LEVEL] < PLAIN_LEAK and feature.trend * leak.signal[LEVEL] > 0
    # A stuck value teaches nothing: it is no reason to start again, and nothing to keep.
    stuck = feature.still_share > STILL and not (commanded or feature.restarted)
    untaught = feature.points - held < min(YOUNG, 2 * span) or stuck
    lively = model.residuals[j].strain[BASE] > 0.5 and 2 * feature.flat_run < min(held, 32)
    noise = min(feature.shift_error, feature.gain_error)
    rescaled = noise > RESCALING or (feature.recent_step < 1 / RESCALING and not feature.flat_run)
    if (untaught and lively) or rescaled or abs(reading.value) >= scaler.LIMIT:
        restart(model, work, j)
        feature.restarted = stuck
    elif commanded or not growing or held >= PATIENCE * span:
        accept(model, j, look.bound[BASE] * reading.spread, span)


@kernel
def accept(model: Model, j: int, bound: float, span: float) -> None:
    feature, residuals, patterns = model.features[j], model.residuals[j], model.patterns[j]
    if max(residuals.strain[BASE], patterns.strain[SHIFT], patterns.strain[DRIFT]) > gauges.STRAINED:
        if not feature.unsettled:
            feature.former_origin, feature.former_unit = feature.origin, feature.unit
            feature.former_bound, feature.lent = bound, 0
        feature.unsettled = int(max(pace.points_in(feature, RETURN_TIME), span))
        feature.settled_noise = feature.unit * min(feature.shift_error, feature.gain_error)
        # On the first day, the change may be part of the day's course. So its bins keep what they saw.
        if first_day := not feature.visits[0] and feature.bin_count[0] > 0:
            seasons.move_anchor(feature, feature.held_offset)
            feature.lent += feature.held_offset
        idle = feature.held_base <= LEAST_BASE * max(feature.mean + feature.origin / feature.unit, 0)
        if first_day or idle or feature.negative or feature.gain_error > 0.8 * feature.shift_error:
            _move(feature, feature.origin + feature.unit * feature.held_offset, feature.unit)
        else:
            gain = max(1 / LARGEST_GAIN, min(1 + feature.held_offset / feature.held_base, LARGEST_GAIN))
            _move(feature, feature.origin * gain, feature.unit * gain)
    if patterns.strain[LEVEL] > gauges.STRAINED:
        feature.line, feature.line_slope = feature.level, feature.trend
    # If the noise has changed, all signals feel it.
    everything = max(residuals.strain[FAST], patterns.strain[ROUGHNESS]) > gauges.STRAINED
    gauges.relearn(residuals, larger(gauges.strained(residuals), everything))
    gauges.relearn(patterns, larger(gauges.strained(patterns), everything))
    _note(model, j)


@kernel
def restart(model: Model, work: Work, j: int) -> None:
    """Forget all about one feature."""
    model.features[j] = work.new_feature[0]
    model.residuals[j] = model.patterns[j] = work.new_gauge[0]
    for run in model.runs[j]:
        run.began = run.last = 0
        run.peak = run.size = run.count = run.punctual = 0
    seasons.forget(model.bins[j])
    for values in (
        model.centres[j],
        model.batch_sums[j],
        model.map[j],
        model.spreads[j],
        model.shape_masses[j],
    ):
        for i in range(len(values)):
            values[i] = 0
    work.weights[j] = 0
    _note(model, j)


@kernel
def _note(model: Model, j: int) -> None:
    model.features[j].since_change = 0
    model.blames[j].accepted, model.head.changed_point = model.blames[j].blamed, model.head.points


@kernel
def former_value(feature: Feature, reading: Reading) -> float:
    return clipped((reading.observed - feature.former_origin) / feature.former_unit, scaler.LIMIT)


@kernel
def go_back_if_over(model: Model, j: int, reading: Reading) -> None:
    feature, gauge = model.features[j], model.residuals[j]
    then, now = abs(former_value(feature, reading) - reading.base), abs(reading.value - reading.base)
    far = max(RETURN_NOISES * feature.settled_noise, 3 * then * feature.former_unit) / feature.unit
    if then < 0.5 * feature.former_bound and now > far:
        seasons.move_anchor(feature, -feature.lent)
        reading.doubt += feature.lent * (reading.doubt != 0)
        reading.season_error[0] -= feature.lent * (feature.visits[0] > 0)
        _move(feature, feature.former_origin, feature.former_unit)
        feature.unsettled = feature.since_gap = feature.since_change = 0
        gauges.relearn(gauge, lanes(1))
        gauges.relearn(model.patterns[j], lanes(1))
        model.blames[j].accepted = 0
        scaler.normalise(feature, reading)


@kernel
def _move(feature: Feature, origin: float, unit: float) -> None:
    if 1e-290 < unit < 1e290 and abs(origin) < 1e300:
        last = (scaler.in_user_units(feature, feature.last) - origin) / unit
        feature.origin, feature.unit, feature.last = origin, unit, clipped(last, scaler.LIMIT)
    feature.fast_level = feature.slow_level = feature.shift = feature.drift = feature.recent_peak = 0
