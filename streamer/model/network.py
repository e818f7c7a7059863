"""The trained networks that weigh evidence: one for a feature, and one for the point as a whole.

Each has two hidden layers of rectified units, and gives a logit. Its weights are one array with a
column for each unit: the first layer's biases and then a row for each input, the same for the second
layer, the output's weights, and a last row that starts with the output's bias.
"""

import functools
from pathlib import Path

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, Lanes, lanes, larger, load, store, total
from streamer.model.layout import Floats, aligned
from streamer.model.plan import Weights
from streamer.model.work import HIDDEN

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")


@functools.cache
def trained() -> Weights:
    with np.load(WEIGHTS_FILE) as arrays:
        return Weights(*(aligned(arrays[name]) for name in Weights._fields))


@kernel
def logit(weights: Floats, inputs: Floats, hidden: Floats) -> float:
    at = 0
    for _ in range(2):
        at, inputs = _layer(weights, at, inputs, hidden), hidden
    result = lanes(0)
    for unit in range(0, HIDDEN, WIDTH):
        result += load(hidden, unit) * load(weights, at + unit)
    return total(result) + weights[-1, 0]


@kernel
def _layer(weights: Floats, at: int, inputs: Floats, outputs: Floats) -> int:
    """Returns where the next layer's weights start. Short chains of sums keep the processor busy."""
    a, b, c = load(weights, at), load(weights, at + WIDTH), load(weights, at + 2 * WIDTH)
    at += HIDDEN
    for quarter in range(len(inputs) // 4):
        four = inputs[4 * quarter], inputs[4 * quarter + 1], inputs[4 * quarter + 2], inputs[4 * quarter + 3]
        a += _sum_of_four(weights, at, four)
        b += _sum_of_four(weights, at + WIDTH, four)
        c += _sum_of_four(weights, at + 2 * WIDTH, four)
        at += 4 * HIDDEN
    store(outputs, 0, larger(a, 0))
    store(outputs, WIDTH, larger(b, 0))
    store(outputs, 2 * WIDTH, larger(c, 0))
    return at


@kernel
def _sum_of_four(weights: Floats, at: int, inputs: tuple[float, float, float, float]) -> Lanes:
    return (load(weights, at) * inputs[0] + load(weights, at + HIDDEN) * inputs[1]) + (
        load(weights, at + 2 * HIDDEN) * inputs[2] + load(weights, at + 3 * HIDDEN) * inputs[3]
    )
