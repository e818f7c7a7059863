"""Fits one of the model's networks by gradient descent (Adam, by Kingma and Ba, 2015)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from streamer.model.work import HIDDEN

Floats = NDArray[np.float32]

BATCH = 1024
RATE = 0.006  # At the start; it falls to 0.
# Noise on the inputs, in their deviations, so that no weight leans on a quirk of the generator.
JITTER = 0.2


def fit(inputs: Floats, targets: Floats, weights: Floats, steps: int, decay: float, seed: int) -> Floats:
    """Minimise the weighted log loss. The result is as network.py reads it."""
    rng, mean, deviation = (
        np.random.default_rng(seed),
        inputs[::7].mean(axis=0, dtype="f8"),
        inputs[::7].std(axis=0, dtype="f8") + 0.1,
    )
    mean, deviation = mean.astype("f4"), deviation.astype("f4")
    sizes = (inputs.shape[1], HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 1)
    layers = [rng.normal(0, rows**-0.5, (rows + 1, columns)).astype("f4") for rows, columns in sizes]
    layers[-1][0] = -4  # Row 0 holds the biases.
    moments = [np.zeros((2, *layer.shape), "f4") for layer in layers]
    jitter = rng.normal(0, JITTER, (8 * BATCH, inputs.shape[1])).astype("f4")
    weights = weights / weights.mean()
    for step in range(1, steps + 1):
        rows, at = rng.integers(len(inputs), size=BATCH), rng.integers(7 * BATCH)
        values = [(inputs[rows] - mean) / deviation + jitter[at : at + BATCH]]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[1:] + layer[0], 0))
        logits = (values[-1] @ layers[-1][1:] + layers[-1][0])[:, 0]
        slope = ((expit(logits) - targets[rows]) * weights[rows] / BATCH)[:, None]
        rate = RATE * min(step / 100, 1 - step / (steps + 1))
        for layer, below, (first, second) in zip(layers[::-1], values[::-1], moments[::-1], strict=True):
            gradient = np.vstack([slope.sum(axis=0), below.T @ slope])
            if layer is not layers[0]:
                slope = slope @ layer[1:].T * (below > 0)
            first += 0.1 * (gradient - first)
            second += max(0.005, 1 / step) * (gradient * gradient - second) + 1e-30
            layer -= rate * first / (np.sqrt(second) + 1e-9)
            layer[1:] *= 1 - rate * decay
    layers[0][1:] /= deviation[:, None]
    layers[0][0] -= mean @ layers[0][1:]
    return np.vstack([*layers[:2], layers[2][1:].T, np.full(HIDDEN, layers[2][0, 0])]).astype("f4")


def logits(network: Floats, inputs: Floats) -> Floats:
    for _ in range(2):
        layer, network = np.split(network, [inputs.shape[1] + 1])
        inputs = np.maximum(inputs @ layer[1:] + layer[0], 0)
    return inputs @ network[0] + network[1, 0]
