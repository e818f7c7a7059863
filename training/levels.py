"""Which logits score 1, 2, 3 and 4."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from streamer.model.plan import Weights
from training import examples, fitting
from training.examples import Floats
from training.faults import NORMAL
from training.streams import stream

YOUTH, NEAR_A_FAULT = 500, 100  # Points that are not steady.
LONG = 2000  # Points that a stream needs to have quantiles of its own.
MOST_STREAMS = 0.92


def steady_logits(weights: Weights, seed: int) -> Floats:
    one = stream(seed, wide_share=0)
    work, _ = examples.run(one.values, one.times, weights)
    steady = ~maximum_filter1d(examples.settled(one, work).labels != NORMAL, 2 * NEAR_A_FAULT + 1)
    return fitting.logits(weights.feature, work.feature_inputs[steady, 0][YOUTH:])


def choose(streams: list[Floats]) -> Floats:
    """One steady point in 10^score scores so high: in most streams up to 3, and over all of them for 4."""
    quantiles = [np.quantile(logits, [0.9, 0.99, 0.999]) for logits in streams if len(logits) >= LONG]
    alarm = np.quantile(np.concatenate(streams), 0.9999)
    levels = np.array([*np.quantile(quantiles, MOST_STREAMS, axis=0), alarm], "f4")
    assert (np.diff(levels) > 0).all(), "too few streams to set the levels"
    return levels
