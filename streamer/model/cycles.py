"""A cycle that keeps no clock: its period, how regular it is, and its course.

A cycle starts each time the residual rises through part of its habitual peak. So the period costs
no history to find, follows a cycle that drifts, and shows when a rise is overdue.
"""

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import clipped
from streamer.model.layout import CYCLE_BINS, Feature
from streamer.model.work import Reading

RISE, FALL = 0.4, 0.05  # Of the habitual peak.
SIDE_CHANGE = 1.5  # Cycles are counted by their dips if those are this many times their peaks.
RATE = 1 / 8  # For each cycle.
# Of a period: how far off a regular cycle's rises usually are at the most, and two periods that are alike.
REGULAR, ALIKE = 0.2, 0.1
LATEST = 6.0  # Periods.


@kernel
def locate(feature: Feature, reading: Reading) -> None:
    """Find the two bins of the cycle's course that the point falls between, and how near to the second."""
    period = max(np.rint(feature.period), 1.0)
    bins, turns = min(period, CYCLE_BINS), (feature.phase + 1) / period
    position = (turns - np.floor(turns)) * bins + 1e-4
    here = min(np.floor(position), bins - 1)
    reading.cycle_bin, reading.next_cycle_bin = int(here), int(here + 1) * (here + 1 < bins)
    reading.cycle_blend = position - here


@kernel
def predict(feature: Feature, reading: Reading) -> float:
    here, after = feature.cycle[reading.cycle_bin], feature.cycle[reading.next_cycle_bin]
    return here + reading.cycle_blend * (after - here)


@kernel
def explains(feature: Feature, reading: Reading) -> float:
    """What a regular cycle, far shorter than a day, makes of the point. Seasons would only blur that."""
    return predict(feature, reading) * (feature.irregularity < REGULAR and 6 * feature.period < reading.span)


@kernel
def learn_course(feature: Feature, reading: Reading, error: float) -> None:
    change = error * (
        max(RATE, min(feature.period / feature.points, 0.5)) * min(1.0, 2 * CYCLE_BINS / (feature.period + 1))
    )
    feature.cycle[reading.cycle_bin] += (1 - reading.cycle_blend) * change + 1e-20
    feature.cycle[reading.next_cycle_bin] += reading.cycle_blend * change + 1e-20


@kernel
def follow(feature: Feature, residual: float, peak: float, dip: float, learning: bool) -> None:
    """Count the point into the cycle, given the habitual peak and dip. `phase` is 0 if it starts one."""
    if peak > dip or dip > SIDE_CHANGE * peak:
        feature.cycle_side = 1 if peak > dip else -1
    height, rise = peak if feature.cycle_side > 0 else dip, residual * feature.cycle_side
    feature.phase = min(feature.phase + 1, 1e7)
    if feature.high:
        feature.high = rise > FALL * height
    elif rise > RISE * height:
        if learning:
            _learn_period(feature)
        feature.high, feature.phase = 1, 0


@kernel
def overdue(feature: Feature) -> float:
    """How many periods late the next rise is: positive if the last has not ended, else negative."""
    late = min(max(feature.phase / max(feature.period, 2) - 1, 0), LATEST) if feature.period else 0.0
    return late if feature.high else -late


@kernel
def _learn_period(feature: Feature) -> None:
    alike = abs(feature.phase - feature.last_period) < ALIKE * feature.phase
    feature.alike_periods, feature.last_period = min(feature.alike_periods + 1, 9) * alike, feature.phase
    if (
        feature.alike_periods >= (2 if feature.phase > 12 else 5)
        and abs(feature.phase - feature.period) > 2 * ALIKE * feature.phase
    ):
        feature.period, feature.irregularity = feature.phase, REGULAR  # Several in a row: a new period.
    error = feature.phase / feature.period - 1 if feature.period else 0.0
    limit = 0.05 + 4 * feature.irregularity
    rate = max(RATE, 0.5 * feature.irregularity**2)
    feature.period = feature.period * (1 + rate * clipped(error, limit)) or feature.phase
    feature.irregularity += RATE * (min(abs(error), limit, 1) - feature.irregularity) + 1e-20
