"""What is usual for a signal, and how far this point is from it. One gauge serves eight signals.

A signal is measured against its scale, its recent scale, its habits, its second highest peak
(`repeated`) and its record, each on the side that it is on. A habit is the geometric mean of the peaks
of blocks of points, short or long. A peak counts there only as far as it has come twice before, so a
size becomes a habit only by coming again and again. Past its bound, a signal is under strain. Strain
stops its learning and keeps its block open, so a fault of any length counts as one peak.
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
TO_SCALE, TO_LONG_HABIT, TO_RECORD, RECENT_SIZE, TO_RECENT_SCALE, TO_HABIT, TO_REPEATED = range(
    0, GAUGE_INPUTS, WIDTH
)

TINY = 1e-20  # Added to what decays, since subnormal numbers are slow.
BOUND_SCALES = 6.0  # A scale is the mean size, so this is 4.8 Gaussian deviations.
BOUND_HABITS = 1.5
YOUTH = 24.0  # Points at which a bound is doubled.
FIRST_POINTS = 12
LARGEST = 12.0  # Doublings, past which evidence is all the same.
MEMORY = 8  # Habit spans over which a scale is averaged.
SHORT_BLOCKS = 8  # In a long one.
LEAP, LONG_LEAP, RECORD_LEAP = 32.0, 3.0, 256.0  # The most by which a peak counts as passing each.
ABSURD, ABSURD_AS = 1000.0, 1.25  # Records: a signal past the first, such as a marker, counts as the second.
REPEAT_MEMORY, RECORD_MEMORY = 4.0, 32.0  # Habit spans over which each fades to the one below it.
OLDEST = 1 << 30
STRAIN_RATE = 1 / 8
STRAINED = 0.1
EPISODE_GAP = 8  # Calm points that end an episode of strain.


@kernel
def size_of(ratio: Lanes) -> Lanes:
    return smaller(log2(1 + ratio), LARGEST)


@kernel
def measure(
    gauge: Gauge, look: Look, floor: Lanes, least_bound: Lanes, inputs: Floats, at: int, finely: bool
) -> None:
    """Fill in a look from its `signal`. Write MAIN_INPUTS of `inputs` or, `finely`, GAUGE_INPUTS."""
    signal, count = load(look.signal, 0), load(gauge.count, 0)
    rising, scale = signal > 0, larger(load(gauge.scale, 0), floor)
    habit = larger(_on_side(gauge.habit, rising), 2 * scale)
    long_habit = larger(_on_side(gauge.long_habit, rising), habit)
    repeated = larger(_on_side(gauge.repeated, rising), long_habit)
    record = larger(_on_side(gauge.record, rising), repeated)
    youth = 1 / (count + 1)
    bound = larger(larger(BOUND_SCALES * scale, BOUND_HABITS * long_habit) * (1 + YOUTH * youth), least_bound)
    size = magnitude(signal) / (1 + 4 * youth)
    store(look.scale, 0, scale)
    store(look.habit, 0, long_habit)
    store(look.bound, 0, bound)
    store(look.reach, 0, magnitude(signal) / bound)
    store(look.size, 0, size_of(size / scale))
    store(inputs, at + TO_SCALE, load(look.size, 0))
    store(inputs, at + TO_LONG_HABIT, size_of(size / long_habit))
    store(inputs, at + TO_RECORD, size_of(size / record))
    store(inputs, at + RECENT_SIZE, load(gauge.recent_size, 0))
    if finely:
        store(inputs, at + TO_RECENT_SCALE, size_of(size / larger(load(gauge.recent_scale, 0), floor)))
        store(inputs, at + TO_HABIT, size_of(size / habit))
        store(inputs, at + TO_REPEATED, size_of(size / repeated))


@kernel
def follow(gauge: Gauge, look: Look) -> None:
    """Keep up with the stream: recent sizes, strain, and the length of the present episode."""
    known = load(look.known, 0)
    beyond = known * (load(look.reach, 0) > 1)
    size = smaller(magnitude(load(look.signal, 0)), 4 * load(look.bound, 0))
    _blend(gauge.recent_scale, size, known * larger(1 / (load(gauge.count, 0) + 1), 1 / 40))
    _blend(gauge.recent_size, smaller(load(look.size, 0), 5), known * (1 / 6))
    _blend(gauge.strain, beyond, known * STRAIN_RATE)
    gauge.grace = EPISODE_GAP if largest(beyond) else max(gauge.grace - 1, 0)
    gauge.held = gauge.held + 1 if gauge.grace else 0


@kernel
def learn(gauge: Gauge, look: Look, habit_span: float, haste: Lanes, improving: bool) -> None:
    """With a `haste` of 1, the scale is a plain mean. With more, the gauge forgets its early points, and its
    early peaks the sooner while the forecast is `improving`."""
    signal, ease = load(look.signal, 0) * load(look.known, 0), 1 - load(gauge.strain, 0)
    record = larger(_on_side(gauge.record, signal > 0), load(look.habit, 0))
    signal = where(
        magnitude(signal) > ABSURD * record, where(signal > 0, ABSURD_AS, -ABSURD_AS) * record, signal
    )
    # A signal that starts late, or afresh, has no bound worth the name yet.
    if gauge.points > 2 * FIRST_POINTS:
        ease = larger(ease, load(gauge.count, 0) < FIRST_POINTS)
    weight = load(look.known, 0) * ease * ease * ease * ease
    count = smaller(load(gauge.count, 0) + weight, MEMORY * habit_span)
    store(gauge.count, 0, count)
    rate = weight * haste / (larger(count, 1) + haste - 1)
    _blend(gauge.scale, smaller(magnitude(signal), load(look.bound, 0)), rate)
    store(gauge.peak, 0, larger(load(gauge.peak, 0), signal))
    store(gauge.peak, WIDTH, larger(load(gauge.peak, WIDTH), 0 - signal))
    gauge.block += 1
    first_calm = gauge.grace == 1 and _has_leapt(gauge)
    if first_calm or gauge.block >= min(4 + 0.1 * gauge.age, habit_span * (1 / SHORT_BLOCKS)):
        fading = (haste - 1) * (2.0 if improving else 0.5)
        _close_block(gauge, signal, load(look.scale, 0), habit_span, fading)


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
def _has_leapt(gauge: Gauge) -> bool:
    """Whether the block's first signal has dwarfed its record, which should then not wait to follow."""
    return gauge.peak[0] > 8 * gauge.record[0] or gauge.peak[WIDTH] > 8 * gauge.record[WIDTH]


