"""Gives each event its window, and closes windows as time passes.

A key's own clock closes its windows, so a key whose events all run behind or ahead loses none. Once a
window, the stream's clock sweeps the keys, which closes the windows of those that have fallen silent.
"""

from streamer.model.compile import entry, kernel
from streamer.model.layout import Records
from streamer.windows import clock, gone, slots
from streamer.windows.closing import HORIZON, close, drop_strays
from streamer.windows.layout import (
    CLOSED,
    EARLY,
    LATE,
    NO_SLOT,
    PARTIAL,
    ROW,
    TAKEN,
    UNSET,
    EventClock,
    Integers,
    Rules,
    Tables,
    WindowedKey,
)


def most_closings(keys: int, slots: int) -> int:
    """That one event can cause: each slot with the gap before it, and each key's last gap a few times."""
    return 2 * slots + 3 * keys


@entry
def admit(
    tables: Tables, rules: Rules, events: Integers, blank: Records[WindowedKey], room: int, found: Integers
) -> int:
    """`events` has rows of times, keys' places, offsets and origins. Fills `found` with slots, LATE or EARLY.

    Returns how many events were taken before the slots ran out, or the closings passed `room`.
    """
    for row in range(len(found)):
        if tables.counts[TAKEN] == len(tables.free) or tables.counts[CLOSED] > room:
            return row
        tables.counts[ROW] = row
        time, place = events[0, row], events[1, row]
        key = tables.keys[place]
        if not key.alive or _was_misled(tables, rules, key, time):
            code, returning = key.code, not key.alive
            if key.alive:
                drop_strays(tables, place, UNSET)
            tables.keys[place] = blank[0]
            key.code, key.alive = code, 1
            if returning:
                gone.recall(tables, key)
        found[row] = number = _slot(tables, rules, key, time)
        if number >= 0:
            slot = tables.slots[number]
            key.offset, key.origin = slot.offset, slot.origin = events[2, row], events[3, row]
            slot.events += 1
            lag = tables.stream[0].time - max(time, key.time)
            key.lag = lag if lag > rules.lateness else 0
        if clock.advance(key, time, rules.width) and key.time - rules.lateness >= _end(key, rules):
            close(tables, rules, place, (key.time - rules.lateness) // rules.width, 0)
        _follow(tables, rules, time)
    return len(found)


@entry
def advance(tables: Tables, rules: Rules, time: int) -> None:
    """The stream has been silent until this time."""
    if tables.stream[0].time != UNSET and time > tables.stream[0].time:
        tables.stream[0].time = time
        _sweep(tables, rules, time)


@entry
def finish(tables: Tables, rules: Rules) -> None:
    """Close every window. Those that the input may have ended in are partial."""
    stream, width = tables.stream[0], rules.width
    for place in range(len(tables.keys)):
        key = tables.keys[place]
        if not key.alive:
            continue
        lag = key.lag if key.lag > width + rules.lateness else 0
        key.time = max(_at_end(key, width), _at_end(stream, width) - lag)
        if key.time < UNSET // 2:  # It is the only event.
            key.time = key.previous
        now = key.time // width
        drop_strays(tables, place, max(now, key.confirmed // width) + HORIZON)
        close(tables, rules, place, (key.time - min(rules.lateness, width)) // width, 0)
        close(tables, rules, place, now + 1, PARTIAL)
        while key.head != NO_SLOT:  # No other event vouches for these, so only a sparse key's gaps are real.
            window = tables.slots[key.head].window
            if window > now + clock.NEAR_WINDOWS and not clock.is_sparse(key):
                key.first = UNSET
            close(tables, rules, place, window + 1, PARTIAL)
        key.alive = 0


@kernel
def _at_end(its: EventClock, width: int) -> int:
    """A clock's time when no longer run will come to confirm a jump."""
    likely = clock.is_sparse(its) or its.confirmed - its.time <= HORIZON * width
    return max(its.time, its.confirmed) if likely else its.time


@kernel
def _end(key: WindowedKey, rules: Rules) -> int:
    """Of the first window that is not closed."""
    return UNSET if key.closed == UNSET else (key.closed + 1) * rules.width


@kernel
def _slot(tables: Tables, rules: Rules, key: WindowedKey, time: int) -> int:
    window = time // rules.width
    if window < key.closed:
        return LATE
    crowded = key.open > rules.lateness // rules.width + HORIZON + clock.LONGEST_RUN
    number = slots.find(tables, key, window, not (crowded and clock.is_far(key, time, rules.width)))
    return EARLY if number == NO_SLOT else number


@kernel
def _was_misled(tables: Tables, rules: Rules, key: WindowedKey, time: int) -> bool:
    """Whether more events in a row are a leap before the key's life than that life has had."""
    start = key.closed if key.first == UNSET else key.first
    key.behind = key.behind + 1 if start != UNSET and time // rules.width < start - rules.leap else 0
    if key.behind <= clock.SHORTEST_RUN:
        return False
    events, number = 0 if key.first == UNSET else key.total, key.head
    while number != NO_SLOT:
        events, number = events + tables.slots[number].events, tables.slots[number].after
    return key.behind > events


@kernel
def _follow(tables: Tables, rules: Rules, time: int) -> None:
    """Show the stream's clock an event."""
    stream = tables.stream[0]
    before = stream.time
    stream.behind = stream.behind + 1 if before - time > rules.width + rules.lateness else 0
    if stream.behind > clock.LONGEST_RUN:
        _turn_back(tables, rules, time)
    moved = clock.advance(stream, time, rules.width)
    if moved == clock.JUMP:
        if before >= stream.next_sweep:
            _sweep(tables, rules, before)
        # One key's clock may have jumped alone, so the others get a window in which to speak.
        stream.next_sweep = _sweep_after(stream.time + rules.width, rules)
    elif moved and stream.time >= stream.next_sweep:
        _sweep(tables, rules, stream.time)
        for place in range(len(tables.keys)):
            if tables.keys[place].alive and not stream.run and before != UNSET:
                drop_strays(tables, place, max(tables.keys[place].time, stream.time) // rules.width + HORIZON)


@kernel
def _turn_back(tables: Tables, rules: Rules, time: int) -> None:
    """Whatever ran ahead has stopped, so the stream's clock goes by the events that are left."""
    stream = tables.stream[0]
    for place in range(len(tables.keys)):
        lag = tables.keys[place].lag - (stream.time - time)
        tables.keys[place].lag = lag if lag > rules.lateness else 0
    stream.time, stream.behind, stream.next_sweep = time, 0, _sweep_after(time, rules)


@kernel
def _sweep(tables: Tables, rules: Rules, now: int) -> None:
    for place in range(len(tables.keys)):
        key = tables.keys[place]
        if key.alive:
            key.time = max(key.time, now - key.lag)
            close(tables, rules, place, (key.time - rules.lateness) // rules.width, 0)
    tables.stream[0].next_sweep = _sweep_after(now, rules)


@kernel
def _sweep_after(time: int, rules: Rules) -> int:
    return ((time - rules.lateness) // rules.width + 1) * rules.width + rules.lateness
