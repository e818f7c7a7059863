"""What the model makes of generated streams, as examples to learn from."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from streamer.batch import Batch, Verdicts
from streamer.detector.scorer import Scorer
from streamer.model import gauges, pooling, signals
from streamer.model.evidence import FEATURE_WARM_UP, SINCE_CHANGE
from streamer.model.lanes import WIDTH
from streamer.model.plan import Weights
from streamer.model.work import GAUGE_INPUTS, Work, workspace
from streamer.settings import Settings
from training.faults import ADAPTING, AFTERMATH, NORMAL, TROUBLE, UNKNOWN
from training.streams import Stream, stream

Floats = NDArray[np.float32]

PAST_HABIT = gauges.TO_HABIT + np.arange(WIDTH)  # Among a gauge's inputs.
LASTING = gauges.TO_LONG_HABIT + np.array([signals.BASE, GAUGE_INPUTS + signals.LEVEL])
GROWN_POINTS = 300
FAULT_WEIGHT = 2.2  # Of a fault's first point, in normal points.
AFTERMATH_RISK = 0.5
TABLE_WEIGHT = 0.15  # Tables have far more anomalies than other streams.
LEAST_CHANCE = 0.012  # That a normal point is kept.


class Examples(NamedTuple):
    inputs: Floats
    targets: Floats
    weights: Floats


def run(
    values: NDArray[np.float64], times: NDArray[np.datetime64], weights: Weights, kept_rows: int | None = None
) -> tuple[Work, Verdicts]:
    """Score a stream, keeping the networks' inputs for every point, or for the last `kept_rows`."""
    count, width = values.shape
    names = tuple(f"{j:03}" for j in range(width))
    scorer = Scorer(Settings(), weights=weights)
    bank, _ = scorer.table.add([""], names)
    bank.work = workspace(width, kept_rows or count)
    batch = Batch(np.arange(count), times, [""], np.zeros(count, np.int32), names, values)
    return bank.work, scorer.score(batch)


def settled(stream: Stream, work: Work) -> Stream:
    """A lasting change is normal from when the model accepts it, which does not depend on any weights."""
    places, labels = np.arange(len(stream.labels))[:, None], stream.feature_labels
    since = work.feature_inputs[:, :, SINCE_CHANGE]
    accepting = (np.diff(since, axis=0, prepend=0) < 0) & np.isfinite(stream.values)
    accepted, changed = (np.maximum.accumulate(places * at) for at in (accepting, stream.changes))
    onsets = np.maximum.accumulate(places * np.isin(labels, (NORMAL, ADAPTING)))
    spent = (labels >= TROUBLE) & (accepted > onsets)
    labels = np.where(spent, UNKNOWN, labels)
    waiting = (labels == ADAPTING) & (accepted <= changed)
    whole = np.where(stream.labels == ADAPTING, UNKNOWN * waiting.any(axis=1), stream.labels)
    whole = np.where((whole >= TROUBLE) & spent.any(axis=1) & (labels < TROUBLE).all(axis=1), UNKNOWN, whole)
    labels = np.where(labels == ADAPTING, UNKNOWN * waiting, labels)
    return (
        stream._replace(feature_labels=labels, labels=whole)
        if stream.kind == "table"
        else _fair(stream, work, labels, whole)
    )


def _fair(stream: Stream, work: Work, labels: NDArray[np.int8], whole: NDArray[np.int8]) -> Stream:
    """Relabel what someone who knew only the past could not call normal.

    Twice the record is trouble, whatever made it. What has long been far beyond habit is unknown.
    """
    ratios = (
        2
        ** work.feature_inputs[:, :, [*(gauges.TO_RECORD + np.array([signals.BASE, signals.SLOW])), *LASTING]]
        - 1
    )
    grown = np.arange(len(labels))[:, None] > GROWN_POINTS
    beyond = (labels == NORMAL) & (ratios[:, :, :2].min(axis=2) > 2)
    lasting = minimum_filter1d((ratios[:, :, 2] > 3) | (ratios[:, :, 3] > 4), 9, axis=0, origin=4)
    doubted = beyond | ((labels == NORMAL) & lasting)
    labels = np.where(beyond & grown, TROUBLE, np.where(doubted, UNKNOWN, labels))
    if stream.kind != "glitchy":
        whole = np.where((whole == NORMAL) & doubted.any(axis=1), UNKNOWN, whole)
    return stream._replace(feature_labels=labels, labels=whole)


def of_features(weights: Weights, seed: int) -> Examples:
    one, rng, found = stream(seed, wide_share=0.1), np.random.default_rng([seed, 1]), []
    work, _ = run(one.values, one.times, weights)
    for j, labels in enumerate(settled(one, work).feature_labels.T):
        inputs = work.feature_inputs[:, j]
        unusual = inputs[:, np.r_[PAST_HABIT, GAUGE_INPUTS + PAST_HABIT]].max(axis=1)
        usable = inputs.any(axis=1) & (np.arange(len(labels)) > FEATURE_WARM_UP)
        found.append(
            _sample(one, inputs, labels, usable, (unusual / 2.1) ** 6, one.values.shape[1] ** -0.5, rng)
        )
    return joined(found)


def of_points(weights: Weights, seed: int) -> Examples:
    one, rng = stream(seed, wide_share=1), np.random.default_rng([seed, 1])
    while one.values.shape[1] >= pooling.WIDE and not np.isnat(one.times[0]):  # The network has no say there.
        one = stream(int(rng.integers(10**9, 10**10)), wide_share=1)
    work, verdicts = run(one.values, one.times, weights)
    inputs, labels = work.point_inputs, settled(one, work).labels
    usable = np.isfinite(verdicts.score) & inputs[:, pooling.COUNTS :].any(axis=1)
    far = inputs[:, PAST_HABIT[: signals.WORST]].max(axis=1)
    unusual = np.exp(inputs[:, pooling.LOGITS] + 2) + (far / 2) ** 8
    return _sample(one, inputs, labels, usable, unusual, TABLE_WEIGHT if one.kind == "table" else 1.0, rng)


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _fault_weight(one: Stream) -> float:
    """A slow stream can be keener at the same alerts a week. A daily one less so: it knows little."""
    step = np.median(np.diff(one.times)) / np.timedelta64(5, "m")
    return FAULT_WEIGHT * (step**0.45 if 1 < step <= 12 else 2 if step > 12 else 1)


def _sample(
    one: Stream,
    inputs: Floats,
    labels: NDArray[np.int8],
    usable: NDArray[np.bool_],
    chance: Floats,
    weight: float,
    rng: Generator,
) -> Examples:
    """Keep normal points by `chance`, and weigh them up to match: most are plainly normal.

    A fault pages once, and should at once. So its n-th point weighs only 1 over the root of n.
    """
    root = np.ones(len(labels))
    for label in (TROUBLE, AFTERMATH):
        so_far = np.cumsum(labels == label)
        root = np.where(
            labels == label, np.sqrt(so_far - np.maximum.accumulate(so_far * (labels < TROUBLE))), root
        )
    chance = np.where(labels >= TROUBLE, np.minimum(1, 4 / root), np.clip(chance, LEAST_CHANCE, 1))
    kept = usable & (labels >= NORMAL) & (rng.random(len(labels)) < chance * weight)
    weights = np.where(labels == TROUBLE, _fault_weight(one), 1) / root / chance
    targets = np.where(labels == AFTERMATH, AFTERMATH_RISK, labels == TROUBLE)
    return Examples(inputs[kept], targets[kept].astype("f4"), weights[kept].astype("f4"))
