import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from streamer.model import lloyd

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("seeding", ["farthest", "random"])
def test_matches_scikit_learn_from_the_same_seeds(seeding):
    points, _ = make_blobs(3000, 5, centers=9, cluster_std=2, random_state=1)
    seeds = lloyd.seeds(points, 6, seeding, np.random.default_rng(0))
    ours, theirs = lloyd.fit(points, seeds, 0, 300), KMeans(6, init=seeds, n_init=1, tol=0).fit(points)
    np.testing.assert_allclose(ours.centres, theirs.cluster_centers_, atol=1e-6)
    assert ours.cost == pytest.approx(theirs.inertia_, rel=1e-5)
    assert ours.sizes.tolist() == np.bincount(theirs.labels_).tolist()
    assert ours.converged


def test_farthest_first_starts_in_the_middle():
    points = np.array([[0.0], [4], [5], [6], [11]])
    assert lloyd.seeds(points, 3, "farthest", RANDOM).ravel().tolist() == [5, 11, 0]


@pytest.mark.parametrize("seeding", ["farthest", "random"])
def test_fewer_distinct_points_than_clusters(seeding):
    points = np.repeat([[1.0], [2.0]], 10, axis=0)
    found = lloyd.fit(points, lloyd.seeds(points, 5, seeding, RANDOM), 0, 10)
    assert (sorted(found.centres.ravel()), found.sizes.tolist(), found.cost) == ([1, 2], [10, 10], 0)


def test_an_empty_cluster_takes_the_worst_served_point():
    found = lloyd.fit(np.array([[0.0], [1], [10]]), np.array([[1.0], [500]]), 0, 10)
    assert found.centres.ravel().tolist() == [0.5, 10]


def test_missing_values_are_left_out_of_means():
    found = lloyd.fit(np.array([[1, 4], [3, np.nan]]), np.zeros((1, 2)), 0, 10)
    assert found.centres.tolist() == [[2, 4]]


def test_it_stops_at_the_limit_and_says_so():
    points = RANDOM.normal(size=(500, 2))
    found = lloyd.fit(points, points[:8], 0, 2)
    assert (found.iterations, found.converged) == (2, False)
