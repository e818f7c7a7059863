"""Finds the fields that name series which take turns without sharing their times."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from streamer.formats import names

MIN_POINTS = 8  # For each series, on average.
STEADY = 0.7  # The share of steps that are near the usual one, in a series with a clock of its own.
SMOOTHER = 3  # So many times smaller steps in a feature show that the series lie at different levels.

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def key_of_turns(ticks: Integers, labels: dict[str, Integers], amounts: list[Floats]) -> tuple[str, ...]:
    """Any column of text may be a state, a weekday or an event's kind, so two signs must agree.

    The signs: each series keeps a steady pace; the whole does not, or the fields are named like a source.
    For fields with such names, series that lie at different levels will do in place of the pace.
    """
    if not (timed := bool(np.diff(ticks).any())):  # Then only a fixed order of turns shows anything.
        ticks, amounts = np.arange(len(ticks)), []
    order = ticks.argsort(kind="stable")
    ticks, amounts = ticks[order], [amount[order] for amount in amounts]
    few = {
        name: codes[order]
        for name, codes in labels.items()
        if 0 < codes.max(initial=0) < len(ticks) / MIN_POINTS
    }
    sources = _fewest({name: codes for name, codes in few.items() if names.names_a_source(name)})
    for fields in dict.fromkeys([sources, _fewest(few), *((name,) for name in few)]):
        if not fields or _count(series := combined(few[name] for name in fields)) * MIN_POINTS > len(ticks):
            continue
        if 3 * np.count_nonzero(np.diff(series)) < len(series):
            continue
        paced = _is_steady(ticks, series)
        if all(map(names.names_a_source, fields)):
            if paced or any(_lie_apart(amount, series) for amount in amounts):
                return fields
        elif timed and paced and not _is_steady(ticks, np.zeros_like(series)) and _is_brisk(ticks):
            return fields
    return ()


def combined(fields: Iterable[Integers]) -> Integers:
    """A number for each combination of the fields' numbers."""
    series, *others = fields
    for codes in others:
        series = np.unique(series * (codes.max() + 1) + codes, return_inverse=True)[1]
    return series


def _count(series: Integers) -> int:
    return int(series.max()) + 1


def _fewest(fields: dict[str, Integers]) -> tuple[str, ...]:
    """Without those that only repeat what the others say. Row numbers and later fields go first."""
    kept, backwards = dict(fields), list(fields)[::-1]
    for name in sorted(backwards, key=names.numbers_rows, reverse=True):
        others = [codes for other, codes in kept.items() if other != name]
        if others and _count(combined(others)) == _count(combined(kept.values())):
            del kept[name]
    return tuple(kept)


def _steps(values: Integers | Floats, series: Integers) -> tuple[Floats, Integers]:
    """From each point to the next of its series, with that series."""
    order = series.argsort(kind="stable")
    same = np.diff(series[order]) == 0
    return np.abs(np.diff(values[order]))[same].astype(np.float64), series[order][1:][same]


def _is_steady(ticks: Integers, series: Integers) -> bool:
    steps, owners = _steps(ticks, series)
    middles = np.searchsorted(owners, owners) + np.bincount(owners)[owners] // 2
    usual = steps[np.lexsort((steps, owners))][middles]
    return bool((np.abs(steps - usual) < usual / 10).mean() >= STEADY)


def _is_brisk(ticks: Integers) -> bool:
    """Points that are hours apart fall unevenly into shifts and weekdays, which do keep a steady pace."""
    return bool(np.median(np.diff(ticks)) < 3600e6)


def _lie_apart(amount: Floats, series: Integers) -> bool:
    if 2 * (present := np.abs(amount) < 1e100).sum() < len(amount):
        return False
    within = _steps(amount[present], series[present])[0]
    return bool(SMOOTHER * within.mean() < np.abs(np.diff(amount[present])).mean())
