"""How wide the noise is now: by the time in each period, and as a power of the expected level.

The logarithm of the spread is a sum of those parts, each learned by gradient descent.
"""

from streamer.model import pace
from streamer.model.compile import kernel
from streamer.model.lanes import exp2, first, lanes, log2
from streamer.model.layout import SPREAD_BINS, Feature, Floats, Records
from streamer.model.plan import Options
from streamer.model.signals import FAST
from streamer.model.work import Look, Reading, Slot

WIDEST = 6.0  # Doublings, either way.
LEAST_LEVEL = 0.03  # Of the mean: nearer to 0 than this, the noise shrinks no more.
LARGEST_MISS = 5.0  # Scales.
REMEMBERED_VISITS, LEAST_MEMORY = 3.0, 24.0  # A bin's memory, in visits and in points.
FADING = 0.05  # Of the learning rate: the pull towards no difference between times.


@kernel
def predict(feature: Feature, spreads: Floats, slots: Records[Slot], periods: int, reading: Reading) -> float:
    mean = feature.mean - reading.zero
    reading.level_ratio = 0
    if mean > 0 and not feature.negative:
        ratio = max(reading.base + feature.slow_level - reading.zero, 0) / mean
        reading.level_ratio = min(first(log2(lanes((ratio + LEAST_LEVEL) / (1 + LEAST_LEVEL)))), WIDEST)
    doublings = feature.spread_power * reading.level_ratio
    for period in range(periods - 1):
        if slots[period].here >= 0:
            doublings += spreads[slots[period].spread]
    return first(exp2(lanes(max(-WIDEST, min(doublings, WIDEST)))))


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
    miss = min(abs(look.signal[FAST]) / look.scale[FAST], LARGEST_MISS)
    slope = weight * (miss - feature.usual_miss)
    feature.usual_miss += slope / min(feature.points, 1000) + 1e-20
    ratio = reading.level_ratio
    power = feature.spread_power + slope * ratio / ((1 + ratio * ratio) * min(feature.points + 30, 300))
    feature.spread_power = max(0.0, min(power, 1.0))
    for period in range(options.periods - 1):
        if slots[period].here >= 0:
            visit = pace.points_in(feature, options.period[period] / SPREAD_BINS)
            seen = 4 + 0.5 * max(feature.points / SPREAD_BINS, feature.points / (visit * SPREAD_BINS + 1))
            at, memory = slots[period].spread, max(REMEMBERED_VISITS * visit, min(seen, LEAST_MEMORY))
            spreads[at] += (slope - FADING * spreads[at]) / memory + 1e-20
