"""What the model makes of generated streams, as examples to learn from."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from streamer.batch import Batch, Verdicts
from streamer.detector.scorer import Scorer
from streamer.model import signals
from streamer.model.evidence import FEATURE_WARM_UP
from streamer.model.lanes import WIDTH
from streamer.model.plan import Weights
from streamer.model.work import GAUGE_INPUTS, Work, workspace
from streamer.settings import Settings
from training.faults import ADAPTING, NORMAL, TROUBLE, UNKNOWN
from training.fitting import logits
from training.streams import Stream

Floats = NDArray[np.float32]

SINCE_CHANGE = 2 * GAUGE_INPUTS + 2 * WIDTH + 1  # Among a feature's inputs.
FAULT_WEIGHT = 2.0  # Against a false alarm of the same length.
LEAST_CHANCE = 0.01  # That a normal point is kept.


class Examples(NamedTuple):
    inputs: Floats
    targets: Floats
    weights: Floats


def point_logits(weights: Weights, inputs: Floats) -> Floats:
    return inputs[:, GAUGE_INPUTS] + logits(weights.point, inputs)


def run(stream: Stream, weights: Weights) -> tuple[Work, Verdicts]:
    """Score a stream, keeping the networks' inputs for every point."""
    count, width = stream.values.shape
    names = tuple(f"{j:03}" for j in range(width))
    scorer = Scorer(Settings(), weights=weights)
    bank, _ = scorer.table.add([""], names)
    bank.work = workspace(width, count)
    batch = Batch(np.arange(count), stream.times, [""], np.zeros(count, np.int32), names, stream.values)
    return bank.work, scorer.score(batch)


def settled(stream: Stream, work: Work) -> Stream:
    """A lasting change is normal from when the model accepts it, which does not depend on any weights."""
    places, labels = np.arange(len(stream.labels))[:, None], stream.feature_labels
    accepting = np.diff(work.feature_inputs[:, :, SINCE_CHANGE], axis=0, prepend=0) < 0
    accepted, changed = (np.maximum.accumulate(places * at) for at in (accepting, stream.changes))
    waiting = (labels == ADAPTING) & (accepted <= changed)
    whole = np.where(stream.labels == ADAPTING, UNKNOWN * waiting.any(axis=1), stream.labels)
    return stream._replace(
        feature_labels=np.where(labels == ADAPTING, UNKNOWN * waiting, labels), labels=whole
    )


def of_features(stream: Stream, work: Work, rng: Generator) -> list[Examples]:
    found = []
    for j, labels in enumerate(settled(stream, work).feature_labels.T):
        inputs = work.feature_inputs[:, j]
        habits = (
            inputs[:, 2 * WIDTH : 3 * WIDTH],
            inputs[:, GAUGE_INPUTS + 2 * WIDTH : GAUGE_INPUTS + 3 * WIDTH],
        )
        unusual = np.maximum(habits[0].max(axis=1), habits[1].max(axis=1))
        usable = inputs.any(axis=1) & (np.arange(len(labels)) > FEATURE_WARM_UP)
        found.append(
            _sample(inputs, labels, usable, (unusual / 1.9) ** 6, stream.values.shape[1] ** -0.5, rng)
        )
    return found


def of_points(stream: Stream, work: Work, verdicts: Verdicts, rng: Generator) -> Examples:
    inputs = work.point_inputs
    unusual = (
        np.exp(inputs[:, GAUGE_INPUTS] + 3)
        + (inputs[:, 2 * WIDTH : 3 * WIDTH][:, : signals.WORST].max(axis=1) / 2) ** 8
    )
    return _sample(inputs, settled(stream, work).labels, np.isfinite(verdicts.score), unusual, 1.0, rng)


def _sample(
    inputs: Floats,
    labels: NDArray[np.int8],
    usable: NDArray[np.bool_],
    chance: Floats,
    weight: float,
    rng: Generator,
) -> Examples:
    """Keep normal points by `chance`, and weigh them up to match. Most are plainly normal.

    A run of n faulty or striking points pages once, so it weighs only the root of n.
    """
    trouble, striking = labels == TROUBLE, (labels == NORMAL) & (chance > 1)
    lengths = np.where(
        trouble,
        _run_lengths(labels != NORMAL, trouble),
        _run_lengths(maximum_filter1d(striking, 5), striking),
    )
    chance = np.where(trouble, 1, np.clip(chance, LEAST_CHANCE, 1)) * np.minimum(1, 4 / np.sqrt(lengths))
    kept = usable & (labels >= NORMAL) & (rng.random(len(labels)) < chance * weight)
    weights = np.where(trouble, FAULT_WEIGHT, 1) / np.sqrt(lengths) / chance
    return Examples(inputs[kept], trouble[kept].astype("f4"), weights[kept].astype("f4"))


def _run_lengths(inside: NDArray[np.bool_], counted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each counted point, how many its run has; 1 for the others."""
    runs = np.cumsum(np.diff(inside, prepend=False))
    return np.where(counted, np.bincount(runs, counted)[runs], 1)
