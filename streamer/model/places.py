"""A point among the key's prototypes of points: its k-means centres and its map."""

import math
from typing import NamedTuple

from streamer.model import gauges, kmeans, scaler, som
from streamer.model.compile import kernel
from streamer.model.layout import Floats, Model
from streamer.model.prototypes import nearest
from streamer.model.signals import CENTRE, CLUSTER, VALUE
from streamer.model.work import Work

FARTHEST = 10.0  # Deviations. One wild feature must not decide where the others belong.
NEAR = 0.01  # Squared deviations for each feature: a point this near to a centre founds no cluster.
ASTRAY = 2.5  # Times the habitual peak of the distance to the nearest centre.
MASS_SPAN = 8192  # Points between fadings of the masses.

MAP_RATE, MAP_RATE_FLOOR, MAP_RATE_POINTS = 0.5, 0.01, 10.0
# A wide radius keeps the map stiff. It follows the crowd, and leaves small groups to k-means.
MAP_RADIUS, MAP_RADIUS_FLOOR, MAP_RADIUS_POINTS = 2.0, 0.7, 50.0


class Placement(NamedTuple):
    """Where a point lies. Distances are squared, in deviations."""

    width: int  # Features that take part.
    cluster: int
    cell: int
    to_centre: float
    to_crowd: float  # To the centres that hold much of the mass.
    to_map: float
    to_mean: float


@kernel
def take(model: Model, work: Work, j: int, value: float) -> None:
    """Make a value part of the point in hand."""
    feature = model.features[j]
    variance = feature.variance + (scaler.FLOOR * feature.resolution) ** 2
    limit = FARTHEST * math.sqrt(variance)
    work.point[j], work.weights[j] = max(feature.mean - limit, min(value, feature.mean + limit)), 1 / variance


@kernel
def locate(model: Model, work: Work, grid: Floats) -> Placement:
    width, to_mean = 0, 0.0
    for j in range(len(work.point)):
        width += work.weights[j] > 0
        to_mean += work.weights[j] * (work.point[j] - model.features[j].mean) ** 2
    cluster, to_centre, to_crowd = nearest(model.centres, model.masses, work.point, work.weights, 0.1 * width)
    cell, to_map, _ = nearest(model.map, grid[som.IN_USE], work.point, work.weights, 0.0)
    return Placement(width, cluster, cell, float(to_centre), float(to_crowd), float(to_map), to_mean)


@kernel
def is_astray(model: Model, place: Placement) -> bool:
    return place.width > 1 and place.to_centre > place.width * (ASTRAY * model.gauge.long_habit[CENTRE]) ** 2


@kernel
def learn(model: Model, work: Work, grid: Floats, clusters: int, place: Placement) -> None:
    """Features that are out of bounds, or were pulled in, count as missing."""
    head, gap, width = model.head, 0.0, 0
    for j in range(len(work.point)):
        reach, strain = work.residuals[j].reach, model.residuals[j].strain
        pulled_in = work.weights[j] * (work.point[j] - work.readings[j].value) ** 2 > NEAR
        if pulled_in or max(reach[VALUE], reach[CLUSTER]) > 1 or strain[CLUSTER] > 2 * gauges.STRAINED:
            work.weights[j] = 0
        gap += work.weights[j] * (work.point[j] - model.centres[j, place.cluster]) ** 2
        width += work.weights[j] > 0
    if not width:
        return
    head.learned += 1
    gap = gap if gap > NEAR * width or head.learned == 1 else 0.0
    kmeans.learn(model, clusters, place.cluster, gap + (head.learned == 1), work.point, work.weights, True)
    move_map(model, grid, work, place.cell, head.learned)
    if head.learned % kmeans.BATCH == 0:
        kmeans.finish_batch(model)
    if head.learned % MASS_SPAN == 0:
        kmeans.fade(model.masses)
        kmeans.fade(model.hits)


@kernel
def move_map(model: Model, grid: Floats, work: Work, cell: int, points: int) -> None:
    rate = som.decayed(MAP_RATE, MAP_RATE_FLOOR, points, MAP_RATE_POINTS)
    radius = som.decayed(MAP_RADIUS, MAP_RADIUS_FLOOR, points, MAP_RADIUS_POINTS)
    som.learn(model.map, grid, cell, work.point, work.weights, rate, radius)
    model.hits[cell] += 1
