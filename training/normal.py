"""Healthy series of the kinds that people monitor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.parts import (
    Calendar,
    Floats,
    between,
    demand,
    events,
    jobs,
    maybe,
    noise,
    smoothed,
    swell,
    wander,
)

# The chances of the methods of faults.Faulty.
FAULTS = {
    "rise": 10,
    "dip": 4,
    "outage": 3,
    "storm": 2,
    "stuck": 0.6,
    "nudge": 1,
    "shift": 0.8,
    "leak": 1.2,
    "no_show": 4,
}
GAUGE_FAULTS = FAULTS | {"nudge": 3, "leak": 5, "stuck": 1.2, "shift": 1.5, "no_show": 0}
CYCLE_FAULTS = {"warp": 6, "no_show": 5, "storm": 2, "stuck": 1, "rise": 1, "dip": 0.5, "shift": 0.2}


class Series(NamedTuple):
    values: Floats
    course: Floats  # Without the noise.
    period: float = 0.0  # Of a cycle, in points.
    whole: bool = False  # Its values are whole numbers.
    width: Floats | None = None  # Of the noise, where that depends much on the time.
    bursty: bool = False  # Its largest bursts are normal too.
    faults: dict[str, float] = FAULTS
    total: bool = False  # What is reported is the running sum.


def _habits(
    rng: Generator, calendar: Calendar, width: Floats | float, chance: float
) -> tuple[Floats, Floats]:
    """What a healthy system also does: small blips and steps, and jobs. `width` is that of its noise.

    Returns all of that, and the part that counts as its course.
    """
    count, extra = calendar.count, np.zeros(calendar.count)
    if maybe(rng, chance):
        for sign in (1, -1)[: rng.integers(1, 3)]:
            blips = events(
                rng,
                count,
                between(rng, 20, min(400, 30 + calendar.per_day)),
                between(rng, 1, 12),
                rng.uniform(0.15, 0.45),
            )
            extra += sign * between(rng, 1.5, 4.5) * blips
    if maybe(rng, 0.5 * chance):
        steps = (rng.random(count) < 1 / between(rng, 200, 3000)) * rng.normal(0, between(rng, 0.5, 2), count)
        extra += steps.cumsum() - smoothed(steps.cumsum(), between(rng, 100, 3000))
    runs = np.zeros(count)
    if maybe(rng, 0.28) and calendar.per_day > 1:
        runs = between(rng, 3, 80) * jobs(rng, calendar) * rng.choice([1, 1, 1, 1, -0.3])
    # Between jobs that keep to the clock, a fault need not be as large as they are.
    return (extra + runs) * width, runs * width * (calendar.timed and maybe(rng, 0.7))


def traffic(rng: Generator, calendar: Calendar, load: Floats | None = None) -> Series:
    """Requests, orders, or the use of a resource."""
    level = demand(rng, calendar) if load is None else load
    if maybe(rng, 0.25):
        closed = np.quantile(level, rng.uniform(0.2, 0.6)) * (calendar.per_day > 1 and maybe(rng, 0.25))
        calendar.note_firsts((np.arange(calendar.count) < 1.2 * calendar.per_day) * bool(closed))
        course = np.maximum(level - closed, 0) * between(rng, 3, 3000)
        rate = course * np.exp(rng.choice([0, between(rng, 0.02, 0.4)]) * noise(rng, calendar.count))
        habits, runs = _habits(rng, calendar, np.sqrt(course), 0.4)
        return Series(
            rng.poisson((rate + habits).clip(0, 1e9)) * 1.0, np.maximum(course + runs, 0), whole=True
        )
    width = between(rng, 0.004, 0.15) * level ** rng.choice([0, 0.5, 0.5, 1])
    if calendar.per_day == 1 and maybe(rng, 0.4):
        width = width * np.where((calendar.seconds // 86_400 + 3) % 7 >= 5, between(rng, 2, 15), 1).clip(
            0, 0.25 / width.max()
        )
    habits, runs = _habits(rng, calendar, width, 0.6)
    if calendar.per_day > 200 and maybe(rng, 0.2):  # Clients that poll by the clock, while they are awake.
        teeth = np.exp(-between(rng, 1, 20) * (calendar.seconds / rng.choice([900, 1800, 3600]) % 1))
        awake = np.clip(
            (level - np.quantile(level, rng.uniform(0.1, 0.6))) / (0.2 * level.std() + 1e-9), 0, 1
        )
        habits = habits + between(rng, 2, 12) * width * teeth * awake
    values, level = level + width * noise(rng, calendar.count) + habits, np.maximum(level + runs, 0)
    if calendar.per_day > 1 and maybe(rng, 0.08):  # It is at its limit for part of the day.
        limit = np.quantile(level, rng.uniform(0.5, 0.9))
        values, level = np.minimum(values, limit), np.minimum(level, limit)
    return Series(np.maximum(values, 0), level, width=width if calendar.per_day == 1 else None)


def gauge(rng: Generator, calendar: Calendar, plain: bool = False) -> Series:
    """A temperature, a queue, or memory: level, but for drift."""
    count, course = calendar.count, np.full(calendar.count, between(rng, 6, 1000))
    plain = plain or maybe(rng, 0.5)
    if not plain and maybe(rng, 0.7):
        course += between(rng, 0.3, 30) * (wander, swell)[rng.integers(2)](rng, count, between(rng, 10, 5000))
    if maybe(rng, 0.15):
        course += rng.choice([-1, 1, 1]) * between(rng, 0.001, 0.1) * np.arange(count)
    if maybe(rng, 0.2 if plain else 0.3):
        course += between(rng, 1, 4 if plain else 20) * demand(rng, calendar)
    habits, runs = _habits(rng, calendar, 1, 0 if plain else 0.6)
    errors = noise(rng, count, 0.15 if plain else 0.5)
    if maybe(rng, 0.1):  # It walks at random.
        walk = errors.cumsum() - smoothed(errors.cumsum(), between(rng, 1000, 100_000))
        course, errors = course + smoothed(walk, 4) - walk.min(), walk - smoothed(walk, 4)
    values, course = course + errors + habits, course + runs
    if maybe(rng, 0.15):
        grain = between(rng, 0.5, 8)
        return Series((values / grain).round(), course / grain, whole=True, faults=GAUGE_FAULTS)
    return Series(values, course, faults=GAUGE_FAULTS)


def latency(rng: Generator, calendar: Calendar, load: Floats | None = None) -> Series:
    """Positive and skewed, with bursts."""
    count, level = calendar.count, np.ones(calendar.count)
    if load is not None or maybe(rng, 0.5):
        level = (0.1 + (demand(rng, calendar) if load is None else load)) ** rng.uniform(-0.3, 1)
    if maybe(rng, 0.5):
        level = level * np.exp(between(rng, 0.03, 0.3) * wander(rng, count, between(rng, 30, 3000)))
    width = between(rng, 0.1, 0.9)
    values = np.exp(width * wander(rng, count, rng.choice([0, between(rng, 0.5, 10)])))
    if maybe(rng, 0.4):
        bursts = events(
            rng,
            count,
            between(rng, 8, max(10, min(400, calendar.per_day))),
            between(rng, 1, 6),
            rng.uniform(0.2, 0.9),
        )
        values += width * between(rng, 2, 15) * calendar.note_firsts(bursts)
    floor = rng.choice([0, 0, between(rng, 0.5, 10)])
    return Series(floor + level * values, floor + level)


def sparse(rng: Generator, calendar: Calendar) -> Series:
    """Errors, ratios of few requests, and work that comes in bursts."""
    count, kind = calendar.count, rng.choice(4, p=[0.22, 0.33, 0.25, 0.2])
    load = demand(rng, calendar) if kind == 1 or maybe(rng, 0.5) else np.ones(count)
    if kind == 0:
        rate = load * between(rng, 0.01, 3)
        clumps = rng.gamma(shape := between(rng, 0.3, 30), 1 / shape, count)
        return Series(rng.poisson(rate * clumps) * 1.0, rate, whole=True)
    if kind == 1:
        busiest = between(rng, 50, 5000)
        tries, chance = 1 + rng.poisson(load**2 * busiest), between(rng, 0.001, 0.05)
        return Series(
            rng.binomial(tries, chance) / tries, np.full(count, chance), width=(1 + load**2 * busiest) ** -0.7
        )
    if kind == 2:  # Spells of a few errors, between long silences.
        spells = events(rng, count, min(between(rng, 100, 800), count / 12), between(rng, 2, 100), 1)
        errors = rng.poisson(spells * rng.gamma(0.2, between(rng, 1, 15), count)) * 1.0
        calendar.note_firsts(errors, 3)
        return Series(errors, np.zeros(count), whole=True, bursty=True)
    bursts = events(
        rng,
        count,
        between(rng, 8, max(10, min(200, calendar.per_day))),
        between(rng, 1, 12),
        between(rng, 0.02, 0.7),
    )
    if maybe(rng, 0.3):  # The habit starts after a quiet opening.
        bursts[: rng.integers(min(count // 6, 500))] = 0
    idle = rng.choice([0, 0, between(rng, 0.005, 0.3)]) * np.exp(between(rng, 0.02, 0.4) * noise(rng, count))
    return Series(idle + calendar.note_firsts(bursts, 2), np.full(count, np.median(idle)))


def chatter(rng: Generator, calendar: Calendar, load: Floats | None = None) -> Series:
    """Mentions, retries, or the slowest request: bursts of all sizes, and one brings on the next."""
    count, scale = calendar.count, min(1, max(calendar.per_day / 288, 0.1))
    level = (demand(rng, calendar) if load is None else load) if maybe(rng, 0.5) else np.ones(count)
    gap, spread = between(rng, 8, 250) * scale + 3, rng.uniform(0.7, 1.5)
    bursts = sum(events(rng, count, gap * k, between(rng, 1, 4) * k, spread) for k in (1, 3))
    calm = rng.choice([0, 1, 1]) * np.exp(between(rng, 0.1, 0.7) * wander(rng, count, between(rng, 0.3, 30)))
    values = level * (calm + between(rng, 0.3, 4) * calendar.note_firsts(bursts, 1))
    if maybe(rng, 0.5):
        rate = between(rng, 0.3, 50)
        return Series(
            rng.poisson(rate * values) * 1.0, rate * level * np.median(calm), whole=True, bursty=True
        )
    return Series(values, level * np.median(calm), bursty=True)


def cycle(rng: Generator, calendar: Calendar) -> Series:
    """A machine, a heartbeat, or a garbage collector, which keeps its own time."""
    count, period = calendar.count, between(rng, 12, max(13, min(400, calendar.count / 25)))
    jitter = rng.choice([0, between(rng, 0.005, 0.1), between(rng, 0.005, 0.1)])
    period = period if jitter else round(period)
    turns = np.cumsum(np.exp(jitter * swell(rng, count, period * between(rng, 0.5, 4)))) / period + 1e-9
    phase = turns % 1
    kind = rng.choice(5, p=[0.3, 0.35, 0.15, 0.1, 0.1])
    if kind == 0:
        harmonics = range(1, rng.integers(2, 7))
        wave = sum(
            rng.uniform(0.3, 1) * k**-1.3 * np.sin(2 * np.pi * k * phase + rng.uniform(0, 7))
            for k in harmonics
        )
    elif kind == 1:
        bumps = [(1, between(rng, 0.7 / period, 0.1))] + [
            (rng.normal(0, 0.25), between(rng, 0.02, 0.15)) for _ in range(3)
        ]
        wave = sum(
            height * np.exp(-((((phase - rng.random() + 0.5) % 1 - 0.5) / width) ** 2))
            for height, width in bumps
        )
    elif kind == 2:
        wave = smoothed((phase < rng.uniform(0.15, 0.8)) * 1.0, rng.choice([0, period / 20]))
    else:
        wave = phase if kind == 3 else (phase < 1 / period) * 1.0
    wave = (wave - wave.min()) / np.ptp(wave)
    calendar.note_firsts((turns < 3) * 1.0)
    if jitter and maybe(rng, 0.45):  # Some beats are always of a second kind.
        odd = rng.random(int(turns[-1]) + 1) < max(between(rng, 0.05, 0.25), period / 1200)
        other = np.sin(rng.integers(2, 7) * np.pi * phase + rng.uniform(0, 7)) * np.sin(
            np.pi * phase
        ) ** between(rng, 2, 40)
        wave = wave + between(rng, 0.3, 3.5) * other * calendar.note_firsts(odd[turns.astype(int)] * 1.0, 3)
    if jitter:
        wave = wave * np.exp(between(rng, 0.01, 0.2) * swell(rng, count, period * between(rng, 1, 8)))
        wave = wave + between(rng, 0.005, 0.2) * swell(rng, count, period * between(rng, 1, 20))
    course = wave - wave.min() + between(rng, 0.02, 5)
    width = between(rng, 0.002, 0.06) * (course / course.max()) ** rng.choice([0, 0, 1])
    return Series(course + width * noise(rng, count, 0.25), course, period, faults=CYCLE_FAULTS)


def steady(rng: Generator, calendar: Calendar) -> Series:
    """Nothing but noise, often with a long tail, all of which is normal."""
    count, kind = calendar.count, rng.choice(4, p=[0.35, 0.35, 0.1, 0.2])
    if kind == 0:
        values = between(rng, 10, 1000) + rng.standard_t(rng.uniform(2.8, 6), count)
    elif kind == 1:
        values = np.exp(rng.uniform(0.4, 1) * wander(rng, count, rng.choice([0, 0, between(rng, 1, 8)])))
    elif kind == 2:
        values = rng.poisson(between(rng, 0.05, 5), count) * 1.0
    else:  # Ticks of one unit or, seldom, two. They may start late.
        values = (rng.random(count) < between(rng, 0.01, 0.1)) * (
            1.0 + (rng.random(count) < 0.4 * rng.random())
        )
        values[: rng.integers(min(count // 5, 600))] = 0
        calendar.note_firsts(values, 1)
        values = values * (1 + rng.choice([0, 0.02]) * rng.integers(-1, 2, count))
    return Series(values, np.full(count, np.median(values)), bursty=True, faults=GAUGE_FAULTS)


def total(rng: Generator, calendar: Calendar) -> Series:
    """Rows in a table, or bytes on a disk."""
    return traffic(rng, calendar)._replace(total=True)


def setting(rng: Generator, calendar: Calendar) -> Series:
    """A constant, but for rounding or slow ticks."""
    count, kind = calendar.count, rng.integers(4)
    course = np.full(count, rng.choice([0, 1, between(rng, 2, 1000)]))
    if kind == 0 and course[0] > 20:
        course = (course + between(rng, 0.3, 3) * swell(rng, count, between(rng, 200, 3000))).round()
    jitter = (rng.random(count) < between(rng, 1e-3, 0.1)) * between(rng, 1e-8, 1e-4) * (kind == 1)
    return Series(course * (1 + jitter), course)


KINDS: dict[Callable[[Generator, Calendar], Series], float] = {
    steady: 0.12,
    traffic: 0.27,
    gauge: 0.14,
    latency: 0.1,
    chatter: 0.09,
    sparse: 0.11,
    cycle: 0.1,
    total: 0.04,
    setting: 0.03,
}


def any_series(rng: Generator, calendar: Calendar) -> Series:
    kind = list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))]
    if not calendar.timed and maybe(rng, 0.55):
        kind = cycle
    return (traffic if calendar.per_day == 1 and kind in (cycle, sparse, chatter) else kind)(rng, calendar)
