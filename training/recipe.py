"""The steps of training."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from streamer.model.plan import Weights
from streamer.model.work import FEATURE_INPUTS, HIDDEN, POINT_INPUTS
from training import examples, fitting, levels
from training.examples import Examples, Floats

log = logging.getLogger("training")

Found = TypeVar("Found")

STEPS_FOR_A_STREAM = 3
FEATURE_DECAY, POINT_DECAY = 0.1, 0.4  # The point's network has fewer incidents to learn from.


class Omission(NamedTuple):
    """Inputs that each network is to do without."""

    feature: tuple[int, ...] = ()
    point: tuple[int, ...] = ()


def train(streams: int, seed: int, omission: Omission) -> Weights:
    """The feature's network, then the point's on its verdicts, then the levels, each on new streams."""
    seeds = np.arange(3 * streams).reshape(3, -1) + seed * 10**6
    blank = [np.zeros((inputs + HIDDEN + 4, HIDDEN), "f4") for inputs in (FEATURE_INPUTS, POINT_INPUTS)]
    weights, steps = (
        Weights(*blank, np.array([-1, 0, 1, levels.ALARM_LOGIT], "f4")),
        STEPS_FOR_A_STREAM * streams,
    )

    found = _joined(_each(examples.of_features, weights, seeds[0]))
    weights = weights._replace(feature=_fit(found, steps, FEATURE_DECAY, seed, omission.feature))
    found = _joined(_each(examples.of_points, weights, seeds[1, : streams // 5]))
    weights = weights._replace(point=_fit(found, steps // 3, POINT_DECAY, seed, omission.point))
    steady = _each(levels.steady_logits, weights, seeds[2, : streams // 6])
    return weights._replace(levels=levels.choose(steady))


def _fit(found: Examples, steps: int, decay: float, seed: int, omitted: tuple[int, ...]) -> Floats:
    unused = np.array(omitted, int)
    found.inputs[:, unused] = 0
    weights = fitting.fit(*found, steps, decay, seed)
    weights[1 + unused] = 0
    return weights


def _each(job: Callable[[Weights, int], Found], weights: Weights, seeds: Iterable[int]) -> list[Found]:
    job(weights, 0)  # Compiles the model once, for all the workers.
    with ProcessPoolExecutor() as pool:
        return list(pool.map(partial(job, weights), seeds, chunksize=25))


def _joined(parts: list[Examples]) -> Examples:
    found = examples.joined(parts)
    log.info("fitting %d examples from %d streams", len(found.targets), len(parts))
    return found
