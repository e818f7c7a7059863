"""Batch k-means (Lloyd, 1982): assign every point, move each centre to its mean, and repeat."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.model import layout
from streamer.model.clustering import find_nearest
from streamer.model.work import workspace

Floats = NDArray[np.float64]
Seeding = Literal["farthest", "random"]


class Clustering(NamedTuple):
    centres: Floats  # (clusters, features)
    sizes: NDArray[np.int64]
    cost: float  # The sum of squared distances to the nearest centre.
    iterations: int
    converged: bool


def assign(points: NDArray, centres: NDArray) -> tuple[NDArray[np.int64], Floats]:
    """Each point's nearest centre, and its squared distance."""
    prototypes = np.zeros((centres.shape[1], layout.padded(len(centres))), np.float32)
    prototypes[:, : len(centres)] = centres.T
    in_use = (np.arange(prototypes.shape[1]) < len(centres)).astype(np.float32)
    winners, distances = np.empty(len(points), np.int64), np.empty(len(points))
    rows = np.require(points, np.float32, ("C", "W"))
    find_nearest(prototypes, in_use, rows, workspace(len(prototypes)), winners, distances)
    return winners, distances


def seeds(points: Floats, clusters: int, seeding: Seeding, random: np.random.Generator) -> Floats:
    """Distinct points; fewer than `clusters` if there are no more. Missing values become 0.

    Farthest-first starts from the point nearest to the mean.
    """
    rows = np.nan_to_num(points).astype(np.float32)
    chosen: list[np.intp] = []
    gaps = np.full(len(rows), np.inf)
    priority = -assign(rows, rows.mean(axis=0, keepdims=True))[1]
    while len(chosen) < clusters and gaps.any():
        chosen.append(priority.argmax() if seeding == "farthest" else random.choice(np.flatnonzero(gaps)))
        priority = gaps = np.minimum(gaps, assign(rows, rows[chosen[-1:]])[1])
    return rows[chosen].astype(np.float64)


def fit(points: Floats, centres: Floats, cutoff: float, max_iterations: int) -> Clustering:
    """Iterate from `centres` until none moves farther than `cutoff`. NaN marks a missing value."""
    rows, present = points.astype(np.float32), np.isfinite(points.T)
    columns = np.where(present, points.T, 0)
    winners, distances = assign(rows, centres)
    iterations, shift = 0, np.inf
    while shift > cutoff and iterations < max_iterations:
        _fill_empty(winners, distances, len(centres))
        sums, counts = (
            np.array([np.bincount(winners, column, len(centres)) for column in part]).T
            for part in (columns, present)
        )
        means = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
        shift = np.linalg.norm(means - centres, axis=1).max()
        centres, iterations = means, iterations + 1
        winners, distances = assign(rows, centres)
    sizes = np.bincount(winners, minlength=len(centres))
    return Clustering(centres, sizes, float(distances.sum()), iterations, bool(shift <= cutoff))


def _fill_empty(winners: NDArray[np.int64], distances: Floats, clusters: int) -> None:
    """Give each empty cluster one of the points that are served worst."""
    empty = np.flatnonzero(np.bincount(winners, minlength=clusters) == 0)[: np.count_nonzero(distances)]
    if len(empty):
        winners[np.argsort(-distances, kind="stable")[: len(empty)]] = empty
