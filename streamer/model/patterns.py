"""A feature's signals that take more than one point to show. signals.py names each."""

import math

from streamer.model import bursts, cycles, gauges, shapes
from streamer.model.compile import kernel
from streamer.model.gauges import TINY
from streamer.model.lanes import WIDTH, clipped, first, lanes, log2, store
from streamer.model.layout import Gauge, Model
from streamer.model.signals import BASE, CYCLE, DRIFT, SHIFT, STEP, VALUE
from streamer.model.work import GAUGE_INPUTS, Work

SHIFT_SPAN, DRIFT_SPAN, STEP_SPAN = 6.0, 32.0, 16.0  # Of running means, in points.
SATURATION = 2.0  # Bounds. A running mean goes no farther, so it is back soon after a fault.
TIMING_SLACK = 1.5  # Seasonal bins. A day that runs this early or late, as when clocks change, is no shift.
FIRST_CYCLES = 64  # Points before a period means anything.
LONGEST_FLAT = 100.0


@kernel
def measure(model: Model, work: Work, j: int, row: int, learning: bool) -> None:
    """Fill the look at the feature's patterns, and its part of the network's inputs."""
    _follow_residuals(model, work, j)
    _follow_rhythm(model, work, j, learning)
    feature, look, floor = model.features[j], work.patterns[j], work.readings[j].floor
    least, grown = 0.1 * feature.usual_step + floor, feature.line_slope != 0
    signals = (
        feature.shift,
        feature.drift,
        (feature.level - feature.line) * grown,
        first(log2(lanes((feature.recent_step + least) / (feature.usual_step + least)))),
        feature.flat_run * min(feature.plain_spread, 2),  # It says little at a time that is always still.
        -feature.lapse or cycles.overdue(feature),
        feature.shape_gap,
        feature.shape_gap / (feature.shape_spread + 0.3 * feature.usual_shape_gap + floor),
    )
    shaped = feature.usual_shape_gap > 0 or feature.flat_run > shapes.FILLING
    store(look.signal, 0, lanes(signals))
    store(
        look.known, 0, lanes((True, True, grown, True, True, feature.points > FIRST_CYCLES, shaped, shaped))
    )
    noise = work.residuals[j].scale[BASE]
    faint = floor + 0.02 * noise
    level = floor + noise / math.sqrt(work.readings[j].span)
    roughness = 0.05 + 2 * feature.still_share**2  # A series that mostly stands still has none to speak of.
    floors = lanes((faint, faint, level, roughness, 1.0, 0.05, faint, 0.2))
    gauges.measure(
        model.patterns[j], look, floors, lanes(0), work.feature_inputs[row, j], GAUGE_INPUTS, False
    )


@kernel
def _follow_residuals(model: Model, work: Work, j: int) -> None:
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.patterns[j]
    timely = clipped(look.signal[BASE], TIMING_SLACK * reading.season_slope / reading.spread)
    untimely = clipped(look.signal[BASE] - timely, look.bound[BASE])
    feature.shift = _saturated(feature.shift, untimely, SHIFT_SPAN, gauge, SHIFT)
    feature.drift = _saturated(feature.drift, untimely, DRIFT_SPAN, gauge, DRIFT)
    if feature.since_gap:
        step = abs(reading.value - feature.last)
        feature.flat_run = 0 if step else min(feature.flat_run + 1, LONGEST_FLAT)
        step = min(step / reading.spread, 4 * feature.usual_step + 0.5 * look.habit[STEP])
        feature.recent_step += (step - feature.recent_step) * (1 / STEP_SPAN) + TINY


@kernel
def _follow_rhythm(model: Model, work: Work, j: int, learning: bool) -> None:
    feature, reading, look, gauge = model.features[j], work.readings[j], work.residuals[j], model.residuals[j]
    if not feature.since_gap:
        feature.phase = 0
    elif learning:
        error = clipped(look.signal[CYCLE], look.bound[CYCLE]) * reading.spread
        cycles.learn_course(feature, reading, error * (1 - gauge.strain[CYCLE]) ** 4)
    lane = VALUE if feature.visits[0] == 1 else BASE  # An unsure day would only blur a cycle.
    error = look.signal[VALUE] if lane == VALUE else (reading.value - reading.base) / reading.spread
    peak, dip = gauge.long_habit[lane], gauge.long_habit[WIDTH + lane]
    rises, falls = bursts.scheduled(model.runs[j][0]), bursts.scheduled(model.runs[j][1])
    if max(rises, falls) > bursts.LEAST * gauge.scale[BASE]:  # The gauge sees those only narrowed.
        error, peak, dip = reading.value - reading.base, rises, falls
    cycles.follow(feature, error, peak, dip, learning)
    value = clipped(reading.value - feature.level, look.bound[VALUE])
    prototypes = model.shapes[j], model.shape_masses[j], model.shape_spreads[j]
    shapes.follow(feature, value, prototypes[0], prototypes[1], prototypes[2], work.hidden, learning)


@kernel
def _saturated(mean: float, value: float, span: float, gauge: Gauge, lane: int) -> float:
    mean += (value - mean) * (1 / span) + TINY
    if gauge.strain[lane] < gauges.STRAINED:
        return mean
    habit = gauge.long_habit[lane + WIDTH * (mean < 0)]
    bound = max(gauges.BOUND_SCALES * gauge.scale[lane], gauges.BOUND_HABITS * habit, 0.1 * abs(value))
    return clipped(mean, SATURATION * bound)
