"""How far each view has gone before, and how much farther counts as new.

A view is out of bounds when it passes both its record and what Gaussian noise could reach. Records
last for one to two windows. Noise that is white and heavy-tailed sets large records by chance, so it
gets an allowance; in a series whose extremes come in runs, a new record is an event.
"""

import math
from typing import Any

from streamer.model.compile import kernel
from streamer.model.context import LEVEL_SPAN, variances
from streamer.model.lanes import Lanes, lanes, larger, largest, load, smaller, sqrt, store, where
from streamer.model.layout import DRIFT, JUMP, LEVEL, SEASON, VALUE, WARM_UP

Crowding = tuple[float, float]

# By view, in deviations: Gaussian noise passes them about once in a million independent draws, or less
# often. Lower is more sensitive, and noisier. The map is too stiff to bound anything.
GATES = (5.8, 4.8, 1e9, 6.5, 4.7, 4.6, 5.2, 4.4)
GATE_YOUTH = 35.0  # Points at which a gate is doubled, for want of a good estimate of the deviation.
GATE_WIDTH_POWER = 0.09  # More features give more chances of a false alarm.
MARGIN = 0.04  # How far a record must be beaten.
MARGIN_WIDTH_POWER = 1.7  # Among many heavy-tailed features, some record is always falling.
MARGIN_YOUTH = 300.0  # Points at which the margin is doubled: young records fall often.
ALLOWANCES = (3.5, 0.8, 0.0, 3.5, 3.5, 0.8, 0.8, 0.5)  # For the heaviest of white tails, as multiples.
LIGHT_KURTOSIS = 3.3  # The Gaussian's 3, and room for chance.
WHITE_TOLERANCE = 0.002  # How much more a running mean may vary than white noise's would, and pass as white.
WHITE_YOUTH = 0.07  # Added to that, over the square root of the count.
RECORD_RATE = 0.06  # Per point. A record takes hold slowly, or a creeping fault would carry it along.
HELD_GROWTH = 1.5  # How much one episode may stretch the records of a bursty series.
HELD_BASE = 6.0  # Deviations: the least record that is stretched.


@kernel
def crowding_of(features: int) -> Crowding:
    """The factors on the gates and on the margins, for a key with so many features."""
    return features**GATE_WIDTH_POWER, features**MARGIN_WIDTH_POWER


@kernel
def records(feature: Any, deviation: Lanes) -> Lanes:
    """The record on the side of each deviation, from the mean."""
    mean = load(feature.mean, 0)
    return larger(where(deviation > 0, load(feature.high, 0) - mean, mean - load(feature.low, 0)), 0)


@kernel
def bounds(feature: Any, record: Lanes, variance: Lanes, crowding: Crowding) -> Lanes:
    widening, crowd = crowding
    youth = 1 / (load(feature.count, 0) + 1)
    margin = MARGIN * (1 + (crowd - 1) * feature.heaviness)
    beaten = record * (1 + margin * (1 + MARGIN_YOUTH * youth))
    gate = lanes(GATES) * widening * (1 + GATE_YOUTH * youth) * sqrt(variance)
    return larger(beaten, gate) * (1 + load(feature.allowance, 0))


@kernel
def stretch(feature: Any, reading: Any, doubted: Lanes) -> None:
    """Note the reading's views as records of this window. The `doubted` ones count only so far."""
    views, deviation, taken = load(reading.views, 0), load(reading.deviation, 0), load(reading.known, 0)
    if largest(doubted):
        limit = larger(records(feature, deviation), HELD_BASE * sqrt(variances(feature, 0.0, 0.0)))
        limit *= 1 + HELD_GROWTH * feature.heaviness * (1 - feature.whiteness)
        views = where(doubted, load(feature.mean, 0) + larger(smaller(deviation, limit), 0 - limit), views)
    high, low = load(feature.window_high, 0), load(feature.window_low, 0)
    store(feature.window_high, 0, where(taken, larger(views, high), high))
    store(feature.window_low, 0, where(taken, smaller(views, low), low))


@kernel
def settle(feature: Any, at_once: bool) -> None:
    """Let the window's records take hold."""
    rate, high, low = 1.0 if at_once else RECORD_RATE, load(feature.high, 0), load(feature.low, 0)
    store(feature.high, 0, high + rate * larger(load(feature.window_high, 0) - high, 0))
    store(feature.low, 0, low + rate * smaller(load(feature.window_low, 0) - low, 0))


@kernel
def next_window(feature: Any) -> None:
    store(feature.high, 0, load(feature.window_high, 0))
    store(feature.low, 0, load(feature.window_low, 0))
    store(feature.window_high, 0, load(feature.mean, 0))
    store(feature.window_low, 0, load(feature.mean, 0))


@kernel
def review(feature: Any) -> None:
    """Judge afresh how white and how heavy-tailed the feature's noise is."""
    noise, smoothed = (SEASON, DRIFT) if feature.count[SEASON] > WARM_UP else (VALUE, LEVEL)
    excess = feature.variance[smoothed] / (feature.variance[noise] + 1e-20) - 1 / (2 * LEVEL_SPAN - 1)
    tolerance = WHITE_TOLERANCE + WHITE_YOUTH / math.sqrt(feature.count[noise] + 1)
    feature.whiteness = 1 / (1 + (max(excess, 0) / tolerance) ** 2)
    k = feature.kurtosis
    # A running mean is as heavy-tailed as what it averages.
    kurtosis = lanes((k[VALUE], k[VALUE], k[VALUE], k[JUMP], k[SEASON], k[VALUE], k[SEASON], k[JUMP]))
    heaviness = 1 - LIGHT_KURTOSIS / larger(kurtosis, LIGHT_KURTOSIS)
    feature.heaviness = largest(heaviness)
    store(feature.allowance, 0, lanes(ALLOWANCES) * feature.whiteness * heaviness)
