"""Faults, and their labels.

A fault is sized against the series' own habits, as someone looking at its chart would size it. Its
points are labelled from where it shows; a fault too faint to show is neither trouble nor normal.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from training.normal import Series
from training.parts import Calendar, Floats, between, maybe, pulse, wander

NORMAL, UNKNOWN, TROUBLE = 0, -1, 1
AFTERMATH = 2  # A lull in a fault, or the time just after it: more trouble is likely.
ADAPTING = -2  # Normal once the model has accepted the change.
FRESH = 20  # Points for which a change shows by being sudden, however the level wanders.
LASTING = 250  # Points of a change that are trouble, at the most: later it may have been accepted.


class Faulty:
    """A series into which faults are put."""

    def __init__(self, rng: Generator, calendar: Calendar, series: Series) -> None:
        self.rng, self.calendar, self.series = rng, calendar, series
        self.values, self.labels = series.values.copy(), np.zeros(calendar.count, np.int8)
        self.unforeseen = calendar.take_unforeseen()
        self.changes = np.zeros(calendar.count, bool)  # Where one that lasts begins or ends.
        self.positive = series.values.min() >= 0
        self.lasting = int(min(LASTING, max(2.5 * calendar.per_day, 8)))
        residual = series.values - series.course
        width = uniform_filter1d(np.abs(residual), 61) + 0.3 * np.abs(residual).mean() + 1e-12
        width, narrowest = (width, 0.5) if series.width is None else (series.width, 0)
        # How far it goes by habit on each side, point by point.
        rare = 0.0 if series.bursty else 0.7 / calendar.count
        least = max(
            series.whole * 1.0,
            0.01 * np.ptp(series.course),
            0.02 * np.abs(series.course).mean() * (residual.std() < 1e-3 * np.abs(series.course).mean()),
            1e-6,
        )
        self.reach = {}
        for side in (1, -1):
            steady, local = (
                np.quantile(side * residual, 1 - rare),
                np.quantile(side * residual / width, 1 - rare),
            )
            self.reach[side] = np.maximum(np.clip(local * width, narrowest * steady, 1.3 * steady), least)

    def add(self, start: int, length: int, size: float, kind: str | None = None) -> None:
        """`size` is in habitual reaches."""
        span = slice(start, min(start + length, len(self.values)))
        near = self.labels[max(start - 12, 0) : span.stop + 12]
        if (
            span.stop <= start
            or np.isin(near, (UNKNOWN, TROUBLE, AFTERMATH)).any()
            or self.changes[max(start - 3 * self.lasting, 0) :].any()
        ):
            return
        kinds, chances = zip(*self.series.faults.items(), strict=True)
        size = min(size, 6) if self.series.total else size  # Or the sum would be far off for good.
        getattr(self, kind or self.rng.choice(kinds, p=np.divide(chances, sum(chances))))(span, size)

    def fair_labels(self) -> NDArray[np.int8]:
        return np.where(self.unforeseen & (self.labels != TROUBLE), UNKNOWN, self.labels).astype(np.int8)

    def rise(self, span: slice, size: float) -> None:
        self._change(span, size * self.reach[1][span.start] * pulse(self.rng, _length(span)))

    def dip(self, span: slice, size: float) -> None:
        depth = size * self.reach[-1][span.start]
        depth = (
            min(depth, self.rng.uniform(0.5, 1) * self.series.course[span.start]) if self.positive else depth
        )
        self._change(span, -depth * pulse(self.rng, _length(span)))

    def outage(self, span: slice, size: float) -> None:
        left = self.rng.choice([0, 0, self.rng.uniform(0, 0.5)])
        self._change(span, (left - 1) * self.values[span])
        lowest = np.quantile(self.series.values, 0.001)
        if self.positive and self.values[span].max() < 0.15 * lowest:
            self.labels[span] = TROUBLE
        if maybe(self.rng, 0.3) and span.stop < len(self.values):  # What was held up comes at once.
            self.rise(slice(span.stop, min(span.stop + self.rng.integers(1, 6), len(self.values))), size / 3)

    def storm(self, span: slice, size: float) -> None:
        span = self._at_least(span, 12)
        swings = wander(self.rng, _length(span), between(self.rng, 0.1, 2))
        swings = (swings, np.abs(swings), np.maximum(swings - self.rng.uniform(0, 1), 0) * 2)[
            self.rng.integers(3)
        ]
        size = min(size, 8) * self.rng.uniform(0.4, 1)
        self._change(span, size * self.reach[1][span.start] * swings, 10)

    def stuck(self, span: slice, size: float) -> None:
        span = self._at_least(span, 30)
        repeats = np.diff(self.series.values) == 0
        self.values[span] = self.values[span.start]
        lively = repeats.mean() < 0.2 and uniform_filter1d(repeats * 1.0, 8).max() < 0.9
        self._label(span, (np.arange(_length(span)) >= 15) & lively, 10**9)

    def nudge(self, span: slice, size: float) -> None:
        """A small change that shows only by lasting."""
        span, side = self._at_least(span, 50), self.rng.choice([-1, 1])
        change = side * self.rng.uniform(0.6, 1.5) * self.reach[side][span.start]
        self._change(
            span,
            np.full(_length(span), change),
            10**9,
            self._shows_slowly(change, np.arange(_length(span)) >= 12),
        )

    def shift(self, span: slice, size: float) -> None:
        """A change that lasts for days, or for good."""
        length = int(self.lasting * between(self.rng, 1.5, 12)) if maybe(self.rng, 0.5) else len(self.values)
        span, side = self._at_least(span, length), self.rng.choice([-1, 1])
        before = self.values[span].copy()
        change = side * size * self.reach[side][span.start]
        if self.positive and (side < 0 or maybe(self.rng, 0.6)):
            change = before * np.clip(change / max(self.series.course[span.start], 1e-9), -0.9, 5)
        self._change(span, change + 0 * before)
        gain = max(np.polyfit(before, self.values[span], 1)[0], 0.1) if np.ptp(before) > 1e-6 else 1
        course = self.series.course.copy()
        course[span] = gain * course[span] + np.mean(self.values[span] - gain * before)
        self.series = self.series._replace(course=course)
        for reach in self.reach.values():
            reach[span] *= gain
        self._last(span, span.start + self.lasting)

    def leak(self, span: slice, size: float) -> None:
        span = self._at_least(span, int(self.lasting * between(self.rng, 0.3, 14)))
        change = np.linspace(0, max(size, 2) * self.reach[1][span.start], _length(span))
        self._change(span, change, 10**9, self._shows_slowly(change, change > 0.5 * self.reach[1][span]))
        if _length(span) > self.lasting:
            self._last(span, span.stop)

    def no_show(self, span: slice, size: float) -> None:
        """The level stays where it is, when it should have moved on."""
        span = self._at_least(
            span, int(self.series.period * self.rng.uniform(1.5, 12) or self.calendar.per_day / 3)
        )
        span = slice(span.start, min(span.stop, span.start + max(self.lasting, int(2 * self.series.period))))
        course = self.series.course
        level = (
            np.quantile(course, 0.2) if self.series.period and maybe(self.rng, 0.5) else course[span.start]
        )
        self._distort(span, level - course[span])

    def warp(self, span: slice, size: float) -> None:
        """A stretch of a cycle comes backwards, upside down, too small, or at the wrong speed."""
        span = self._at_least(
            slice(span.start, span.start), int(self.series.period * self.rng.uniform(0.4, 2))
        )
        course, along = self.series.course, np.arange(_length(span))
        piece, speed = course[span], self.rng.choice([0.5, 2, 3])
        other = (
            piece[::-1],
            2 * piece.mean() - piece,
            piece.mean() + (piece - piece.mean()) * self.rng.choice([0.3, 1.8]),
            np.interp(span.start + speed * along, np.arange(len(course)), course),
            uniform_filter1d(piece, max(3, len(piece) // 3)),
        )[self.rng.integers(5)]
        self._distort(span, other - piece)

    def _last(self, span: slice, normal_from: int) -> None:
        """Both ends of a long change are changes to get used to."""
        self.labels[normal_from : span.stop + 8 * self.lasting] = ADAPTING
        self.changes[span.start] = self.changes[span.stop - 1] = True

    def _distort(self, span: slice, change: Floats) -> None:
        if not self.series.period and span.start < 3 * self.calendar.per_day:
            return
        shows = np.abs(change) > np.maximum(
            1.5 * self.reach[1][span],
            (0.12 if self.series.period else 0.25)
            * np.ptp(self.series.course[max(span.start - 2000, 0) : span.stop]),
        )
        self._change(span, change, 10**9, shows)
        self.labels[span.stop : span.stop + int(self.series.period)] = UNKNOWN

    def _shows_slowly(self, change: Floats | float, shows: np.ndarray) -> np.ndarray:
        means = uniform_filter1d(self.series.values, int(np.clip(self.calendar.per_day / 8, 3, 30)))
        lag = round(self.calendar.per_day) if 1 < self.calendar.per_day < len(means) / 4 else len(means) // 4
        moves = min(np.std(means[lag:] - means[:-lag]) / 1.4, means.std())
        return shows & (np.abs(change) > 5 * moves)

    def _change(self, span: slice, change: Floats, memory: int = 1, shows: np.ndarray | None = None) -> None:
        values = self.values[span] + change
        values = np.maximum(values, 0) if self.positive else values
        values = values.round() if self.series.whole else values
        if shows is None:
            residual = values - self.series.course[span]
            beyond = np.maximum(residual / self.reach[1][span], -residual / self.reach[-1][span])
            shows = (beyond > 1) & (beyond.max(initial=0) > 1.5) & (values != self.values[span])
            shows &= self._shows_slowly(residual, shows) | (shows.cumsum() <= FRESH)
        self.values[span] = values
        self._label(span, shows, memory)

    def _label(self, span: slice, shows: np.ndarray, memory: int) -> None:
        """Trouble where it shows, and for `memory` points after."""
        last = np.maximum.accumulate(np.where(shows, np.arange(len(shows)), -(10**10)))
        self.labels[span] = np.where(np.arange(len(shows)) - last < memory, TROUBLE, UNKNOWN)
        after = self.labels[span.stop : span.stop + min(5 + len(shows) // 2, 40)]
        after[after == NORMAL] = UNKNOWN
        if shows.any():
            end = span.stop - shows[::-1].argmax()
            since = self.labels[span.start + shows.argmax() : end + min(5 + len(shows) // 6, 15)]
            since[since == UNKNOWN] = AFTERMATH

    def _at_least(self, span: slice, length: int) -> slice:
        return slice(span.start, min(max(span.stop, span.start + length, span.start + 2), len(self.values)))


def _length(span: slice) -> int:
    return max(span.stop - span.start, 0)


def starts(rng: Generator, calendar: Calendar) -> np.ndarray:
    """When faults begin: seldom, and sometimes in quick succession."""
    gap = between(rng, 350, 5000) * min(1, max(calendar.per_day / 288, 0.06) ** 0.85)
    firsts = rng.integers(calendar.count, size=rng.poisson(calendar.count / gap))
    again = [first + int(between(rng, 20, 200)) for first in firsts for _ in range(rng.geometric(0.7) - 1)]
    return np.sort(np.r_[firsts, again].astype(int))


def length(rng: Generator, calendar: Calendar) -> int:
    longest = min(LASTING, max(1.5 * calendar.per_day, 3))
    return int(
        between(rng, 1, min(longest, 30)) if maybe(rng, 0.8) else between(rng, longest / 8 + 1, longest)
    )


def size(rng: Generator) -> float:
    return between(rng, 1.6, 12) if maybe(rng, 0.8) else between(rng, 8, 300 if maybe(rng, 0.9) else 1e8)
