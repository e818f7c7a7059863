"""The way into compiled code: a batch's rows, queued by key, go through their models.

Taking one key's points together keeps its model in the processor's cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Verdicts
from streamer.model.compile import entry, kernel, macro
from streamer.model.layout import Model, Models
from streamer.model.plan import Plan, Rows
from streamer.model.step import step
from streamer.model.work import Work

MAX_FEATURES = 10_000  # Of one key, over all its points.

Integers = NDArray[np.integer]


class Queues(NamedTuple):
    rows: Integers  # Key by key, each key's in input order.
    heads: Integers  # For each key, where its next row is in `rows`,
    ends: Integers  # and where its rows end.


def queue_up(key_index: Integers, keys: int) -> Queues:
    queues = Queues(np.empty(len(key_index), np.uint32), np.zeros(keys, np.int64), np.zeros(keys, np.int64))
    _fill(np.require(key_index, np.int32, ("C", "W")), *queues)
    return queues


@entry
def _fill(key_index: Integers, rows: Integers, heads: Integers, ends: Integers) -> None:
    for key in key_index:
        ends[key] += 1
    start = 0
    for key in range(len(ends)):
        count = ends[key]
        heads[key] = ends[key] = start
        start += count
    for row, key in enumerate(key_index):
        rows[ends[key]] = row
        ends[key] += 1


@entry
def score_queues(
    models: Models,
    codes: Integers,
    work: Work,
    plan: Plan,
    points: Rows,
    queues: Queues,
    turns: Integers,
    out: Verdicts,
) -> None:
    """`turns` has a row of (key, slot) for each queue to take. `codes` stand for each slot's feature names.

    A queue stops before a row with a feature that its model lacks. If keys do not share their columns,
    `plan` has the rules of each key's in turn.
    """
    settled = len(work.point) >= MAX_FEATURES  # So it is never widened.
    columns = points.values.shape[1]
    for turn in range(len(turns)):
        key, slot = turns[turn, 0], turns[turn, 1]
        model = model_at(models, slot)
        first = key * columns if len(plan.rules) > columns else 0
        rules = plan.rules[first : first + columns]  # type: ignore[index]
        own = Plan(plan.options, rules, plan.grid, plan.weights)  # type: ignore[arg-type]
        complete = _match_columns(codes[slot], own, work) == columns or settled
        while queues.heads[key] < queues.ends[key]:
            row = int(queues.rows[queues.heads[key]])
            if not complete and _has_new_feature(points.values[row], work):
                break
            step(model, own, work, points, row, out)
            queues.heads[key] += 1


@macro
def model_at(m: Models, slot: int) -> Model:
    return Model(
        m[0][slot], m[1][slot], m[2][slot], m[3][slot], m[4][slot], m[5][slot],
        m[6][slot], m[7][slot], m[8][slot], m[9][slot], m[10][slot], m[11][slot],
        m[12][slot], m[13][slot], m[14][slot], m[15][slot], m[16][slot], m[17][slot],
        m[18][slot],
    )  # fmt: skip


@kernel
def _match_columns(codes: Integers, plan: Plan, work: Work) -> int:
    """Set each reading's column, or -1. Returns how many have one."""
    matched, rules = 0, plan.rules
    for j in range(len(codes)):
        column = work.readings[j].column  # The last key's, which is usually right.
        if not (0 <= column < len(rules) and rules[column].code == codes[j]):
            low, high = 0, len(rules)
            while low < high:
                middle = (low + high) // 2
                low, high = (
                    (middle + 1, high) if rules[rules[middle].ranked].code < codes[j] else (low, middle)
                )
            column = (
                rules[low].ranked if low < len(rules) and rules[rules[low].ranked].code == codes[j] else -1
            )
        work.readings[j].column = column
        matched += column >= 0
    return matched


@kernel
def _has_new_feature(values: NDArray[np.float64], work: Work) -> bool:
    unclaimed = 0
    for column in range(len(values)):
        unclaimed += abs(values[column]) < math.inf
    for reading in work.readings:
        unclaimed -= reading.column >= 0 and abs(values[reading.column]) < math.inf
    return unclaimed > 0
