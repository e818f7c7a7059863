"""How wide the noise is now: by the time in each period, and as a power of the expected level.

The logarithm of the spread is a sum of those parts, each learned by gradient descent.
"""

from streamer.model import scaler
from streamer.model.compile import kernel
from streamer.model.gauges import TINY
from streamer.model.lanes import WIDTH, clipped, exp2, first, lanes, log2
from streamer.model.layout import SPREAD_BINS, Feature, Floats, Gauge, Records
from streamer.model.plan import Options
from streamer.model.signals import BASE, FAST
from streamer.model.work import Look, Reading, Slot

WIDEST = 6.0  # Doublings, either way.
LEAST_LEVEL = 0.03  # Of the mean: nearer to 0 than this, or than its own scale, the noise shrinks no more.
REMEMBERED_VISITS, LEAST_MEMORY = 10.0, 100.0  # A grown bin's memory, in visits and in points.
BASE_SHARE = 0.5  # Of the base's errors, beside the noise: a quiet time is still not foreseen exactly.
FADING = 0.05  # Of the learning rate: the pull towards no difference between times.


@kernel
def predict(
    feature: Feature, gauge: Gauge, spreads: Floats, slots: Records[Slot], periods: int, reading: Reading
) -> None:
    """Set the reading's `spread` and `widest`."""
    mean = feature.mean - reading.zero
    reading.level_ratio = 0
    if mean > 0 and not feature.negative:
        least = max(LEAST_LEVEL * mean, gauge.scale[BASE])
        ratio = (max(reading.base + feature.slow_level - reading.zero, 0) + least) / (mean + least)
        reading.level_ratio = min(first(log2(lanes(ratio))), WIDEST)
    doublings = feature.spread_power * reading.level_ratio
    for period in range(periods - 1):
        if slots[period].used:
            doublings += spreads[slots[period].spread]
    usual = feature.plain_spread = first(exp2(lanes(clipped(doublings, WIDEST))))

    # A peak that this time usually brings is narrowed to a habit. Smaller residuals are left as they
    # are: narrowing those too would shrink the habit, and so widen the spread without end.
    habit = max(4 * gauge.scale[BASE], gauge.long_habit[BASE], gauge.long_habit[WIDTH + BASE])
    per_habit, error = 1 / (habit + scaler.FLOOR * feature.resolution), reading.value - reading.base
    size = max(abs(error), abs(error - feature.fast_level), abs(reading.value - feature.last))
    reading.widest = max(usual, min(reading.usual_peak * per_habit, 1e6))
    reading.spread = max(usual, min(size * per_habit, reading.widest))


@kernel
def learn(
    feature: Feature,
    spreads: Floats,
    options: Options,
    slots: Records[Slot],
    reading: Reading,
    look: Look,
    weight: float,
) -> None:
    lane, ratio = FAST if look.scale[FAST] < look.scale[BASE] else BASE, reading.level_ratio
    miss = _miss(look, lane) + BASE_SHARE * _miss(look, BASE)
    feature.usual_miss += weight * (miss - feature.usual_miss) / min(feature.points, 1000) + TINY
    slope = 0.5 * weight * (miss / max(feature.usual_miss, 0.1) - 1)
    power = feature.spread_power + slope * ratio / ((1 + ratio * ratio) * min(feature.points + 30, 300))
    feature.spread_power = max(0.0, min(power, 1.0))
    for period in range(options.periods - 1):
        slot = slots[period]
        if slot.used:
            visits = feature.points * slot.visits_per_point
            seen = 2 + max(0.5 * feature.points * (1 / SPREAD_BINS), 0.25 * visits)
            memory = max(min(3 + visits, REMEMBERED_VISITS) * slot.visit, min(seen, LEAST_MEMORY))
            spreads[slot.spread] += min((slope - FADING * spreads[slot.spread]) / memory, 1) + TINY


@kernel
def _miss(look: Look, lane: int) -> float:
    """Squared, so that a time with rare wild values is a wide one."""
    return (min(abs(look.signal[lane]), look.bound[lane]) / look.scale[lane]) ** 2
