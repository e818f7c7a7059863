"""Random ingredients of series."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]

HOUR, DAY = 3600, 86_400
# Seconds between points (0 for no times), the share of series, and their least and greatest lengths.
PACES = (
    (1, 0.06, 800, 6000),
    (10, 0.04, 1500, 12_000),
    (60, 0.18, 3000, 20_000),
    (300, 0.26, 1500, 10_000),
    (900, 0.04, 1000, 6000),
    (1800, 0.03, 1000, 5000),
    (HOUR, 0.14, 400, 3000),
    (DAY, 0.16, 150, 1000),
    (0, 0.09, 1500, 12_000),
)


def between(rng: Generator, low: float, high: float) -> float:
    """Evenly on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def maybe(rng: Generator, chance: float) -> bool:
    return bool(rng.random() < chance)


class Calendar:
    """The times of one stream's points."""

    def __init__(self, rng: Generator, longest: int = 10**9, step: int | None = None) -> None:
        drawn, _, least, most = PACES[rng.choice(len(PACES), p=[pace[1] for pace in PACES])]
        self.timed = (drawn if step is None else step) > 0
        self.step = (drawn if step is None else step) or int(rng.choice([60, 300, 1800]))
        self.count = min(int(between(rng, least, most)), longest)
        start = int(rng.integers(1.6e9, 1.8e9)) // self.step * self.step
        self.seconds = start + self.step * np.arange(self.count)
        self.per_day = DAY / self.step
        self._unforeseen = np.zeros(self.count, bool)

    def note_firsts(self, heights: Floats, times: int = 2) -> Floats:
        """Note the events that are well past all but `times - 1` of those before them. Returns `heights`."""
        records, sizes = [0.0] * min(times, 50), np.abs(heights)
        for start, end in np.flatnonzero(np.diff(sizes > 0, prepend=False, append=False)).reshape(-1, 2):
            if (peak := sizes[start:end].max()) > records[0]:
                self._unforeseen[start : end + 3] |= peak > 1.5 * records[0]
                records = sorted([*records[1:], peak])
        return heights

    def take_unforeseen(self) -> NDArray[np.bool_]:
        """What has been noted since the last call. Nobody who knew only the past could call it normal."""
        found, self._unforeseen = self._unforeseen, np.zeros(self.count, bool)
        return found


def smoothed(values: Floats, span: float) -> Floats:
    kept = np.exp(-1 / max(span, 1e-3))
    return lfilter([1 - kept], [1, -kept], values)


def wander(rng: Generator, count: int, span: float) -> Floats:
    """Gaussian with deviation 1, and a memory of `span` points."""
    kept = np.exp(-1 / max(span, 1e-3))
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=count), zi=[kept * rng.normal()])[0]


def swell(rng: Generator, count: int, span: float) -> Floats:
    """Like `wander`, but smooth."""
    places = np.arange(count) / max(span, 1) + rng.random()
    knots, at = rng.normal(size=int(places[-1]) + 2), places.astype(int)
    ease = 0.5 - 0.5 * np.cos(np.pi * (places - at))
    return knots[at] * (1 - ease) + knots[at + 1] * ease


def noise(rng: Generator, count: int, wildness: float = 0.5) -> Floats:
    """About 1 wide. With the chance `wildness` each, it is heavy-tailed or skewed, and comes in spells."""
    values = rng.normal(size=count) if maybe(rng, 0.93) else rng.uniform(-1.7, 1.7, count)
    if maybe(rng, wildness):
        skew = rng.uniform(0.2, 0.8)
        values = (
            rng.standard_t(rng.uniform(3, 9), count),
            (np.exp(skew * values) - 1) / skew,
            rng.gamma(2, 0.7, count) - 1.4,
        )[rng.integers(3)]
    if maybe(rng, 0.45):
        span = between(rng, 0.5, 8)
        values = smoothed(values, span) * np.sqrt(1 / np.tanh(0.5 / span))
        values = smoothed(values, between(rng, 1, 4)) if maybe(rng, 0.15) else values
    if maybe(rng, wildness):
        values = values * np.exp(rng.uniform(0.05, 0.4) * wander(rng, count, between(rng, 20, 1000)))
    return values


def pulse(rng: Generator, length: int) -> Floats:
    """The course of an event, which peaks at about 1."""
    along = (np.arange(length) + 0.5) / length
    course = (
        np.ones(length),
        np.ones(length),
        np.exp(-3 * along),
        np.sin(np.pi * along),
        np.minimum(1, 4 * along),
        along,
        1 - along,
    )[rng.integers(7)]
    if maybe(rng, 0.4):
        course = course * np.exp(rng.uniform(0.1, 0.7) * wander(rng, length, between(rng, 0.3, 5)))
    return course / course.max()


