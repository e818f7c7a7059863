import numpy as np
import pytest

from streamer.batch import FIRING, RESOLVED
from streamer.history.incidents import find
from tests.terminal.made_up import made_up


def incidents_of(results):
    batch, v = results
    found = find(batch.key_index, v.score, v.anomaly, v.alert, v.opened_point)
    return list(zip(*(column.tolist() for column in found), strict=True))


def naive(results):
    batch, v = results
    incidents, now = [], {}
    for row, key in enumerate(batch.key_index):
        if v.alert[row] == FIRING:
            now[key] = []
            incidents.append(now[key])
        if v.anomaly[row] or v.alert[row] == RESOLVED:
            now[key].append(row)
    for rows in incidents:
        bad = [row for row in rows if v.anomaly[row]]
        yield bad[0], max(bad, key=v.score.__getitem__), bad[-1], rows[-1], len(bad), rows != bad


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_a_walk_over_the_points(seed):
    random = np.random.default_rng(seed)
    results = made_up(random.exponential(2.5, 500).round(), random.integers(4, size=500), "abcd")
    assert incidents_of(results) == list(naive(results)) != []


def test_a_calm_stream_has_none():
    assert incidents_of(made_up([np.nan, 1, 2])) == []
