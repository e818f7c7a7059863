"""A cycle that keeps no clock: its period, how regular it is, and its course.

A cycle starts each time the residual rises through part of its habitual peak. So the period costs
no history to find, follows a cycle that drifts, and shows when a rise is overdue.
"""

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH
from streamer.model.layout import CYCLE_BINS, Feature, Gauge
from streamer.model.signals import BASE

RISE, FALL = 0.4, 0.05  # Of the habitual peak.
SIDE_CHANGE = 1.5  # Cycles are counted by their dips if those are this many times their peaks.
RATE = 1 / 8  # For each cycle.
LONGEST_SPELL = 4.0  # Periods.


@kernel
def place(feature: Feature) -> tuple[int, int, float]:
    """The two bins of the cycle's course that the next point falls between, and how near to the second."""
    period = max(float(int(feature.period + 0.5)), 1.0)
    bins, turns = min(period, CYCLE_BINS), (feature.phase + 1) / period
    position = (turns - int(turns)) * bins + 1e-4
    here = min(int(position), int(bins) - 1)
    return here, here + 1 if here + 1 < bins else 0, position - here


@kernel
def predict(feature: Feature) -> float:
    here, after, blend = place(feature)
    return feature.cycle[here] + blend * (feature.cycle[after] - feature.cycle[here])


@kernel
def learn_course(feature: Feature, error: float) -> None:
    here, after, blend = place(feature)
    change = error * RATE * min(1.0, 2 * CYCLE_BINS / (feature.period + 1))
    feature.cycle[here] += (1 - blend) * change + 1e-20
    feature.cycle[after] += blend * change + 1e-20


@kernel
def follow(feature: Feature, gauge: Gauge, residual: float, learning: bool) -> None:
    """Count the point into the cycle. `phase` is 0 if it starts one."""
    peak, dip = gauge.long_habit[BASE], gauge.long_habit[WIDTH + BASE]
    if peak > dip or dip > SIDE_CHANGE * peak:
        feature.cycle_side = 1 if peak > dip else -1
    height, rise = peak if feature.cycle_side > 0 else dip, residual * feature.cycle_side
    feature.phase = min(feature.phase + 1, 1e7)
    if feature.spell > 0:
        feature.spell = min(feature.spell + 1, 1e7) if rise > FALL * height else -1
    elif rise <= RISE * height:
        feature.spell = max(feature.spell - 1, -1e7)
    else:
        if learning:
            _learn_period(feature)
        feature.spell, feature.phase = 1, 0


@kernel
def overdue(feature: Feature) -> float:
    return max(-LONGEST_SPELL, min(feature.spell / max(feature.period, 2), LONGEST_SPELL))


@kernel
def _learn_period(feature: Feature) -> None:
    error = feature.phase / feature.period - 1 if feature.period else 0.0
    limit = 0.05 + 4 * feature.irregularity
    rate = max(RATE, 0.5 * feature.irregularity**2)
    feature.period = feature.period * (1 + rate * max(-limit, min(error, limit))) or feature.phase
    feature.irregularity += RATE * (min(abs(error), limit, 1) - feature.irregularity) + 1e-20
