"""Cumulative counters, turned into rates."""

import math

from streamer.batch import STATED, SUSPECTED
from streamer.model.compile import kernel
from streamer.model.layout import NO_TIME, Counter

PARTIAL_FALL = 3  # A fall that leaves over half the total is unlike a reset, and counts as this many.
MEMORY = 256  # Rises.
RISES_FOR_A_FALL = 4  # A suspected counter that rises less often than this is a gauge.


@kernel
def is_one(counter: Counter, setting: int, mark: int, total: float, time: int) -> bool:
    """By the user's word, then the format's, and then by how a suspected one behaves."""
    if setting or mark != SUSPECTED:
        counter.refuted = not mark
        return setting > 0 if setting else mark == STATED
    if counter.active and (time > counter.time or time == NO_TIME):
        counter.rises = counter.rises + (total > counter.total)
        counter.falls += (total < counter.total) * (PARTIAL_FALL if 2 * total > counter.total else 1)
        if counter.rises > MEMORY:
            counter.rises, counter.falls = counter.rises // 2, counter.falls // 2
    counter.refuted |= counter.falls >= PARTIAL_FALL and counter.falls * RISES_FOR_A_FALL > counter.rises
    return not counter.refuted


@kernel
def rate(counter: Counter, total: float, time: int) -> float:
    """The rise per second, or per point without times.

    NaN for the first reading, a repeated or late time, and a reset, where the rise is unknown. A total that
    falls for one reading and then goes on from where it was has not been reset.
    """
    resumed = counter.fallen_from and total >= counter.fallen_from
    before, since = (counter.fallen_from, counter.fallen_time) if resumed else (counter.total, counter.time)
    seconds = (float(time) - since) / 1e6 if time != NO_TIME and since != NO_TIME else 1.0 + resumed
    if counter.active and not seconds:
        return math.nan
    known = counter.active and seconds > 0 and total >= before
    if counter.active and total < counter.total:
        counter.fallen_from, counter.fallen_time = counter.total, counter.time
    elif total != counter.total or total:
        counter.fallen_from = 0
    counter.total, counter.time = total, time
    return (total - before) / seconds if known else math.nan
