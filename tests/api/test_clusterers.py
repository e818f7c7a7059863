import numpy as np
import pytest
from minisom import MiniSom
from river import checks
from sklearn import cluster, datasets, preprocessing

from streamer import MiniBatchKMeans, SelfOrganisingMap


@pytest.fixture(scope="module")
def points():
    blobs, _ = datasets.make_blobs(6000, 6, centers=12, cluster_std=np.linspace(0.5, 3, 12), random_state=0)
    return preprocessing.scale(blobs)


def distances(points, model):
    centres = np.array([list(centre.values()) for centre in model.centers.values()])
    return np.linalg.norm(points[:, None] - centres, axis=2)


@pytest.mark.parametrize("kind", [MiniBatchKMeans, SelfOrganisingMap])
def test_rivers_estimator_checks(kind):
    checks.check_estimator(kind())


@pytest.mark.parametrize("kind", [MiniBatchKMeans, SelfOrganisingMap])
def test_one_by_one_and_as_an_array_agree(kind, points):
    single, whole = kind(), kind()
    for row in points[:500].tolist():
        single.learn_one(dict(enumerate(row)))
    whole.learn_array(points[:500])
    assert single.centers == whole.centers
    assert whole.predict_array(points[:50]).tolist() == distances(points[:50], whole).argmin(axis=1).tolist()
    assert single.predict_one(dict(enumerate(points[7]))) == whole.predict_array(points[7:8])[0]


def test_features_may_come_late_or_be_missing():
    model = MiniBatchKMeans(2)
    for i in range(200):
        model.learn_one({"a": 1e9 + i % 2} | ({"b": 5 + 10 * (i % 2)} if i > 3 else {}))
    assert sorted((round(c["a"] - 1e9, 1), round(c["b"])) for c in model.centers.values()) == [
        (0, 5),
        (1, 15),
    ]
    assert model.predict_one({"b": 14}) == model.predict_one({"a": 1e9 + 1})


def test_kmeans_cost_is_near_scikit_learns(points):
    ours = MiniBatchKMeans(16)
    ours.learn_array(points)
    theirs = cluster.MiniBatchKMeans(16, random_state=0).fit(points)
    assert (distances(points, ours).min(axis=1) ** 2).sum() <= 1.05 * theirs.inertia_


def test_quantisation_error_is_near_minisoms(points):
    ours, theirs = SelfOrganisingMap(5, 5), MiniSom(5, 5, 6, random_seed=0)
    ours.learn_array(points)
    theirs.train(points, len(points))
    assert distances(points, ours).min(axis=1).mean() <= 1.05 * theirs.quantization_error(points)
