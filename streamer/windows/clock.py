"""A clock that follows events' times, but never on one event's word. The stream and each key have one."""

from streamer.model.compile import kernel
from streamer.windows.layout import UNSET, EventClock

NEAR_WINDOWS = 2  # Two events in a row confirm a step up to this long.
# A longer jump takes a run of half a window's events, within these. More resist a longer burst from a
# host with a wrong clock, and close windows later after a real gap.
SHORTEST_RUN, LONGEST_RUN = 4, 1000

STILL, STEP, JUMP = range(3)


@kernel
def is_far(clock: EventClock, time: int, width: int) -> bool:
    return clock.time != UNSET and time - clock.time > NEAR_WINDOWS * width


@kernel
def is_sparse(clock: EventClock) -> bool:
    return max(clock.rate, clock.events) <= SHORTEST_RUN


@kernel
def advance(clock: EventClock, time: int, width: int) -> int:
    """Show the clock an event. Returns how it moved."""
    confirmed, clock.previous = min(time, clock.previous), time
    clock.confirmed = confirmed
    if is_far(clock, time, width):
        clock.run += 1
    else:
        clock.run = 0
        clock.events += 1
    if confirmed <= clock.time:
        return STILL
    if is_far(clock, confirmed, width):
        if clock.run < min(max(max(clock.rate, clock.events) // 2, SHORTEST_RUN), LONGEST_RUN):
            return STILL
        clock.time, clock.run, clock.events, clock.rate = confirmed, 0, 0, 0
        return JUMP
    if clock.time != UNSET and confirmed // width != clock.time // width:
        clock.rate, clock.events = clock.events, 0
    clock.time = confirmed
    return STEP