def events(rng: Generator, count: int, gap: float, length: float, spread: float) -> Floats:
    """Events at random times, `gap` apart on average, with log-normal heights around 1."""
    values, rate = np.zeros(count), np.full(count, 1 / gap)
    if maybe(rng, 0.5):
        rate *= np.exp(wander(rng, count, gap * between(rng, 1, 10)) - 0.5)
    starts = np.flatnonzero(rng.random(count) < rate)
    course, heights = pulse(rng, max(1, round(length))), np.exp(spread * rng.normal(size=len(starts)))
    stretches = np.exp(rng.uniform(0, 0.8) * rng.normal(size=len(starts)))
    for start, height, stretch in zip(starts, heights, stretches, strict=True):
        span = values[start : start + max(1, round(len(course) * stretch))]
        span[:] = np.maximum(span, height * course[np.arange(len(span)) * len(course) // max(len(span), 1)])
    return values


def day_course(rng: Generator, hours: Floats) -> Floats:
    """From 0 to 1 over the hours of a day."""
    hours = (hours - rng.uniform(0, 24)) % 24
    if maybe(rng, 0.25):
        length, ramp = rng.uniform(6, 16), between(rng, 0.05, 3)
        return np.clip(np.minimum(hours, length - hours) / ramp, 0, 1)
    grid, decay = np.linspace(0, 24, 481), rng.uniform(1, 2.5)
    harmonics = range(1, rng.integers(2, 9))
    course = sum(
        rng.uniform(0.4, 1) * k**-decay * np.cos(k * np.pi * grid / 12 + rng.uniform(0, 7)) for k in harmonics
    )
    return np.interp(hours, grid, ((course - course.min()) / np.ptp(course)) ** between(rng, 0.6, 2))


def demand(rng: Generator, calendar: Calendar) -> Floats:
    """What people ask of a system, about 1 at the daily peak."""
    count, per_day, lifelike = calendar.count, calendar.per_day, maybe(rng, 0.75)
    hours, days = calendar.seconds / HOUR, calendar.seconds // DAY
    if lifelike:
        hours = hours + between(rng, 0.03, 0.5) * swell(rng, count, per_day * rng.uniform(0.5, 1))
    if maybe(rng, 0.12):  # The clocks change.
        hours = hours + rng.choice([-1, 1]) * (np.arange(count) > rng.integers(count))
    floor = between(rng, 0.03, 0.9) if maybe(rng, 0.92) else 0.001
    course = day_course(rng, hours) if per_day > 1 else np.ones(count)
    if np.abs(np.diff(course)).max() > 0.05 or floor < 0.01:
        calendar.note_firsts(np.arange(count) < 1.2 * per_day)
    if maybe(rng, 0.55 if per_day > 1 else 0.85):
        weekend = smoothed(((days + 3) % 7 >= 5) * 1.0, per_day / 24 * between(rng, 1, 4))
        other = day_course(rng, hours) if per_day > 1 and maybe(rng, 0.1) else course
        change = other * rng.choice([0, *rng.uniform(0.3, 1.2, 4)]) - course
        course = course + weekend * change
        calendar.note_firsts((weekend > 0.05) * (np.abs(change).max() > 0.35), 1)
    level = floor + (1 - floor) * course
    if per_day <= 24 and maybe(rng, 0.2):
        dates = days.astype("datetime64[D]") + rng.integers(2)
        level = level * (
            1 + calendar.note_firsts(between(rng, 0.3, 3) * (dates == dates.astype("datetime64[M]")))
        )
    if lifelike:
        size = between(rng, 0.01, 0.15)
        level = level * np.exp(size * swell(rng, count, per_day * between(rng, 0.4, 6)))
        level = level * np.exp(size * rng.uniform(0, 0.6) * swell(rng, count, per_day / between(rng, 4, 24)))
        level = level * np.exp(size * rng.uniform(0, 0.4) * wander(rng, count, per_day / between(rng, 4, 50)))
        for day in np.unique(days)[
            rng.random(np.ptp(days) + 1) < 0.1 * (1 < per_day < 2000)
        ]:  # Some days are just different.
            bulge = np.exp(-(((calendar.seconds / DAY - day - rng.random()) / between(rng, 0.05, 0.6)) ** 2))
            level = level * np.exp(min(4 * size, 0.25) * rng.normal() * bulge)
        if 1 < per_day < 2000 and maybe(rng, 0.5):  # Releases move the level.
            moves = (rng.random(count) < 1 / (per_day * between(rng, 2, 10))) * rng.normal(
                0, min(3 * size, 0.18), count
            )
            level = level * np.exp(moves.cumsum() - smoothed(moves.cumsum(), per_day * between(rng, 1, 10)))
            calendar.note_firsts(np.convolve(moves != 0, np.ones(3))[:count], count)
    if maybe(rng, 0.3):
        level = level * np.exp(rng.normal(0.2, 0.6) * np.linspace(0, 1, count) * min(count / per_day / 30, 2))
    return level


def jobs(rng: Generator, calendar: Calendar) -> Floats:
    """Runs that keep a schedule, about 1 high."""
    periods = [
        p
        for p in (300, 900, 1800, HOUR, HOUR, 6 * HOUR, DAY, DAY, DAY, 7 * DAY)
        if 4 <= p / calendar.step <= (calendar.count / 5 if calendar.timed else 400)
    ]
    period = (rng.choice(periods) / calendar.step) if periods and maybe(rng, 0.7) else between(rng, 8, 600)
    values, course = (
        np.zeros(calendar.count),
        pulse(rng, round(between(rng, 1, max(1.1, min(period / 6, 40))))),
    )
    jitter, spread = rng.choice([0, 0, min(period / 20, 3)]), between(rng, 0.02, 0.3)
    for start in np.arange(rng.uniform(0, period), calendar.count, period):
        span = values[max(0, int(start + jitter * rng.normal())) :][: len(course)]
        span += course[: len(span)] * np.exp(spread * rng.normal())
    return calendar.note_firsts(values)
