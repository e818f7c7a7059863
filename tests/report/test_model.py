import numpy as np
import pytest
from scipy.spatial.distance import pdist

from streamer.detector.views import Portrait
from streamer.report import model


def portrait_of(centres, scale):
    features = tuple(f"f{n}" for n in range(centres.shape[1]))
    grid, masses = centres[:4].reshape(2, 2, -1), np.ones(len(centres))
    return Portrait(
        features, 100, centres.mean(axis=0), scale, centres, masses, grid, np.ones((2, 2)), *[scale] * 3, ()
    )


def test_the_u_matrix_is_the_mean_distance_to_the_neighbours():
    units = np.array([[0.0, 1, 3], [0, 5, 3]])[..., None]
    assert model.u_matrix(units) == pytest.approx(np.array([[1 / 2, 7 / 3, 1], [5 / 2, 11 / 3, 1]]))
    assert model.u_matrix(np.ones((1, 1, 4))).tolist() == [[0]]


def test_a_projection_keeps_the_distances_of_points_in_a_plane_whatever_their_units():
    random = np.random.default_rng(0)
    flat, scale = (
        random.normal(size=(10, 2)) @ random.normal(size=(2, 30)),
        10.0 ** random.integers(-6, 6, 30),
    )
    titles, places = model.project(portrait_of(flat * scale, scale), flat * scale, 2)
    assert pdist(places) == pytest.approx(pdist(flat))
    assert titles[0].startswith("PC1")


def test_the_3d_plot_of_large_values_survives_single_precision():
    portrait = portrait_of(np.arange(12.0).reshape(4, 3) + np.array([1e9, 0, 0]), np.ones(3))
    solid = model.clusters(portrait, [], model.Sampled(np.empty((0, 3)), np.empty(0, bool), []))["views"][1]
    assert (solid["axes"], solid["centres"][0]) == (["f0 from 1,000,000,000", "f1", "f2"], [0, 3, 6, 9])


def test_features_that_fit_the_axes_stay_in_their_units():
    centres = np.arange(12.0).reshape(4, 3) + 1e9
    titles, places = model.project(portrait_of(centres, np.ones(3)), centres, 3)
    assert (titles, places.tolist()) == (["f0", "f1", "f2"], centres.tolist())
