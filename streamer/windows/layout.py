"""The records that the kernels keep. Times are on the `Grid`, and a window is a time // width."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

UNSET = -(2**62)  # For a time or a window. Subtracting it from a real one does not overflow.
NO_SLOT = -1
LATE, EARLY = -2, -3  # In place of an event's slot.

# What is known of a window.
PARTIAL = 1  # Its events were seen for only a part of it.
STALE = 2  # It was opened with other measures.
STRAY = 4  # Its events are far ahead of all others, and give no point.

_CLOCK = {
    "time": UNSET,  # That the events have surely reached.
    "previous": UNSET,  # The last event's time.
    "confirmed": UNSET,  # The earlier of the last two, which must do when the input ends.
    "run": 0,  # Events in a row that were far ahead of `time`.
    "events": 0,  # The others, since `time` entered its window.
    "rate": 0,  # The same for the window before.
    "behind": 0,  # Events in a row that suggest that `time` is wrong.
}
_STREAM = _CLOCK | {"next_sweep": UNSET}
_KEY = _CLOCK | {
    "alive": 0,
    "lag": 0,  # How far its events run behind the stream's clock.
    "closed": UNSET,  # Every earlier window is.
    "first": UNSET,  # The first closed window of its present life.
    "last": UNSET,  # The last closed window that had events.
    "total": 0,  # Events in the closed windows of this life.
    "offset": 0,  # Of its last event.
    "origin": 0,
    "open": 0,  # How many slots it has. They are linked in order of time.
    "head": NO_SLOT,
    "recent": NO_SLOT,  # Where the search for an event's slot starts.
}
_SLOT = dict.fromkeys(("used", "window", "events", "flags", "offset", "origin", "before", "after"), 0)
_CLOSING = dict.fromkeys(("row", "key", "window", "count", "slot", "flags", "offset", "origin"), 0)


def _blank(fields: dict[str, int]) -> NDArray:
    return np.array([tuple(fields.values())], [(name, "<i8") for name in fields])


# One new record of each kind. A slot is an open window. A closing is a slot, or a run of empty windows.
STREAM, KEY, SLOT, CLOSING = map(_blank, (_STREAM, _KEY, _SLOT, _CLOSING))


class Rules(NamedTuple):
    width: int
    lateness: int
    fewest_empty: int  # A silent key gives as many empty windows as it has lived, within these two.
    most_empty: int
    leap: int  # A gap of more windows is a break in the data, and not a silence.


class Tables(NamedTuple):
    """All that a kernel changes."""

    stream: NDArray  # One record.
    keys: NDArray
    slots: NDArray
    free: NDArray[np.int64]  # Unused slots.
    closings: NDArray
    counts: NDArray[np.int64]  # At the places below.


TAKEN, CLOSED, ROW = range(3)  # Of `free`, of `closings`, and the event at hand.
