"""Closes a key's windows in order, empty ones included, and forgets a key that has gone."""

from streamer.model.compile import kernel
from streamer.windows import gone, slots
from streamer.windows.layout import NO_SLOT, PARTIAL, STRAY, UNSET, Rules, Tables, WindowedKey

HORIZON = 60  # In windows. An event this far from all others has a wrong time.


@kernel
def close(tables: Tables, rules: Rules, place: int, end: int, flags: int) -> None:
    """Close the windows before `end` of the key at `place`."""
    key = tables.keys[place]
    while key.closed < end:
        number = key.head
        window = end if number == NO_SLOT else min(tables.slots[number].window, end)
        if key.first != UNSET and _is_break(tables, rules, key, number):
            key.first = UNSET
        if key.first != UNSET and key.closed < window:
            lived = key.last + 1 - key.first
            stop = key.last + 1 + min(max(lived, rules.fewest_empty), rules.most_empty)
            if key.closed < stop:
                slots.note(tables, place, key.closed, min(window, stop) - key.closed, NO_SLOT, flags, key)
            if window > stop:
                key.first = UNSET
        key.closed = window
        if window < end:
            if key.first == UNSET:
                key.first, key.total = window, 0
            key.last, key.closed = window, window + 1
            key.total += tables.slots[number].events
            cut = window == key.first or _is_break(tables, rules, key, tables.slots[number].after)
            slots.release(tables, place, number, flags | PARTIAL * cut)
    if key.first == UNSET and key.head == NO_SLOT:
        gone.leave(tables, key)


@kernel
def _is_break(tables: Tables, rules: Rules, key: WindowedKey, number: int) -> bool:
    """Whether the key's next events, in this slot, are too far on for the gap to be a silence."""
    if number == NO_SLOT or tables.slots[number].window > key.time // rules.width:
        return False
    return tables.slots[number].window - key.closed > (HORIZON if key.total == 1 else rules.leap)


@kernel
def drop_strays(tables: Tables, place: int, last: int) -> None:
    """Give up the key's open windows after `last`."""
    key = tables.keys[place]
    number = key.head
    while number != NO_SLOT:
        if tables.slots[number].window > last:
            slots.release(tables, place, number, STRAY)
        number = tables.slots[number].after
    if key.first == UNSET and key.head == NO_SLOT:
        gone.leave(tables, key)
