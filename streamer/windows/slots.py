"""A key's open windows, as a list of slots that is linked in order of time."""

from streamer.model.compile import kernel
from streamer.windows.layout import CLOSED, NO_SLOT, ROW, STRAY, TAKEN, Tables, WindowedKey, WindowSlot


@kernel
def find(tables: Tables, key: WindowedKey, window: int, may_open: bool) -> int:
    """The window's slot, which is opened if need be."""
    slots, before = tables.slots, key.recent
    while before != NO_SLOT and slots[before].window > window:
        before = slots[before].before
    after = key.head if before == NO_SLOT else slots[before].after
    while after != NO_SLOT and slots[after].window <= window:
        before, after = after, slots[after].after
    if before != NO_SLOT and slots[before].window == window:
        key.recent = before
        return before
    if not may_open:
        return NO_SLOT
    number = tables.free[tables.counts[TAKEN]]
    tables.counts[TAKEN] += 1
    slot = slots[number]
    slot.used, slot.window, slot.events, slot.flags, slot.before, slot.after = 1, window, 0, 0, before, after
    if before == NO_SLOT:
        key.head = number
    else:
        slots[before].after = number
    if after != NO_SLOT:
        slots[after].before = number
    key.recent = number
    key.open += 1
    return number


@kernel
def release(tables: Tables, place: int, number: int, flags: int) -> None:
    """Unlink a slot of the key at `place`, and list it as closed. It is free once its measures are taken."""
    key, slot = tables.keys[place], tables.slots[number]
    if slot.before == NO_SLOT:
        key.head = slot.after
    else:
        tables.slots[slot.before].after = slot.after
    if slot.after != NO_SLOT:
        tables.slots[slot.after].before = slot.before
    key.recent = key.head
    key.open -= 1
    note(tables, place, slot.window, 1, number, flags | slot.flags, slot)


@kernel
def note(
    tables: Tables,
    place: int,
    window: int,
    count: int,
    slot: int,
    flags: int,
    event: WindowedKey | WindowSlot,
) -> None:
    """List `count` windows as closed. Their points take the offset and origin that `event` has."""
    if not flags & STRAY:
        tables.keys[place].scored = window + count
    closing = tables.closings[tables.counts[CLOSED]]
    tables.counts[CLOSED] += 1
    closing.row, closing.key, closing.window, closing.count = tables.counts[ROW], place, window, count
    closing.slot, closing.flags, closing.offset, closing.origin = slot, flags, event.offset, event.origin
