"""Usage: python -m training [--streams N] [--seed N] [--to FILE]"""

import argparse
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from streamer.model import network
from streamer.model.plan import Weights
from streamer.model.work import FEATURE_INPUTS, GAUGE_INPUTS, HIDDEN, POINT_INPUTS
from training import examples, fitting
from training.examples import Examples
from training.faults import NORMAL, TROUBLE
from training.streams import stream

log = logging.getLogger("training")

STEPS_FOR_A_STREAM = 4
WIDE_SHARE = 0.6  # Of the streams that teach the point's network, those with several features.
STEADY_SHARE = 0.9  # Of streams, in which no more than one normal point in 10^score scores so high.
CALM_POINTS = 20  # That part two false alerts.


def train(streams: int, seed: int) -> Weights:
    """The feature's network, then the point's on its verdicts, then the levels, each on new streams."""
    rng, seeds = np.random.default_rng(seed), np.arange(3 * streams).reshape(3, -1) + seed * 10**6
    blank = [np.zeros((inputs + HIDDEN + 4, HIDDEN), "f4") for inputs in (FEATURE_INPUTS, POINT_INPUTS)]
    weights, steps = Weights(*blank, np.arange(4, dtype="f4")), STEPS_FOR_A_STREAM * streams

    found = [
        part
        for one in map(stream, seeds[0])
        for part in examples.of_features(one, examples.run(one, weights)[0], rng)
    ]
    weights = weights._replace(feature=_fit(found, steps, seed, None))
    found = [
        examples.of_points(one, *examples.run(one, weights), rng)
        for one in (stream(each, WIDE_SHARE) for each in seeds[1, : streams // 2])
    ]
    weights = weights._replace(point=_fit(found, steps // 2, seed, GAUGE_INPUTS))
    return weights._replace(levels=_levels(weights, seeds[2, : streams // 3]))


def _fit(found: list[Examples], steps: int, seed: int, added: int | None) -> np.ndarray:
    inputs, targets, weights = map(np.concatenate, zip(*found, strict=True))
    log.info("fitting %d examples, %d of them trouble", len(targets), targets.sum())
    return fitting.fit(
        inputs, targets, weights, 0 * targets if added is None else inputs[:, added], steps, seed
    )


def _levels(weights: Weights, seeds: Iterable[int]) -> np.ndarray:
    """Scores 1 to 3 by how rare they are. An alarm starts where incident F1 is best."""
    cuts = np.arange(-4, 6, 0.1)
    quantiles, caught, false, faults, normal = [], np.zeros(len(cuts)), np.zeros(len(cuts)), 0, 0
    for one in map(stream, seeds):
        work, verdicts = examples.run(one, weights)
        scored = np.isfinite(verdicts.score)
        logits, labels = (
            examples.point_logits(weights, work.point_inputs[scored]),
            examples.settled(one, work).labels[scored],
        )
        calm = logits[labels == NORMAL]
        if len(calm) >= 2000:
            quantiles.append(np.quantile(calm, [0.9, 0.99, 0.999]))
        if one.kind == "table" or len(calm) <= CALM_POINTS:
            continue
        before = np.lib.stride_tricks.sliding_window_view(calm[:-1], CALM_POINTS).max(axis=1)
        high = calm[CALM_POINTS:] >= cuts[0]
        false += ((calm[CALM_POINTS:][high, None] >= cuts) & (before[high, None] < cuts)).sum(axis=0)
        normal += len(calm)
        for start, end in np.flatnonzero(np.diff(labels != NORMAL, prepend=False, append=False)).reshape(
            -1, 2
        ):
            if TROUBLE in labels[start:end]:
                caught, faults = caught + (logits[start:end].max() >= cuts), faults + 1
    f1 = 2 * caught / (caught + faults + false)
    best = f1.argmax()
    log.info(
        "F1 %.3f at logit %.1f: caught %d of %d; a false alert in %d points",
        f1[best],
        cuts[best],
        caught[best],
        faults,
        normal / max(false[best], 1),
    )
    levels = np.array([*np.quantile(quantiles, STEADY_SHARE, axis=0), cuts[best]], "f4")
    log.info("levels %s; F1 by cut %s", levels, f1[30:80:5].round(3))
    return levels


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--streams", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--to", type=Path, default=network.WEIGHTS_FILE)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    np.savez(options.to, **train(options.streams, options.seed)._asdict())


if __name__ == "__main__":
    main()
