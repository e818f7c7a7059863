"""What is usual for a signal, and how far this point is from it. One gauge serves eight signals.

A signal is measured against its scale, its recent scale, its habits, the size that it has
repeated and its record, each on the side that it is on.
 A habit is the geometric mean of the peaks of blocks of points, short or long: so
a size becomes a habit only by coming again and again. Past its bound, a signal is under strain.
Strain stops its learning and keeps its block open, so a fault of any length counts as one peak.
"""

from streamer.model.compile import kernel
from streamer.model.lanes import (
    WIDTH,
    Lanes,
    exp2,
    lanes,
    larger,
    largest,
    load,
    log2,
    magnitude,
    smaller,
    store,
    where,
)
from streamer.model.layout import Floats, Gauge
from streamer.model.work import GAUGE_INPUTS, Look

# Where each measure of the eight signals starts among a network's inputs.
TO_SCALE, TO_RECENT_SCALE, TO_HABIT, TO_LONG_HABIT, TO_REPEATED, TO_RECORD, RECENT_SIZE = range(
    0, GAUGE_INPUTS, WIDTH
)

TINY = 1e-20  # Added to what decays, since subnormal numbers are slow.
BOUND_SCALES = 6.0  # A scale is the mean size, so this is 4.8 Gaussian deviations.
BOUND_HABITS = 1.5
YOUTH = 24.0  # Points at which a bound is doubled.
LARGEST = 12.0  # Doublings, past which evidence is all the same.
MEMORY = 8  # Habit spans over which a scale is averaged.
SHORT_BLOCKS = 8  # In a long one.
LEAP, LONG_LEAP = 5.0, 2.5  # Doublings: the most by which one peak counts as passing what it updates.
ABSURD, ABSURD_AS = 1000.0, 1.25  # Records: a signal past the first, such as a marker, counts as the second.
REPEAT_RATE, REPEAT_FADING = 1 / 4, 1 / 32  # Of the way up to a peak, and down to the habit.
RECORD_FADING = 1 / 256  # Of the way down to the habit, for each short block.
STRAIN_RATE = 1 / 8
STRAINED = 0.1
EPISODE_GAP = 8  # Calm points that end an episode of strain.


@kernel
def size_of(ratio: Lanes) -> Lanes:
    return smaller(log2(1 + ratio), LARGEST)


@kernel
def measure(gauge: Gauge, look: Look, floor: Lanes, inputs: Floats, at: int) -> None:
    """Fill in a look from its `signal`, and write GAUGE_INPUTS of `inputs`."""
    signal, count = load(look.signal, 0), load(gauge.count, 0)
    rising, scale = signal > 0, larger(load(gauge.scale, 0), floor)
    habit = larger(where(rising, load(gauge.habit, 0), load(gauge.habit, WIDTH)), 2 * scale)
    long_habit = larger(where(rising, load(gauge.long_habit, 0), load(gauge.long_habit, WIDTH)), habit)
    repeated = larger(where(rising, load(gauge.repeated, 0), load(gauge.repeated, WIDTH)), long_habit)
    record = larger(where(rising, load(gauge.record, 0), load(gauge.record, WIDTH)), repeated)
    youth = 1 / (count + 1)
    bound = larger(BOUND_SCALES * scale, BOUND_HABITS * long_habit) * (1 + YOUTH * youth)
    size = magnitude(signal) / (1 + 4 * youth)
    store(look.scale, 0, scale)
    store(look.habit, 0, long_habit)
    store(look.bound, 0, bound)
    store(look.reach, 0, magnitude(signal) / bound)
    store(look.size, 0, size_of(size / scale))
    store(inputs, at + TO_SCALE, load(look.size, 0))
    store(inputs, at + TO_RECENT_SCALE, size_of(size / larger(load(gauge.recent_scale, 0), floor)))
    store(inputs, at + TO_HABIT, size_of(size / habit))
    store(inputs, at + TO_LONG_HABIT, size_of(size / long_habit))
    store(inputs, at + TO_REPEATED, size_of(size / repeated))
    store(inputs, at + TO_RECORD, size_of(size / record))
    store(inputs, at + RECENT_SIZE, load(gauge.recent_size, 0))


@kernel
def follow(gauge: Gauge, look: Look) -> None:
    """Keep up with the stream: recent sizes, strain, and the length of the present episode."""
    known, beyond = load(look.known, 0), load(look.reach, 0) > 1
    size = smaller(magnitude(load(look.signal, 0)), 4 * load(look.bound, 0))
    _blend(gauge.recent_scale, size, known * larger(1 / (load(gauge.count, 0) + 1), 1 / 40))
    _blend(gauge.recent_size, smaller(load(look.size, 0), 5), known * (1 / 6))
    _blend(gauge.strain, beyond, known * STRAIN_RATE)
    gauge.grace = EPISODE_GAP if largest(beyond) else max(gauge.grace - 1, 0)
    gauge.held = gauge.held + 1 if gauge.grace else 0


