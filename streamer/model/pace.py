"""How fast a stream's points come, and the spans that follow from it."""

from streamer.model.compile import kernel
from streamer.model.layout import NO_TIME, OPENING, Clock

MINUTE = 60e6  # Microseconds.
HOUR = 60 * MINUTE
DAY = 24 * HOUR
UNTIMED = int(5 * MINUTE)  # The pace taken for points with no times.
GAP = 8.0  # Usual steps, forwards or back, past which a point does not follow from the last.
LEAST_CALM, MOST_CALM = 4.0, 50.0
WARM_UP = 100  # Points before the first score,
WARM_UP_TIME, LEAST_WARM_UP = 21 * DAY, 21  # or this long, if that is this many.


@kernel
def time_on(clock: Clock, time: int) -> int:
    """A point with no time comes one step after the last."""
    return time if time != NO_TIME else clock.time + int(clock.pace or UNTIMED)


@kernel
def advance(clock: Clock, time: int) -> float:
    """Count a point. Returns the time since the last, in usual steps."""
    elapsed = float(time) - clock.time if clock.time else 0.0
    clock.time = time
    clock.points += 1
    if elapsed and (not clock.pace or (clock.points <= OPENING and abs(elapsed) < clock.pace)):
        clock.pace = abs(elapsed)
    if not clock.pace:
        return 1.0
    ticks = elapsed / clock.pace
    clock.pace = max(clock.pace * (1 + (min(abs(ticks), GAP) - 1) * (1 / 64)), 1.0)
    return ticks


@kernel
def points_in(clock: Clock, time: float) -> float:
    return min(time / (clock.pace or UNTIMED), 1e7)


@kernel
def warm_up(clock: Clock) -> int:
    return int(max(min(points_in(clock, WARM_UP_TIME), WARM_UP), LEAST_WARM_UP))


@kernel
def level_span(clock: Clock) -> float:
    """Points over which the level is averaged: longer than the day, whose course the season holds."""
    return max(points_in(clock, 1.5 * DAY), 24.0)


@kernel
def habit_span(clock: Clock) -> float:
    """Points within which a size must usually come again to be a habit."""
    return max(points_in(clock, 8 * HOUR), 512.0)


@kernel
def adapt_span(clock: Clock) -> float:
    """Points that a change lasts before it is normal."""
    return max(min(max(300.0, points_in(clock, 6 * HOUR)), points_in(clock, 3 * DAY)), 10.0)


@kernel
def calm_span(clock: Clock) -> float:
    """Calm points that end an incident."""
    return max(min(points_in(clock, 15 * MINUTE), MOST_CALM), min(points_in(clock, HOUR), 8.0), LEAST_CALM)
