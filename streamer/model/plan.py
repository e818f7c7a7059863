"""The user's settings, in the form that kernels read."""

from typing import Any, NamedTuple

import numpy as np

from streamer.model.layout import MAX_PERIODS

# What a call may change in a model.
LEARN = 0  # Everything.
FOLLOW = 1  # Only what follows the stream: running context, counters and incidents.
PEEK = 2  # Nothing.

OPTIONS = np.dtype(
    [
        ("mode", "i8"),
        ("clusters", "i8"),
        ("adapt_after", "i8"),
        ("periods", "i8"),
        ("period", "i8", MAX_PERIODS),  # Microseconds, shortest first; so are all times here.
        ("bins", "i8", MAX_PERIODS),
        ("first_bin", "i8", MAX_PERIODS),
        ("threshold", "f8"),
        ("fire_points", "i8"),
        ("fire_time", "i8"),
        ("resolve_points", "i8"),
        ("resolve_time", "i8"),
    ],
    align=True,
)

RULE = np.dtype(
    [
        ("code", "i8"),  # Stands for the column's name.
        ("ranked", "i8"),  # In rule i: the column with the i-th smallest code.
        ("counter", "i8"),
        ("direction", "i8"),  # 1 for rises only, -1 for falls only, 0 for both.
        ("min_change", "f8"),
        ("min_ratio", "f8"),
    ],
    align=True,
)


class Plan(NamedTuple):
    options: Any  # One OPTIONS record.
    rules: Any  # A RULE for each of the batch's columns.
    grid: Any  # From som.grid.


class Points(NamedTuple):
    values: Any  # (rows, columns)
    counters: Any  # Like `values`, or with no rows.
    times: Any
    local_times: Any  # As the clock on the wall shows them.
