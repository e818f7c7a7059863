"""K-means and the map on plain rows of points, in which NaN marks a missing value."""

import math
from typing import Any

from streamer.model import kmeans, som
from streamer.model.compile import entry, kernel
from streamer.model.layout import Models, Work
from streamer.model.prototypes import nearest
from streamer.model.queues import model_at

MASS_SPAN = 20_000  # Points between fadings of the masses.
RATE, RATE_FLOOR, RATE_POINTS = 0.5, 0.02, 100.0
RADIUS_POINTS = 100.0


@kernel
def _take(row: Any, work: Work) -> None:
    for j in range(len(row)):
        there = math.isfinite(row[j])
        work.point[j], work.weights[j] = row[j] if there else 0, there


@entry
def find_nearest(prototypes: Any, in_use: Any, rows: Any, work: Work, winners: Any, distances: Any) -> None:
    for i in range(len(rows)):
        _take(rows[i], work)
        winners[i], distances[i] = nearest(prototypes, in_use, work.point, work.weights)


@entry
def teach_kmeans(models: Models, clusters: int, rows: Any, work: Work) -> None:
    model = model_at(models, 0)
    for row in rows:
        _take(row, work)
        cluster, distance = nearest(model.centres, model.masses, work.point, work.weights)
        kmeans.learn(model, clusters, cluster, distance, work.point, work.weights, False)
        model.head.learned += 1
        if model.head.learned % kmeans.BATCH == 0:
            kmeans.finish_batch(model)
        if model.head.learned % MASS_SPAN == 0:
            kmeans.fade(model.masses)


@entry
def teach_map(models: Models, grid: Any, radius: float, least_radius: float, rows: Any, work: Work) -> None:
    model = model_at(models, 0)
    for row in rows:
        _take(row, work)
        winner, _ = nearest(model.map, grid[som.IN_USE], work.point, work.weights)
        rate = som.decayed(RATE, RATE_FLOOR, model.head.learned, RATE_POINTS)
        reach = som.decayed(radius, least_radius, model.head.learned, RADIUS_POINTS)
        som.learn(model.map, grid, winner, work.point, work.weights, rate, reach)
        model.head.learned += 1
