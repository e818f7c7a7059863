"""From a point's views to its score.

Two things raise an alarm, a score of ALARM or more. Novelty: one view of one feature is out of
bounds. Breadth: the features are together very far out, at a place that no cluster knows.
Lesser scores rank the point's rarity, with that of the points just before it.
"""

import math
from typing import Any, NamedTuple

from streamer.model import calibration, context, envelope
from streamer.model.compile import kernel
from streamer.model.envelope import Crowding
from streamer.model.lanes import lanes, largest, load, magnitude, store, total, where
from streamer.model.layout import OPENING, VALUE

ALARM = 4.0
SLOPE = 4.0  # Score gained as the evidence grows e-fold past the alarm.

# By view. Roughness weighs most because it is a logarithm, which never goes far.
RARITY_WEIGHTS = (2.4, 0.1, 4.3, 1.1, 2.4, 1.3, 1.8, 5.2)
TIMELESS = (1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0)  # The views that need no order among the points.
RARITY_CAP = 45.0  # Squared deviations: one wild feature must not outrank many strange ones.
BREADTH_CAP = 260.0  # The same, for alarms.
BREADTH_EACH = 1.0  # An alarm takes this many squared deviations for each feature,
BREADTH_BASE = 250.0  # and this many more.
UNFAMILIAR_EACH = 0.85  # It also takes this squared distance from every cluster for each feature,
UNFAMILIAR_SHARE = 0.005  # and this share of the squared distance from the mean.
ECHO_SPAN = 160.0  # Points.
ECHO_SHARE = 0.7  # Of the ranked rarity that comes from the points before.


class Setting(NamedTuple):
    """Where a point lies, and what holds for all its features."""

    remoteness: float  # Squared distance from the mean.
    gap: float  # Squared distance from the nearest cluster.
    width: int  # Features that take part.
    ordered: bool


@kernel
def weigh(feature: Any, reading: Any, setting: Setting, crowding: Crowding) -> None:
    """Fill the reading's deviations, novelty and rarity from its views."""
    deviation = load(reading.views, 0) - load(feature.mean, 0)
    variance = context.variances(feature, setting.remoteness, reading.season_step)
    record = envelope.records(feature, deviation)
    bound = envelope.bounds(feature, record, variance, crowding)
    judged = load(reading.known, 0) * (load(feature.count, 0) > OPENING - 1)
    if not setting.ordered:
        judged *= lanes(TIMELESS)
    size = magnitude(deviation) * judged
    reach = size / bound
    store(reading.deviation, 0, deviation)
    store(reading.variance, 0, variance)
    store(reading.reach, 0, reach)
    reading.novelty = largest(where(reach > 1, reach, (size - record) / (bound - record)))

    weights = lanes(RARITY_WEIGHTS) * judged
    rarity = total(weights * size * size / variance) / (total(weights) + 1e-9)
    reading.rarity = _capped(rarity, RARITY_CAP)
    reading.alarm_rarity = _capped(rarity / (1 + feature.allowance[VALUE]) ** 2, BREADTH_CAP)


@kernel
def combine(head: Any, readings: Any, setting: Setting, blamed_only: bool) -> tuple[float, float, float]:
    """The score, the point's own rarity, and the rank that calibration counts."""
    novelty = breadth = rarity = 0.0
    for reading in readings:
        if blamed_only and not reading.blame:
            continue
        novelty = max(novelty, reading.novelty)
        breadth += reading.alarm_rarity
        rarity += reading.rarity
    width, youth = setting.width, 1 / (head.learned + 1)
    breadth /= (BREADTH_EACH * width + BREADTH_BASE) * (1 + envelope.GATE_YOUTH * youth)
    familiar = UNFAMILIAR_EACH * width + UNFAMILIAR_SHARE * setting.remoteness * (
        1 + envelope.MARGIN_YOUTH * youth
    )
    evidence = max(novelty, min(breadth, setting.gap / (familiar + 1e-9)))

    rarity /= max(width, 1)
    rank = calibration.rank(rarity + ECHO_SHARE * setting.ordered * (recent_rarity(head, rarity) - rarity))
    if evidence >= 1:
        return ALARM + SLOPE * math.log(evidence), rarity, rank
    near_alarm = ALARM * (2 * evidence - 1)
    return min(max(near_alarm, calibration.surprise(head.ranks, rank)), ALARM - 0.001), rarity, rank


@kernel
def recent_rarity(head: Any, rarity: float) -> float:
    return head.recent_rarity + (rarity - head.recent_rarity) * (1 / ECHO_SPAN) + 1e-25


@kernel
def _capped(value: float, cap: float) -> float:
    return value * cap / (value + cap)
