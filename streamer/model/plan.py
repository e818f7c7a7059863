"""The user's settings and the trained weights, in the form that kernels read."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.model.layout import MAX_PERIODS, Double, Floats, Long, Records

PerPeriod = Annotated[NDArray[np.int64], ("i8", MAX_PERIODS)]


class Options:
    """Times are in microseconds. A count of points that is 0 follows the stream's pace."""

    frozen: Long  # Nothing is learned; running context, counters and incidents still follow the stream.
    clusters: Long
    adapt_after: Long
    periods: Long  # Shortest first, and then the month.
    period: PerPeriod
    bins: PerPeriod
    first_bin: PerPeriod
    threshold: Double
    fire_points: Long
    fire_time: Long
    resolve_points: Long
    resolve_time: Long


class Rule:
    code: Long  # Stands for the column's name.
    ranked: Long  # In rule i: the column with the i-th smallest code.
    counter: Long  # 1 or -1 if the user has said that it is one, or is not.
    direction: Long  # 1 for rises only, -1 for falls only, 0 for both.
    min_change: Double
    min_ratio: Double
    above: Double
    below: Double


class Weights(NamedTuple):
    """See network.py."""

    feature: Floats
    point: Floats
    levels: Floats  # The logits that score 1, 2, 3 and 4.


class Plan(NamedTuple):
    options: Records[Options]  # One.
    rules: Records[Rule]  # One for each of the batch's columns.
    grid: Floats  # From som.grid.
    weights: Weights


class Rows(NamedTuple):
    values: NDArray[np.float64]  # (rows, columns)
    counters: NDArray[np.int8]  # Like `values`, or with no rows.
    support: NDArray[np.float32]  # The same.
    times: NDArray[np.int64]
    local_times: NDArray[np.int64]  # As the clock on the wall shows them.
