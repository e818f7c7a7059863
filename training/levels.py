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
MOST_STREAMS = 0.9
LEAST_STEP = 0.5  # Between levels.
ALARM_LOGIT = 2.2  # Odds of 9 to 1 on trouble.


def steady_logits(weights: Weights, seed: int) -> Floats:
    one = stream(seed, wide_share=0)
    work, _ = examples.run(one.values, one.times, weights)
    steady = ~maximum_filter1d(examples.settled(one, work).labels != NORMAL, 2 * NEAR_A_FAULT + 1)
    return fitting.logits(weights.feature, work.feature_inputs[steady, 0][YOUTH:])


def choose(streams: list[Floats]) -> Floats:
    """Up to 3, one steady point in 10^score scores so high at the most, in most streams."""
    quantiles = [np.quantile(logits, [0.9, 0.99, 0.999]) for logits in streams if len(logits) >= LONG]
    highest = ALARM_LOGIT - LEAST_STEP * np.arange(3, 0, -1)
    return np.array([*np.minimum(np.quantile(quantiles, MOST_STREAMS, axis=0), highest), ALARM_LOGIT], "f4")
