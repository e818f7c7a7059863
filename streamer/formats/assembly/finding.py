"""Finds in the first points of a file or pipe the times that their fields' names do not give away."""

from copy import copy

import numpy as np

from streamer.errors import StreamerError
from streamer.formats import names
from streamer.formats.assembly.dating import Dating, read_column
from streamer.formats.assembly.roles import FINER_TIME, FOUND_TIME, Rank, Role
from streamer.formats.patterns import matching
from streamer.formats.points import Column, Parsed
from streamer.formats.times import DATE, TimeReader, Times, from_digits, from_epochs

RECENT = np.datetime64("2005", "us"), np.datetime64("2040", "us")
NEAR, SAME_DAY = np.timedelta64(32, "D"), np.timedelta64(38, "h")  # A day, in any zone.
MIN_STEPS, MIN_UNNAMED_STEPS = 2, 8
MOSTLY = 0.8


def found_times(points: Parsed, roles: list[Role], dating: Dating, reader: TimeReader) -> dict[str, Rank]:
    """The ranks of the fields that prove to hold times, given those that `dating` took by name."""
    found: dict[str, Rank] = {}
    for column, role in zip(points.columns, roles, strict=True):
        if role.unlearned not in (None, "a time") or column.metadata or column.name in dating.sources:
            continue
        runs = _runs_like_time(column, dating.times)
        dated = runs or (column.text is not None and matching(column.text[:1], DATE).any())
        if (
            dated
            and role.time_rank
            and FINER_TIME not in found.values()
            and _is_finer(column, dating, reader)
        ):
            found[column.name] = FINER_TIME
        elif runs:
            found[column.name] = FOUND_TIME
    return found


def _runs_like_time(column: Column, own: Times) -> bool:
    """Whether it holds dates in digits or recent epochs, which move one way and keep near any `own` times.

    So may a large total, so the steps must also be equal, or the name must speak of time.
    """
    large = column.numbers > 1e7
    if len(numbers := column.numbers[large]) <= max(MIN_STEPS, MOSTLY * len(large)):
        return False
    if (times := from_digits(numbers)) is None:
        times = from_epochs(numbers)
        if not ((RECENT[0] < times) & (times < RECENT[1])).all():
            return False
    if (np.abs(times - own[column.rows[large]]) > NEAR).any():
        return False
    named, steps = names.speaks_of_time(column.name), np.diff(times).astype(np.int64)
    if len(steps := steps[steps != 0]) < (MIN_STEPS if named else MIN_UNNAMED_STEPS):
        return False
    alike = np.sign(steps) if named else steps
    return bool(np.unique(alike, return_counts=True)[1].max() >= MOSTLY * len(steps))


def _is_finer(column: Column, dating: Dating, reader: TimeReader) -> bool:
    """Whether it tells apart points that share only a day, or the time when their row or file was made."""
    own = dating.times
    if len(column.rows) < len(own) or np.isnat(own).any() or 2 * (distinct := len(np.unique(own))) > len(own):
        return False
    try:
        times = read_column(column, np.ones(len(own), np.bool_), copy(reader))
    except StreamerError:  # Nothing shows its order of day and month.
        return False
    if np.isnat(times).any() or len(np.unique(times)) < 2 * distinct + 1:
        return False
    if any(map(names.keeps_books, dating.sources)):
        return True
    local = reader.local(own)
    daily = (local == local.astype("M8[D]")).all() and (np.abs(times - own) < SAME_DAY).all()
    stamped = distinct == 1 and not any(names.words(name) in names.TIME_NAMES for name in dating.sources)
    return bool(daily or stamped) and not names.keeps_books(column.name)
