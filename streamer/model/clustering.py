"""K-means and the map on plain rows of points, in which NaN marks a missing value."""

import math

import numpy as np
from numpy.typing import NDArray

from streamer.model import kmeans, som
from streamer.model.compile import entry, kernel
from streamer.model.layout import Floats, Models
from streamer.model.prototypes import nearest
from streamer.model.queues import model_at
from streamer.model.work import Work

MASS_SPAN = 20_000  # Points between fadings of the masses.
RATE, RATE_FLOOR, RATE_POINTS = 0.5, 0.02, 100.0
RADIUS_POINTS = 100.0


@kernel
def _take(row: Floats, work: Work) -> None:
    for j in range(len(row)):
        there = math.isfinite(row[j])
        work.point[j], work.weights[j] = row[j] if there else 0, there


@entry
def find_nearest(
    prototypes: Floats,
    in_use: Floats,
    rows: Floats,
    work: Work,
    winners: NDArray[np.int64],
    distances: NDArray[np.float64],
) -> None:
    for i in range(len(rows)):
        _take(rows[i], work)
        winners[i], distances[i], _ = nearest(prototypes, in_use, work.point, work.weights, 0.0)


@entry
def teach_kmeans(models: Models, clusters: int, rows: Floats, work: Work) -> None:
    model = model_at(models, 0)
    for row in rows:
        _take(row, work)
        cluster, distance, _ = nearest(model.centres, model.masses, work.point, work.weights, 0.0)
        kmeans.learn(model, clusters, cluster, distance, work.point, work.weights, False)
        model.head.learned += 1
        if model.head.learned % kmeans.BATCH == 0:
            kmeans.finish_batch(model)
        if model.head.learned % MASS_SPAN == 0:
            kmeans.fade(model.masses)


@entry
def teach_map(
    models: Models, grid: Floats, radius: float, least_radius: float, rows: Floats, work: Work
) -> None:
    model = model_at(models, 0)
    for row in rows:
        _take(row, work)
        winner, _, _ = nearest(model.map, grid[som.IN_USE], work.point, work.weights, 0.0)
        rate = som.decayed(RATE, RATE_FLOOR, model.head.learned, RATE_POINTS)
        reach = som.decayed(radius, least_radius, model.head.learned, RADIUS_POINTS)
        som.learn(model.map, grid, winner, work.point, work.weights, rate, reach)
        model.head.learned += 1
