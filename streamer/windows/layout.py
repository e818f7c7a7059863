"""The records that the kernels keep. Times are on the `Grid`, and a window is a time // width.

Stored windows name these fields, so a change here needs a migration.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.model.layout import Long, Records, dtype_of

UNSET = -(2**62)  # For a time or a window. Subtracting it from a real one does not overflow.
NO_SLOT = -1
LATE, EARLY = -2, -3  # In place of an event's slot.

# What is known of a window.
PARTIAL = 1  # Its events were seen for only a part of it.
STALE = 2  # It was opened with other measures.
STRAY = 4  # Its events are far ahead of all others, and give no point.

Integers = NDArray[np.int64]


class EventClock:
    time: Long = UNSET  # That the events have surely reached.
    previous: Long = UNSET  # The last event's time.
    confirmed: Long = UNSET  # The earlier of the last two, which must do when the input ends.
    run: Long  # Events in a row that were far ahead of `time`.
    events: Long  # The others, since `time` entered its window.
    rate: Long  # The same for the window before.
    behind: Long  # Events in a row that suggest that `time` is wrong.


class StreamClock(EventClock):
    next_sweep: Long = UNSET


class WindowedKey(EventClock):
    code: Long  # A hash of its name; never 0.
    alive: Long
    scored: Long = UNSET  # No window from this one on has given a point.
    lag: Long  # How far its events run behind the stream's clock.
    closed: Long = UNSET  # Every earlier window is.
    first: Long = UNSET  # The first closed window of its present life.
    last: Long = UNSET  # The last closed window that had events.
    total: Long  # Events in the closed windows of this life.
    offset: Long  # Of its last event.
    origin: Long
    open: Long  # How many slots it has. They are linked in order of time.
    head: Long = NO_SLOT
    recent: Long = NO_SLOT  # Where the search for an event's slot starts.


class WindowSlot:
    """An open window."""

    used: Long
    window: Long
    events: Long
    flags: Long
    offset: Long  # Of its last event.
    origin: Long
    before: Long  # The key's neighbouring slots.
    after: Long


class Closing:
    """A slot that has closed, or a run of empty windows."""

    row: Long  # Of the event that closed it.
    key: Long  # Its place.
    window: Long
    count: Long  # Of windows, from that one.
    slot: Long
    flags: Long
    offset: Long
    origin: Long


class GoneKey:
    """What is left of the last key to go among those whose codes share this place."""

    code: Long
    scored: Long
    others_scored: Long  # The latest for the keys that were here before it.


def _blank(record: type) -> NDArray:
    """One new record. A field with no default is 0."""
    kind = dtype_of(record)
    return np.array([tuple(getattr(record, name, 0) for name in kind.names or ())], kind)


STREAM, KEY, SLOT, CLOSING, GONE = map(_blank, (StreamClock, WindowedKey, WindowSlot, Closing, GoneKey))


class Rules(NamedTuple):
    width: int
    lateness: int
    fewest_empty: int  # A silent key gives as many empty windows as it has lived, within these two.
    most_empty: int
    leap: int  # A gap of more windows is a break in the data, and not a silence.


class Tables(NamedTuple):
    """All that a kernel changes."""

    stream: Records[StreamClock]  # One record.
    keys: Records[WindowedKey]
    gone: Records[GoneKey]
    slots: Records[WindowSlot]
    free: Integers  # Unused slots.
    closings: Records[Closing]
    counts: Integers  # At the places below.


TAKEN, CLOSED, ROW = range(3)  # Of `free`, of `closings`, and the event at hand.
