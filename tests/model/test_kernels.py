"""The compiled kernels against naive NumPy, and against River where the rules coincide."""

import numba
import numpy as np
import pytest
from river import cluster

from streamer.model import clustering, kmeans, layout, som
from streamer.model.lanes import store
from streamer.model.prototypes import distances, nearest
from streamer.model.queues import model_at
from streamer.model.work import workspace

POINTS = np.eye(3, dtype=np.float32)
PROTOTYPES = [(0.02, 0.01, 0.03), (0.01, 0.04, 0.07), (0.09, 0.02, 0.02)]
ONES = np.ones(3, np.float32)


def laid_out(prototypes):
    """(features, padded prototypes), and which are in use."""
    count, width = np.shape(prototypes)
    array = np.zeros((width, layout.padded(count)), np.float32)
    array[:, :count] = np.transpose(prototypes)
    return array, (np.arange(array.shape[1]) < count).astype(np.float32)


@numba.njit
def search(prototypes, in_use, point, weights):
    every = np.zeros(len(in_use), np.float32)
    for first in range(0, len(in_use), 8):
        store(every, first, distances(prototypes, first, point, weights))
    return nearest(prototypes, in_use, point, weights, 0.0)[:2], every


@numba.njit
def map_step(units, grid, winner, point, weights, rate, radius):
    som.learn(units, grid, winner, point, weights, rate, radius)


@numba.njit
def mini_batch(models, points, weights):
    model = model_at(models, 0)
    for point in points:
        kmeans.assign(model, nearest(model.centres, model.masses, point, weights, 0.0)[0], point, weights)
    kmeans.finish_batch(model)


def blank(features, clusters):
    return layout.Model(*layout.parts_of(np.zeros(1, layout.model_dtype(features, clusters, 1))))


def kmeans_at(centres, mass=1.0):
    models = blank(np.shape(centres)[1], len(centres))
    models.centres[0], in_use = laid_out(centres)
    models.masses[0] = mass * in_use
    return models


def test_worked_example_distances_and_winners():
    found = [search(*laid_out(PROTOTYPES), point, ONES) for point in POINTS]
    expected = [(0.961, 0.987, 0.829), (0.981, 0.927, 0.969), (0.941, 0.867, 0.969)]
    np.testing.assert_allclose([every[:3] for _, every in found], expected, atol=5e-4)
    assert [winner for (winner, _), _ in found] == [2, 1, 1]


def test_worked_example_neighbourhood():
    units, _ = laid_out(np.zeros((3, 3)))
    map_step(units, som.grid(1, 3), 0, ONES, ONES, 1.0, 0.5**0.5)  # At this radius, the weight is exp(-d²).
    np.testing.assert_allclose(units[0, :3], [1, 0.368, 0.018], atol=5e-4)


def test_at_radius_zero_the_map_takes_the_kmeans_step():
    (units, _), models = laid_out(PROTOTYPES), kmeans_at(PROTOTYPES, mass=3)
    map_step(units, som.grid(1, 3), 2, POINTS[0], ONES, 1 / 4, 0.0)
    mini_batch(models, POINTS[:1], ONES)
    np.testing.assert_allclose(units, models.centres[0], atol=1e-7)
    assert units[0, 2] == pytest.approx(0.09 + 0.91 / 4)


@pytest.mark.parametrize(("count", "width"), [(1, 1), (7, 3), (8, 2), (29, 40)])
def test_nearest_matches_numpy(count, width):
    rng = np.random.default_rng(count)
    prototypes, weights = rng.normal(size=(count, width)), rng.random(width, np.float32)
    for point in rng.normal(size=(50, width)).astype(np.float32):
        naive = ((prototypes - point) ** 2 * weights).sum(axis=1)
        (winner, distance), _ = search(*laid_out(prototypes), point, weights)
        assert (winner, distance) == (naive.argmin(), pytest.approx(naive.min(), rel=1e-3))


def test_map_matches_numpy():
    rng = np.random.default_rng(0)
    naive, cells = rng.normal(size=(15, 3)), np.array(list(np.ndindex(3, 5)))
    units, _ = laid_out(naive)
    for step, point in enumerate(rng.normal(size=(200, 3)).astype(np.float32)):
        rate, radius = 0.5 / (1 + step / 20), 2 / (1 + step / 40)
        winner = ((naive - point) ** 2).sum(axis=1).argmin()
        pull = rate * np.exp(-((cells - cells[winner]) ** 2).sum(axis=1) / (2 * radius**2))
        naive += pull[:, None] * (point - naive)
        map_step(units, som.grid(3, 5), winner, point, ONES, rate, radius)
    np.testing.assert_allclose(units[:, :15].T, naive, atol=1e-3)


def test_mini_batches_match_numpy_and_centres_are_true_means():
    rng = np.random.default_rng(1)
    held = [[seed] for seed in rng.normal(size=(5, 3))]
    models = kmeans_at([points[0] for points in held])
    for batch in rng.normal(size=(30, 16, 3)).astype(np.float32):
        fixed = np.array([np.mean(points, axis=0) for points in held])
        for point in batch:
            held[((fixed - point) ** 2).sum(axis=1).argmin()].append(point)
        mini_batch(models, batch, ONES)
    np.testing.assert_allclose(models.centres[0, :, :5].T, [np.mean(p, axis=0) for p in held], atol=1e-5)
    assert models.masses[0, :5].tolist() == [len(points) for points in held]


def test_at_its_floor_the_rate_is_constant_like_rivers():
    rng = np.random.default_rng(2)
    seeds = rng.normal(size=(4, 3))
    models, theirs = kmeans_at(seeds, kmeans.MAX_MASS), cluster.KMeans(4, halflife=1 / kmeans.MAX_MASS)
    for index, seed in enumerate(seeds):
        theirs.centers[index].update(enumerate(seed))
    for point in rng.normal(size=(1500, 3)).astype(np.float32):
        mini_batch(models, point[None], ONES)
        theirs.learn_one(dict(enumerate(point.tolist())))
    expected = [list(centre.values()) for centre in theirs.centers.values()]
    np.testing.assert_allclose(models.centres[0, :, :4].T, expected, atol=1e-4)
    assert np.abs(expected - seeds).max() > 0.05


def test_no_cluster_stays_dead_after_the_data_moves():
    rng = np.random.default_rng(4)
    models, work = blank(2, 4), workspace(2)
    for corner, count in ((0, 2000), (100, 300_000)):
        points = corner + 10 * rng.integers(2, size=(count, 2)) + rng.normal(0, 1, (count, 2))
        clustering.teach_kmeans(tuple(models), 4, points.astype(np.float32), work)
    centres = sorted(models.centres[0, :, :4].T.round().tolist())
    assert centres == [[100, 100], [100, 110], [110, 100], [110, 110]]
