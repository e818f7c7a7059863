"""What was expected and why a point is anomalous, and whether the user's rules let it count."""

import math

from streamer.batch import KINDS, MAX_REASONS, Verdicts
from streamer.model import gauges
from streamer.model.compile import kernel
from streamer.model.evidence import score
from streamer.model.lanes import WIDTH
from streamer.model.layout import Model, Records
from streamer.model.plan import Plan, Rule
from streamer.model.scaler import in_user_units
from streamer.model.signals import BASE, CLUSTER, DRIFT, FLAT, LATENESS, LEVEL, ROUGHNESS, SLOW, STEP, VALUE
from streamer.model.work import Reading, Work

MINOR = 0.1  # A feature with less than this share of the worst one's blame is not listed.
BAND_HABITS = 2.0  # How far a band reaches on a side that has a long tail.
PLAINER = (
    0.7  # A forecast that follows the stream more closely is preferred if its scale is this much smaller.
)

RANGE, COMBINATION, JUMP, SEASON, SHIFT, NOISY, STILL, SHAPE, OVERDUE, LIMIT = range(len(KINDS))


@kernel
def band(model: Model, work: Work, j: int) -> tuple[float, float, float]:
    """The expected value and the normal range, by the best forecast that is not following a fault."""
    feature, gauge, reading, look = model.features[j], model.residuals[j], work.readings[j], work.residuals[j]
    best = BASE
    if gauge.strain[BASE] < gauges.STRAINED:
        for lane in range(SLOW, STEP + 1):
            if look.known[lane] and look.scale[lane] < PLAINER * look.scale[best]:
                best = lane
    expected = reading.value - look.signal[best] * reading.spread
    if abs(expected - feature.last) < 1e-6 * abs(reading.value - expected):  # Signals are only float32.
        expected = feature.last
    least, widening = gauges.BOUND_SCALES * look.scale[best], reading.widest * reading.weakness
    rise = max(least, BAND_HABITS * gauge.habit[best]) * widening
    fall = max(least, BAND_HABITS * gauge.habit[WIDTH + best]) * widening
    floor = -math.inf if feature.negative else 0.0
    return (
        max(in_user_units(feature, expected), floor),
        max(in_user_units(feature, expected - fall), floor),
        max(in_user_units(feature, expected + rise), floor),
    )


@kernel
def _complaint(model: Model, work: Work, j: int) -> tuple[int, float, float, float]:
    """The kind of trouble, the expected value, the signed change, and how many bounds out it is."""
    feature, reading, look, patterns = (
        model.features[j],
        work.readings[j],
        work.residuals[j],
        work.patterns[j],
    )
    lane = pattern = 0
    for other in range(WIDTH):
        lane = other if look.reach[other] > look.reach[lane] else lane
        pattern = other if patterns.reach[other] > patterns.reach[pattern] else pattern
    expected, reach = band(model, work, j)[0], look.reach[lane]
    change = reading.observed - expected
    if reach < min(patterns.reach[pattern], 1):
        reach, signal = patterns.reach[pattern], patterns.signal[pattern]
        if pattern <= LEVEL:
            expected = in_user_units(feature, reading.value - reading.residual)
            return SHIFT, expected, feature.unit * patterns.signal[min(pattern, DRIFT)], reach
        if ROUGHNESS <= pattern <= FLAT:
            change = feature.unit * (feature.recent_step - feature.usual_step)
            return NOISY if pattern == ROUGHNESS and signal > 0 else STILL, expected, change, reach
        if pattern == LATENESS:
            return OVERDUE, expected, feature.unit * reading.residual, reach
        return SHAPE, expected, change, reach
    plainest = max(look.reach[VALUE], look.reach[BASE], look.reach[SLOW])
    if lane == CLUSTER and plainest < 1:
        change = feature.unit * look.signal[CLUSTER]
        return COMBINATION, reading.observed - change, change, reach
    kind = RANGE if look.reach[VALUE] >= min(reach, 1) else JUMP
    if kind == JUMP and look.reach[BASE] >= min(0.7 * reach, 1):
        swing, growth = abs(reading.base - feature.level), abs(feature.trend) * min(feature.points, 4096)
        seasonal = swing > 0.2 * look.scale[VALUE] and growth < 2 * look.scale[VALUE]
        kind = SEASON if seasonal and look.scale[BASE] < PLAINER * look.scale[VALUE] else kind
    return kind, expected, change, plainest if plainest >= 1 else reach


