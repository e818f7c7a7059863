"""What the model makes of generated streams, as examples to learn from."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from streamer.batch import Batch, Verdicts
from streamer.detector.scorer import Scorer
from streamer.model import gauges, pooling, signals
from streamer.model.context import SINCE_CHANGE
from streamer.model.evidence import FEATURE_WARM_UP
from streamer.model.lanes import WIDTH
from streamer.model.plan import Weights
from streamer.model.work import GAUGE_INPUTS, Work, workspace
from streamer.settings import Settings
from training.faults import ADAPTING, AFTERMATH, NORMAL, TROUBLE, UNKNOWN
from training.streams import Stream, stream

Floats = NDArray[np.float32]

SIGNALS = np.r_[
    :WIDTH, GAUGE_INPUTS : GAUGE_INPUTS + WIDTH
]  # Among a feature's inputs, plus a measure's start.
# Signals that show trouble by themselves, as the base and slow residuals do together.
TELLING = [signals.STEP, *(WIDTH + np.r_[signals.DRIFT, signals.ROUGHNESS, signals.FLAT])]
GROWN_POINTS = 30  # Since a change.
FAULT_WEIGHT = 2.2  # Of a fault's first point, in normal points.
AFTERMATH_RISK = 0.5
TABLE_WEIGHT = 0.3  # Tables have far more anomalies than other streams.
DOUBTFUL, UNHEARD_OF = 1.7, 2.5  # Records.
LASTING = 2.0  # Habits.
LONG_RUN = 100  # Points.
LEAST_CHANCE = 0.008  # That a normal point is kept.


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
    return stream._replace(feature_labels=_fair(work, labels), labels=whole)


def _fair(work: Work, labels: NDArray[np.int8]) -> NDArray[np.int8]:
    """Relabel what someone who knew only the past could not call normal, whatever made it."""
    sizes = work.feature_inputs[:, :, SIGNALS + gauges.TO_RECORD]
    unforeseen = sizes[:, :, [signals.BASE, signals.SLOW]].min(axis=2)
    records = 2 ** np.maximum(unforeseen, sizes[:, :, TELLING].max(axis=2) - 0.5) - 1
    grown = work.feature_inputs[:, :, SINCE_CHANGE] > np.log2(1 + GROWN_POINTS)
    doubted = np.where(grown & (records > UNHEARD_OF), TROUBLE, UNKNOWN)
    habits = 2 ** work.feature_inputs[:, :, SIGNALS + gauges.TO_LONG_HABIT] - 1
    lasting = habits[:, :, [signals.BASE, WIDTH + signals.DRIFT]].min(axis=2) > LASTING
    lasting |= habits[:, :, WIDTH + signals.LEVEL] > LASTING
    return np.where((labels == NORMAL) & ((records > DOUBTFUL) | lasting), doubted, labels)


def of_features(weights: Weights, seed: int) -> Examples:
    one, rng, found = stream(seed, wide_share=0.1), np.random.default_rng([seed, 1]), []
    work, _ = run(one.values, one.times, weights)
    for j, labels in enumerate(settled(one, work).feature_labels.T):
        inputs = work.feature_inputs[:, j]
        unusual = inputs[:, SIGNALS + gauges.TO_LONG_HABIT].max(axis=1)
        usable = inputs.any(axis=1) & (np.arange(len(labels)) > FEATURE_WARM_UP)
        found.append(
            _sample(one, inputs, labels, usable, (unusual / 1.9) ** 6, one.values.shape[1] ** -0.5, rng)
        )
    return joined(found)


def of_points(weights: Weights, seed: int) -> Examples:
    one, rng = stream(seed, wide_share=1, timed=False), np.random.default_rng([seed, 1])
    work, verdicts = run(one.values, one.times, weights)
    inputs, labels = work.point_inputs, settled(one, work).labels
    usable = np.isfinite(verdicts.score) & inputs[:, pooling.COUNTS :].any(axis=1)
    far = inputs[:, gauges.TO_HABIT :][:, : signals.WORST].max(axis=1)
    unusual = np.exp(inputs[:, pooling.LOGITS] + 1) + (far / 2) ** 8
    return _sample(one, inputs, labels, usable, unusual, TABLE_WEIGHT if one.kind == "table" else 1.0, rng)


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _fault_weight(one: Stream) -> float:
    """A slow stream can be keener at the same alerts a week. A daily one less so: it knows little."""
    step = np.median(np.diff(one.times)) / np.timedelta64(5, "m")
    return FAULT_WEIGHT * (step**0.45 if 1 < step <= 12 else 2 if step > 12 else 1)


def _places(counted: NDArray[np.bool_], going_on: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Each counted point's place in its run, from 1; 0 for the others."""
    so_far = np.cumsum(counted)
    return counted * (so_far - np.maximum.accumulate(so_far * ~going_on))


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

    A fault pages once, and should at once. So its n-th point weighs only 1 over the root of n. An odd but
    normal stretch pages once too, so past LONG_RUN its points weigh less and less.
    """
    troubled, odd = labels >= TROUBLE, (labels == NORMAL) & (chance > 0.6)
    nth = _places(labels == TROUBLE, troubled) + _places(labels == AFTERMATH, troubled)
    root = np.sqrt(nth.clip(1, 4 * LONG_RUN))
    fading = np.maximum(_places(odd, maximum_filter1d(odd, 9)) / LONG_RUN, 1)
    chance = np.where(labels >= TROUBLE, np.minimum(1, 4 / root), np.clip(chance, LEAST_CHANCE, 1) / fading)
    kept = usable & (labels >= NORMAL) & (rng.random(len(labels)) < chance * weight)
    weights = np.where(labels == TROUBLE, _fault_weight(one), 1) / (root * fading * chance)
    targets = np.where(labels == AFTERMATH, AFTERMATH_RISK, labels == TROUBLE)
    return Examples(inputs[kept], targets[kept].astype("f4"), weights[kept].astype("f4"))
