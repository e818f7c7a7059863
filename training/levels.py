"""Which logits score 1, 2, 3 and 4."""

import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from streamer.model.plan import Weights
from training import examples, fitting
from training.faults import NORMAL, TROUBLE
from training.streams import stream

log = logging.getLogger("training")

CUTS = np.arange(-2, 8, 0.05)
POINTS_FOR_A_FALSE_ALERT = 10**4  # What a score of 4 promises, here over streams that are far from steady.
STEADY_SHARE = 0.8  # Of streams, in which no more than one normal point in 10^score scores so high.
CALM_POINTS = 30  # That part two false alerts.


class Tally(NamedTuple):
    """Of one stream of one feature. The arrays count at each of CUTS."""

    quantiles: NDArray[np.float64]  # Of the logits far from any fault; NaN if those are few.
    normal: int
    false_alerts: NDArray[np.int64]
    faults: int
    caught: NDArray[np.int64]


def measure(weights: Weights, seed: int) -> Tally:
    one = stream(seed, wide_share=0)
    work, verdicts = examples.run(one.values, one.times, weights)
    scored = np.isfinite(verdicts.score)
    logits = fitting.logits(weights.feature, work.feature_inputs[scored, 0])
    labels = examples.settled(one, work).labels[scored]

    steady = logits[~maximum_filter1d(labels != NORMAL, 201)][500:]
    quantiles = np.quantile(steady, [0.9, 0.99, 0.999]) if len(steady) >= 2000 else np.full(3, np.nan)
    before = np.r_[-np.inf, maximum_filter1d(logits, CALM_POINTS, origin=(CALM_POINTS - 1) // 2)[:-1]]
    high = (labels == NORMAL) & (logits >= CUTS[0])
    false_alerts = ((logits[high, None] >= CUTS) & (before[high, None] < CUTS)).sum(axis=0)
    spans = np.flatnonzero(np.diff(labels != NORMAL, prepend=False, append=False)).reshape(-1, 2)
    peaks = np.array([logits[start:end].max() for start, end in spans if TROUBLE in labels[start:end]])
    return Tally(
        quantiles,
        int((labels == NORMAL).sum()),
        false_alerts,
        len(peaks),
        (peaks[:, None] >= CUTS).sum(axis=0),
    )


def choose(tallies: list[Tally]) -> NDArray[np.float32]:
    """Scores 1 to 3 by how rare they are, and 4 by the false alerts that it may raise."""
    quantiles, *counts = zip(*tallies, strict=True)
    normal, false_alerts, faults, caught = map(sum, counts)
    alarm = np.argmax(false_alerts * POINTS_FOR_A_FALSE_ALERT <= normal)
    levels = np.array([*np.nanquantile(quantiles, STEADY_SHARE, axis=0), CUTS[alarm]], "f4")
    best = (2 * caught / (caught + faults + false_alerts)).max()
    log.info("levels %s catch %d of %d faults; the best F1 is %.3f", levels, caught[alarm], faults, best)
    assert (np.diff(levels) > 0).all(), "too few streams to set the levels"
    return levels
