"""Scores a very wide model at the cost of the features in play.

A feature that is still opening has no part in a row that lacks it, and no such row changes it.
So a crowd of one-off fields can sit out a run of rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Verdicts
from streamer.detector.bank import Bank
from streamer.detector.features import CROWD, Integers
from streamer.detector.runner import Runner
from streamer.detector.table import BY_FEATURE
from streamer.model.layout import OPENING, Model
from streamer.model.plan import Plan, Rows
from streamer.model.queues import MAX_FEATURES, Queues
from streamer.settings.detection import ModelSettings

WIDE = 8 * CROWD  # Features, and rows in a run, from which that pays for the copying.
LEAST_ROWS = 16


def run(
    runner: Runner, bank: Bank, plan: Plan, points: Rows, queues: Queues, turns: Integers, out: Verdicts
) -> None:
    """As `runner.run`."""
    if bank.width < WIDE:
        runner.run(bank, plan, points, queues, turns, out)
        return
    every, columns = np.asarray(plan.rules)["code"], points.values.shape[1]
    for key, slot in turns.tolist():
        codes = every[key * columns : (key + 1) * columns] if len(every) > columns else every
        rows = queues.rows[queues.heads[key] : queues.ends[key]]
        if len(rows) >= LEAST_ROWS:
            chosen = _in_play(bank, slot, codes[np.isfinite(points.values[rows]).any(axis=0)])
            if 2 * len(chosen) < bank.width:
                with _narrowed(bank, slot, chosen, runner.rules.settings.model) as part:
                    runner.run(
                        part, plan, _taken(bank, slot, codes, points), queues, np.array([[key, 0]]), out
                    )
                continue
        runner.run(bank, plan, points, queues, np.array([[key, slot]]), out)


def _taken(bank: Bank, slot: int, codes: Integers, points: Rows) -> Rows:
    """A full model passes over new features, where a narrower one would stop for them."""
    if bank.width < MAX_FEATURES:
        return points
    return points._replace(values=np.where(np.isin(codes, bank.codes[slot]), points.values, np.nan))


def _in_play(bank: Bank, slot: int, present: Integers) -> NDArray[np.intp]:
    """The model's features that count in rows with these name codes."""
    model = bank.rows[slot]
    playing = (model["features"]["opened"] == OPENING) | (model["blames"]["blamed"] != 0)
    playing[:CROWD] = True  # A narrower model would have more shapes for each.
    return np.flatnonzero(playing | np.isin(bank.codes[slot], present))


@contextmanager
def _narrowed(bank: Bank, slot: int, chosen: NDArray[np.intp], shape: ModelSettings) -> Iterator[Bank]:
    """A bank whose one model has only the chosen features. What it learns is copied back."""
    part = Bank(len(chosen), shape)
    part.codes[0] = bank.codes[slot, chosen]
    pairs = [
        (_bytes(bank, slot, name), _bytes(part, 0, name), chosen if name in BY_FEATURE else slice(None))
        for name in Model._fields
    ]
    for whole, some, rows in pairs:
        some[...] = whole[rows]
    yield part
    for whole, some, rows in pairs:
        whole[rows] = some


def _bytes(bank: Bank, slot: int, name: str) -> NDArray[np.uint8]:
    """One part of a model, with a row for each feature if it has those."""
    kind, offset, *_ = (bank.rows.dtype.fields or {})[name]
    return bank.bytes[slot, offset : offset + kind.itemsize].reshape(
        bank.width if name in BY_FEATURE else 1, -1
    )
