import re

import numpy as np
import pytest

from streamer import Detector
from tests.conftest import records, run_streamer


def table(rng, count, keys=("a", "b")):
    """Two clusters for each key."""
    values = rng.choice([10, 50], (count, 1)) + rng.normal(size=(count, 2))
    return "host,x,y\n" + "".join(f"{keys[i % len(keys)]},{x},{y}\n" for i, (x, y) in enumerate(values))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    history = table(np.random.default_rng(0), 4000) + "a,9000,9000\n" + "rare,1,1\n"
    return folder, run_streamer("fit", "--key", "host", "--state", folder, stdin=history).stdout


def test_it_prints_iterations_cost_sizes_and_centres(fitted):
    _, printed = fitted
    assert re.search(
        r"a: 2,001 points; k-means on 2,000 normal ones converged in \d+ iterations, cost \d", printed
    )
    rows = np.array(re.findall(r"^ +\d+ +(\d+) +([\d.]+) +([\d.]+)$", printed, re.MULTILINE), float)
    assert (len(rows), rows[:, 0].sum()) == (48, 4000)
    assert (np.abs(np.abs(rows[:, 1:] - 30) - 20) < 4).all()
    assert "rare: 1 point, too few" in printed


def test_run_goes_on_with_no_warm_up_and_frozen_learns_nothing(fitted):
    folder, _ = fitted
    before = Detector.load(folder).portrait("a")
    points = table(np.random.default_rng(1), 2000) + "a,30,30\n"
    done = run_streamer("run", "--key", "host", "--state", folder, "--frozen", "--clusters", stdin=points)
    *normal, between = records(done.stdout)
    assert all(record["score"] < 4 and "alert" not in record for record in normal)
    assert between["alert"] == "firing"
    assert len({record["cluster"] for record in normal}) > 12
    np.testing.assert_array_equal(Detector.load(folder).portrait("a").centres, before.centres)


def test_it_overwrites_nothing(fitted):
    done = run_streamer("fit", "--state", fitted[0], stdin="1\n2\n", check=False)
    assert (done.returncode, "already holds models" in done.stderr) == (1, True)


def test_random_seeds_and_fewer_distinct_points_than_clusters(tmp_path):
    done = run_streamer("fit", "--state", tmp_path, "--seeding", "random", stdin="1\n2\n3\n" * 100)
    assert sorted(re.findall(r"^ +\d+ +100 +(\d)$", done.stdout, re.MULTILINE)) == ["1", "2", "3"]


def test_centres_come_from_after_a_lasting_change(tmp_path):
    values = np.random.default_rng(0).normal(size=3000) + 500 * (np.arange(3000) > 1000)
    run_streamer("fit", "--state", tmp_path, stdin="\n".join(map(str, values)))
    assert np.abs(Detector.load(tmp_path).portrait().centres - 500).max() < 5
