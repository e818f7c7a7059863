"""One `firing` when trouble starts, `escalated` when it gets much worse, and one `resolved` when it ends."""

from streamer.batch import ADAPTED, ESCALATED, FIRING, RECOVERED, RESOLVED
from streamer.model import explain, gauges, pace
from streamer.model.compile import kernel
from streamer.model.layout import NO_TIME, Head, Model
from streamer.model.plan import Options
from streamer.model.scaler import in_user_units, is_open
from streamer.model.signals import BASE
from streamer.model.work import Work

NEAR = 1.0  # A score within this of the threshold is not yet calm.
LEAP, CREEP = 4.0, 10.0  # Much worse: so many times the worst so far, or the size at the last page.
JOINING_POINTS = 5  # Features that go wrong this soon after a page are part of what it told.
STAYED = 0.5  # A feature has adapted if its level is still this share of its change away.


@kernel
def is_near(score: float, threshold: float) -> bool:
    return threshold - NEAR <= score < threshold


@kernel
def advance(head: Head, options: Options, anomaly: bool, uneasy: bool, time: int) -> int:
    """FIRING, RESOLVED or 0. An `uneasy` point opens no incident, but keeps one open.

    The caller clears `opened_point` once it has reported a RESOLVED.
    """
    direction = 1 if anomaly or (uneasy and head.opened_point) else -1
    if head.streak * direction <= 0:
        head.streak, head.streak_time = 0, time
    head.streak += direction
    timed = time != NO_TIME and head.streak_time != NO_TIME
    if timed and time < head.streak_time:
        head.streak_time = time  # So that one time far ahead cannot stall the count.
    lasted = time - head.streak_time if timed else max(options.fire_time, options.resolve_time)
    if head.opened_point:
        calm = options.resolve_points or (pace.calm_span(head) if timed else pace.MOST_CALM)
        return RESOLVED if -head.streak >= calm and lasted >= options.resolve_time else 0
    if head.streak < options.fire_points or lasted < options.fire_time:
        return 0
    head.opened_point, head.opened_time = head.points, time
    return FIRING


@kernel
def escalate(model: Model, work: Work, alert: int) -> int:
    """The alert of an anomaly in an open incident."""
    head, size, joined = model.head, 0.0, False
    for j in range(len(work.point)):
        if work.readings[j].blame:
            size = max(size, abs(work.residuals[j].signal[BASE]) / work.residuals[j].scale[BASE])
            joined |= work.readings[j].alone != 0 and not model.blames[j].blamed
    if alert == FIRING:
        head.worst_size = gauges.BOUND_SCALES
    elif size > min(LEAP * head.worst_size, CREEP * head.paged_size) or (
        joined and head.points > head.paged_point + JOINING_POINTS
    ):
        alert = ESCALATED
    head.worst_size = max(head.worst_size, size)
    if alert:
        head.paged_point, head.paged_size = head.points, head.worst_size
    if head.points <= head.paged_point + JOINING_POINTS:
        _note_blame(model, work)
    return alert


@kernel
def close(model: Model, work: Work) -> int:
    """The cause. For ADAPTED, the readings are left with the new levels and the old, as reasons."""
    cause = RECOVERED
    for j in range(len(work.point)):
        feature, reading, blame = model.features[j], work.readings[j], model.blames[j]
        reading.blame = 0
        if blame.blamed and reading.column >= 0:
            level = (
                in_user_units(feature, feature.level + feature.fast_level)
                if is_open(feature)
                else reading.observed
            )
            noise = 2 * feature.unit * work.residuals[j].scale[BASE] * work.readings[j].spread
            if blame.accepted or abs(level - blame.level) > max(STAYED * abs(blame.change), noise):
                cause, reading.blame, reading.alone = ADAPTED, 1, True
                reading.kind, reading.observed, reading.expected = explain.SHIFT, level, blame.level
        blame.blamed = blame.accepted = 0
    model.head.opened_point = 0
    return cause


@kernel
def _note_blame(model: Model, work: Work) -> None:
    most = 0.0
    for reading in work.readings:
        most = max(most, reading.blame)
    for j in range(len(work.point)):
        feature, reading, blame = model.features[j], work.readings[j], model.blames[j]
        if not blame.blamed and (reading.alone or reading.blame > explain.MINOR * most):
            blame.blamed, blame.level = 1, in_user_units(feature, feature.level + feature.slow_level)
            blame.change = 0
        if blame.blamed and reading.blame:
            blame.change = max(blame.change, abs(reading.observed - reading.expected))
