"""What a frozen model cannot judge must not pass as normal."""

import logging
from collections.abc import Callable
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from streamer.batch import KIND_NAMES, MAX_REASONS, Batch, Verdicts
from streamer.detector.bank import Bank
from streamer.model.layout import OPENING
from streamer.model.plan import Plan

log = logging.getLogger(__name__)

Integers = NDArray[np.integer]

UNKNOWN = KIND_NAMES.index("unknown")


def flag_unknown(
    batch: Batch, bank: Bank, slots: Integers, rows_of: Callable[[int], Integers], plan: Plan, out: Verdicts
) -> None:
    """Make anomalies of points with a value that their model never learned. They open no incident.

    `rows_of` gives the rows just scored for a place in `slots`.
    """
    heads, threshold = bank.rows["head"], float(np.asarray(plan.options)["threshold"][0])
    warm = heads["seen"][slots] >= heads["warm_up"][slots]
    learned = (bank.rows["features"]["opened"][slots] == OPENING) & warm[:, None]
    for place in np.flatnonzero(~learned.all(axis=1)).tolist() if threshold < np.inf else ():
        known = set(compress(bank.features[slots[place]], learned[place].tolist()))
        rows = rows_of(place)
        present = np.isfinite(batch.values[rows]) & ~out.anomaly[rows, None]
        names = batch.names(rows[0]) if len(rows) else ()
        named = sorted((names[column], column) for column in np.flatnonzero(present.any(axis=0)).tolist())
        if columns := [column for name, column in named if name not in known]:
            _warn(bank.keys[slots[place]], names[columns[0]] if known else None)
            some = present[:, columns].any(axis=1)
            _flag(batch, rows[some], np.array(columns), threshold, out)


def _flag(batch: Batch, rows: Integers, columns: Integers, threshold: float, out: Verdicts) -> None:
    present = np.isfinite(batch.values[np.ix_(rows, columns)])
    first = np.argsort(~present, axis=1, kind="stable")[:, :MAX_REASONS]
    given, listed = np.take_along_axis(present, first, axis=1), slice(first.shape[1])
    out.anomaly[rows], out.score[rows] = True, np.fmax(out.score[rows], threshold)
    out.why_feature[rows], out.why_kind[rows], out.why_expected[rows] = -1, UNKNOWN, np.nan
    out.why_feature[rows, listed] = np.where(given, columns[first], -1)
    out.why_value[rows, listed] = batch.values[rows[:, None], columns[first]]
    out.why_share[rows] = 1 / present.sum(axis=1, keepdims=True)


@lru_cache(maxsize=4096)  # So that it is said once.
def _warn(key: str, feature: str | None) -> None:
    what = f"feature {feature!r} of key {key!r}" if feature is not None else f"key {key!r}"
    log.warning(
        "the frozen models have not learned %s, so its points are anomalies; train without --frozen", what
    )