@kernel
def is_strained(model: Model, rules: Records[Rule], work: Work) -> bool:
    """Whether a feature has stayed out of bounds in a direction that matters, whatever the score."""
    for j in range(len(work.point)):
        if work.weights[j] and max(model.residuals[j].held, model.patterns[j].held) > gauges.EPISODE_GAP:
            reach, patterns = work.residuals[j].reach, work.patterns[j].reach
            worst = max(reach[BASE], patterns[DRIFT], patterns[ROUGHNESS], patterns[FLAT], patterns[LATENESS])
            if worst > 1 and not _is_excused(
                rules[work.readings[j].column], *_complaint(model, work, j)[1:3]
            ):
                return True
    return False


@kernel
def _is_excused(rule: Rule, expected: float, change: float) -> bool:
    return change * rule.direction < 0 or abs(change) < max(rule.min_change, rule.min_ratio * abs(expected))


@kernel
def is_past_limit(reading: Reading, rules: Records[Rule]) -> bool:
    return reading.column >= 0 and (
        reading.observed > rules[reading.column].above or reading.observed < rules[reading.column].below
    )


@kernel
def assign_blame(model: Model, plan: Plan, work: Work, alarm: bool) -> bool:
    """Set each reading's complaint. Returns whether the point is an anomaly under the user's rules.

    It is if a feature is past a fixed limit. With `alarm`, it also is if the features that the rules do not
    excuse bear most of the blame, or if one of them reaches the threshold by itself.
    """
    kept = excused = 0.0
    anomaly = False
    for j in range(len(work.point)):
        reading = work.readings[j]
        reading.blame, reading.alone = 0, False
        if math.isnan(reading.observed):
            continue
        rule = plan.rules[reading.column]
        if alarm and work.weights[j]:
            reading.kind, reading.expected, change, reach = _complaint(model, work, j)
            blame = min(reach, 1e15) ** 2 / (1 + math.exp(-reading.logit)) + 1e-20
            if _is_excused(rule, reading.expected, change):
                excused += blame
            else:
                reading.blame, kept = blame, kept + blame
                reading.alone = (
                    score(reading.logit, reading.size, plan.weights.levels) >= plan.options[0].threshold
                )
        if not reading.alone and is_past_limit(reading, plan.rules):
            reading.kind, reading.expected = LIMIT, max(rule.below, min(reading.observed, rule.above))
            reading.blame, reading.alone = max(reading.blame, 1), True
        anomaly |= reading.alone != 0
    return anomaly or kept > excused


@kernel
def write_reasons(readings: Records[Reading], out: Verdicts, row: int) -> None:
    """List the features most to blame, which uses their blame up."""
    total = most = 0.0
    for reading in readings:
        total, most = total + reading.blame, max(most, reading.blame)
    for place in range(MAX_REASONS):
        worst = 0
        for j in range(len(readings)):
            if readings[j].blame > readings[worst].blame:
                worst = j
        reading = readings[worst]
        if not reading.blame or (reading.blame <= MINOR * most and not reading.alone):
            out.why_feature[row, place] = -1
        else:
            out.why_feature[row, place], out.why_kind[row, place] = reading.column, reading.kind
            out.why_value[row, place], out.why_expected[row, place] = reading.observed, reading.expected
            out.why_share[row, place] = reading.blame / total
            reading.blame = 0
