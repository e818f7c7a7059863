"""One `firing` when trouble starts, and one `resolved` when it ends."""

from typing import Any

from streamer.batch import FIRING, RESOLVED
from streamer.model.compile import kernel
from streamer.model.layout import NO_TIME


@kernel
def advance(head: Any, options: Any, anomaly: bool, time: int) -> int:
    """The point's alert, or 0. The caller clears `opened_point` once it has reported a RESOLVED."""
    direction = 1 if anomaly else -1
    if head.streak * direction <= 0:
        head.streak, head.streak_time = 0, time
    head.streak += direction
    timed = time != NO_TIME and head.streak_time != NO_TIME
    if timed and time < head.streak_time:
        head.streak_time = time  # So that one time far ahead cannot stall the count.
    lasted = time - head.streak_time if timed else max(options.fire_time, options.resolve_time)
    if not head.opened_point and head.streak >= options.fire_points and lasted >= options.fire_time:
        head.opened_point, head.opened_time = head.points, time
        return FIRING
    if head.opened_point and -head.streak >= options.resolve_points and lasted >= options.resolve_time:
        return RESOLVED
    return 0
