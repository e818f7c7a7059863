"""Splits a batch where its keys' rules differ, and where a mute or a maintenance window begins or ends."""

import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Numbering, groups
from streamer.rulebook import NO_TIME, Profile, Rulebook, Treatment

Integers = NDArray[np.int64]

MODES = USUAL, MUTED, MAINTENANCE = range(3)


def split(batch: Batch, rules: Rulebook) -> Iterator[tuple[Profile, int, Integers]]:
    """(profile, mode, rows), in an order that keeps each key's rows in theirs."""
    numbering = Numbering()
    numbers = numbering.numbers(list(map(rules.find, batch.keys)))
    treatments: list[Treatment] = list(numbering)
    times = batch.times.astype("datetime64[us]", copy=False).view(np.int64)
    for number, rows in groups(numbers[batch.key_index]):
        profile, modes = treatments[number].profile, _modes(treatments[number], times[rows])
        if modes.min() == modes.max():
            yield profile, int(modes[0]), rows
            continue
        for turn, places in groups(_changes_before(batch.key_index[rows], modes) * len(MODES) + modes):
            yield profile, turn % len(MODES), rows[places]


def _modes(treatment: Treatment, times: Integers) -> Integers:
    profile, mute = treatment
    modes = np.full(len(times), USUAL)
    if mute:
        modes[np.where(times == NO_TIME, time.time() < mute.until, times < mute.until_point)] = MUTED
    modes[profile.in_maintenance(times)] = MAINTENANCE
    return modes


def _changes_before(keys: NDArray[np.int32], modes: Integers) -> Integers:
    """For each row, how often its key's mode has changed so far."""
    order = keys.argsort(kind="stable")
    total = np.cumsum(np.diff(modes[order], prepend=0) != 0)
    changes = np.empty_like(total)
    changes[order] = total - np.maximum.accumulate(total * (np.diff(keys[order], prepend=-1) != 0))
    return changes