@kernel
def _on_side(sides: Floats, rising: Lanes) -> Lanes:
    return where(rising, load(sides, 0), load(sides, WIDTH))


@kernel
def _blend(values: Floats, target: Lanes, rate: Lanes) -> None:
    store(values, 0, load(values, 0) + rate * (target - load(values, 0)) + TINY)


@kernel
def _close_block(gauge: Gauge, signal: Lanes, scale: Lanes, habit_span: float, fading: Lanes) -> None:
    gauge.age, gauge.points = min(gauge.age + gauge.block, OLDEST), min(gauge.points + gauge.block, OLDEST)
    gauge.long_block += gauge.block
    long_over = gauge.long_block >= min(8 + 0.3 * gauge.age, habit_span)
    count, spans = load(gauge.count, 0) + 1, gauge.block / habit_span
    rate = smaller(larger(2 * gauge.block / count, 1 / 16), 1)
    long_rate = smaller(larger(1.5 * gauge.long_block / count, 1 / 8), 1)
    early = smaller(fading * (gauge.block / (gauge.points + 8)), 1)
    for side in (0, WIDTH):
        peak, habit = load(gauge.peak, side), larger(load(gauge.habit, side), scale)
        long_habit = larger(load(gauge.long_habit, side), habit)
        repeated = larger(load(gauge.repeated, side), long_habit)
        record = larger(load(gauge.record, side), repeated)
        # A record must not creep up behind a slow change, and so hide it.
        waiting = larger(strained(gauge), signal * (-1 if side else 1) > repeated)
        counted = smaller(peak, larger(repeated, 2 * long_habit))
        habit = _towards(habit, larger(counted, scale), rate)
        repeated = larger(
            _towards(repeated, long_habit, larger(early, spans / REPEAT_MEMORY)), smaller(peak, record)
        )
        record = _towards(record, repeated, larger(early, spans / RECORD_MEMORY))
        record = larger(record, smaller(peak, RECORD_LEAP * record))
        long_peak = larger(load(gauge.long_peak, side), counted)
        if long_over:
            target = smaller(larger(long_peak, scale), LONG_LEAP * long_habit)
            long_habit, long_peak = _towards(long_habit, target, long_rate), lanes(0)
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
    return exp2(log2(size) + rate * (log2(smaller(target, LEAP * size)) - log2(size)))
