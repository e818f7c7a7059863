"""Why a point is anomalous, in the user's units, and whether the user's rules let it count."""

from typing import Any

from streamer.batch import KINDS, MAX_REASONS, Verdicts
from streamer.model import context
from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH
from streamer.model.layout import CLUSTER, DRIFT, JUMP, LEVEL, ROUGHNESS, SEASON, VALUE, Models, Work

MINOR = 0.1  # A feature with less than this share of the worst one's blame is not listed.

RANGE, COMBINATION, SUDDEN, SEASONAL, SHIFT, NOISY, FLAT = range(len(KINDS))


@kernel
def usual(feature: Any, reading: Any) -> float:
    return feature.origin + reading.unit * context.usual_value(feature, reading)


@kernel
def _complaint(feature: Any, reading: Any) -> tuple[int, float, float, float]:
    """The kind of trouble, the expected value, the signed change, and the reach of the worst view."""
    view = VALUE
    for other in range(WIDTH):
        if reading.reach[other] > reading.reach[view]:
            view = other
    reach, unit = reading.reach[view], reading.unit
    if view == CLUSTER and not feature.low[VALUE] <= reading.views[VALUE] <= feature.high[VALUE]:
        view = VALUE
    for plainer in (SEASON, VALUE):
        if reading.reach[plainer] >= 1:
            view = plainer
    seasonal = feature.origin + unit * reading.expected
    if view == ROUGHNESS:
        change = unit * (feature.recent_step - feature.usual_step)
        return NOISY if reading.deviation[view] > 0 else FLAT, seasonal, change, reach
    if view in (LEVEL, DRIFT):
        return SHIFT, seasonal, unit * reading.deviation[view], reach
    if view in (CLUSTER, JUMP):
        kind, expected = (
            COMBINATION if view == CLUSTER else SUDDEN,
            reading.observed - unit * reading.views[view],
        )
    else:
        kind, expected = (SEASONAL, seasonal) if view == SEASON else (RANGE, usual(feature, reading))
    return kind, expected, reading.observed - expected, reach


@kernel
def apply_rules(model: Models, rules: Any, work: Work) -> bool:
    """Set each reading's blame, which is 0 if the rules excuse it. True if they excuse any."""
    any_excused = False
    for j in range(len(work.point)):
        reading = work.readings[j]
        reading.blame = 0
        if not work.weights[j]:
            continue
        rule = rules[reading.column]
        _, expected, change, reach = _complaint(model.features[j], reading)
        if change * rule.direction < 0 or abs(change) < max(rule.min_change, rule.min_ratio * abs(expected)):
            any_excused = True
        else:
            reading.blame = min(reach, 1e15) ** 2 + 1e-20
    return any_excused


@kernel
def write_reasons(model: Models, work: Work, out: Verdicts, row: int) -> bool:
    """List the features most to blame, which uses their blame up. False if there are none."""
    readings, total, most = work.readings, 0.0, 0.0
    for reading in readings:
        total, most = total + reading.blame, max(most, reading.blame)
    for place in range(MAX_REASONS):
        worst = 0
        for j in range(len(readings)):
            if readings[j].blame > readings[worst].blame:
                worst = j
        reading = readings[worst]
        if reading.blame <= MINOR * most:
            out.why_feature[row, place] = -1
            continue
        kind, expected, _, _ = _complaint(model.features[worst], reading)
        out.why_feature[row, place], out.why_kind[row, place] = reading.column, kind
        out.why_value[row, place], out.why_expected[row, place] = reading.observed, expected
        out.why_share[row, place] = reading.blame / total
        reading.blame = 0
    return most > 0