@kernel
def learn(gauge: Gauge, look: Look, habit_span: float) -> None:
    signal, ease = load(look.signal, 0) * load(look.known, 0), 1 - load(gauge.strain, 0)
    record = larger(where(signal > 0, load(gauge.record, 0), load(gauge.record, WIDTH)), load(look.habit, 0))
    signal = where(
        magnitude(signal) > ABSURD * record, where(signal > 0, ABSURD_AS, -ABSURD_AS) * record, signal
    )
    weight = load(look.known, 0) * ease * ease * ease * ease
    count = smaller(load(gauge.count, 0) + weight, MEMORY * habit_span)
    store(gauge.count, 0, count)
    _blend(gauge.scale, smaller(magnitude(signal), load(look.bound, 0)), weight / larger(count, 1))
    store(gauge.peak, 0, larger(load(gauge.peak, 0), signal))
    store(gauge.peak, WIDTH, larger(load(gauge.peak, WIDTH), 0 - signal))
    gauge.block += 1
    if gauge.block >= min(4 + 0.1 * gauge.age, habit_span * (1 / SHORT_BLOCKS)):
        _close_block(gauge, load(look.scale, 0), habit_span)


@kernel
def relearn(gauge: Gauge, chosen: Lanes) -> None:
    """End the episode, and learn the chosen signals afresh. What they repeated, and their records, stay."""
    kept = 1 - chosen
    for values in (gauge.count, gauge.strain, gauge.recent_size):
        store(values, 0, load(values, 0) * kept)
    for values in (gauge.peak, gauge.long_peak, gauge.habit, gauge.long_habit):
        for side in (0, WIDTH):
            store(values, side, load(values, side) * kept)
    gauge.age = gauge.block = gauge.long_block = gauge.held = gauge.grace = 0


@kernel
def start(gauge: Gauge, scale: float) -> None:
    """Give a new gauge a first guess, which only bounds the first signal."""
    store(gauge.scale, 0, lanes(scale))


@kernel
def strained(gauge: Gauge) -> Lanes:
    return load(gauge.strain, 0) > STRAINED


@kernel
def _blend(values: Floats, target: Lanes, rate: Lanes) -> None:
    store(values, 0, load(values, 0) + rate * (target - load(values, 0)) + TINY)


@kernel
def _close_block(gauge: Gauge, scale: Lanes, habit_span: float) -> None:
    gauge.age = min(gauge.age + gauge.block, 1 << 30)
    gauge.long_block += gauge.block
    long_over = gauge.long_block >= min(8 + 0.3 * gauge.age, habit_span)
    waiting, count = strained(gauge), load(gauge.count, 0) + 1
    rate = smaller(larger(2 * gauge.block / count, 1 / 16), 1)
    long_rate = smaller(larger(1.5 * gauge.long_block / count, 1 / 8), 1)
    for side in (0, WIDTH):
        peak = load(gauge.peak, side)
        habit = _towards(larger(load(gauge.habit, side), scale), larger(peak, scale), rate)
        long_habit = larger(load(gauge.long_habit, side), habit)
        record = larger(load(gauge.record, side), long_habit)
        record = larger(_towards(record, long_habit, lanes(RECORD_FADING)), smaller(peak, record * 2**LEAP))
        repeated = larger(load(gauge.repeated, side), long_habit)
        repeated = where(
            peak > repeated,
            _towards(repeated, peak, lanes(REPEAT_RATE)),
            _towards(repeated, larger(peak, long_habit), lanes(REPEAT_FADING)),
        )
        long_peak = larger(load(gauge.long_peak, side), peak)
        if long_over:
            long_habit, long_peak = (
                _towards(long_habit, smaller(larger(long_peak, scale), long_habit * 2**LONG_LEAP), long_rate),
                lanes(0),
            )
        store(gauge.habit, side, where(waiting, load(gauge.habit, side), habit))
        store(gauge.long_habit, side, where(waiting, load(gauge.long_habit, side), long_habit))
        store(gauge.repeated, side, where(waiting, load(gauge.repeated, side), repeated))
        store(gauge.record, side, where(waiting, load(gauge.record, side), record))
        store(gauge.long_peak, side, where(waiting, load(gauge.long_peak, side), long_peak))
        store(gauge.peak, side, where(waiting, peak, 0))
    gauge.block = 0
    if long_over:
        gauge.long_block = 0


@kernel
def _towards(size: Lanes, target: Lanes, rate: Lanes) -> Lanes:
    """Part of the way there on a log scale."""
    return exp2(log2(size) + rate * smaller(log2(target) - log2(size), LEAP))
