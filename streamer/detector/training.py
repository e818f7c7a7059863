"""Building models from history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Results, groups
from streamer.detector.bank import Names
from streamer.detector.scorer import Scorer
from streamer.model import layout, lloyd, pace
from streamer.model.refit import refit
from streamer.model.scaler import FLOOR

Floats = NDArray[np.float64]


class Method(NamedTuple):
    seeding: lloyd.Seeding
    cutoff: float  # In deviations.
    max_iterations: int
    seed: int


class Trained(NamedTuple):
    key: str
    features: Names
    points: int
    clustering: lloyd.Clustering | None  # Its centres are in the user's units. None for too few points.


class _Piece(NamedTuple):
    """One key's points in one batch."""

    features: Names
    observed: Floats
    anomaly: NDArray[np.bool_]


def train(scorer: Scorer, history: Iterable[Results], method: Method) -> Iterator[Trained]:
    """`history` is what `scorer` makes of the past, with `expected`. That pass learns scales and seasons.

    Each key's prototypes are then rebuilt from its normal points since its last lasting change.
    """
    pieces: dict[str, list[_Piece]] = defaultdict(list)
    for batch, verdicts in history:
        for index, rows in groups(batch.key_index.astype(np.int64)):
            first, present = rows[0], np.isfinite(verdicts.observed[rows])
            rows, columns = rows[present.any(axis=1)], np.flatnonzero(present.any(axis=0))
            names = tuple(batch.features[place] for place in batch.places[first, columns].tolist())
            piece = _Piece(names, verdicts.observed[np.ix_(rows, columns)], verdicts.anomaly[rows])
            pieces[batch.keys[index]].append(piece)
    for key in list(pieces):
        yield _train_key(scorer, key, pieces.pop(key), method)


def _train_key(scorer: Scorer, key: str, pieces: list[_Piece], method: Method) -> Trained:
    bank, slot = scorer.recall(key)
    model, names = bank.rows[slot], bank.features[slot]
    head, features = model["head"], model["features"]
    head["opened_point"] = head["streak"] = 0  # Nobody was told of the past's incidents.
    model["blames"] = 0
    normal = _joined(pieces, names)[head["changed_point"] :]
    normal = normal[np.isfinite(normal).any(axis=1)]
    if head["seen"] < head["warm_up"] or len(normal) < pace.WARM_UP // 2:
        return Trained(key, names, int(head["points"]), None)

    origin, unit = features["origin"], features["unit"]
    deviation = np.sqrt(features["variance"] + (FLOOR * features["resolution"]) ** 2)
    scale = unit * deviation * (features["opened"] == layout.OPENING)
    standard = np.divide(normal - origin, scale, out=np.zeros_like(normal), where=scale > 0)
    random = np.random.default_rng(method.seed)
    seeds = lloyd.seeds(standard, scorer.settings.model.clusters, method.seeding, random)
    clustering = lloyd.fit(standard, seeds, method.cutoff, method.max_iterations)

    for part in ("masses", "batch_counts", "batch_sums", "hits"):
        model[part] = 0
    model["centres"][:, : len(seeds)] = (clustering.centres * deviation).T
    model["masses"][: len(seeds)] = clustering.sizes
    refit(bank.models, slot, scorer.runner.grid, random.permutation(standard * deviation), bank.work)
    return Trained(
        key, names, int(head["points"]), clustering._replace(centres=origin + scale * clustering.centres)
    )


def _joined(pieces: list[_Piece], names: Names) -> Floats:
    """A row for each point, with NaN throughout for anomalies."""
    values, start = np.full((sum(len(piece.anomaly) for piece in pieces), len(names)), np.nan), 0
    place = {name: column for column, name in enumerate(names)}
    for piece in pieces:
        known = [column for column, name in enumerate(piece.features) if name in place]
        rows = np.flatnonzero(~piece.anomaly)
        columns = np.array([place[piece.features[column]] for column in known], np.intp)
        values[np.ix_(start + rows, columns)] = piece.observed[rows][:, known]
        start += len(piece.anomaly)
    return values
