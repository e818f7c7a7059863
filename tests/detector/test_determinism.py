"""A key's results depend only on that key's points and the settings."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.batch import Results
from streamer.detector.scorer import Scorer
from streamer.settings import Settings
from tests.detector.series import batch, clock, detect

COUNT = 900
seeds = given(st.integers(0, 2**32))
quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def eventful(rng):
    """Spikes, a lasting shift, gaps, and a feature that comes late."""
    values = rng.normal([0, 50, 1e6], [1, 3, 10], (COUNT, 3))
    values[rng.integers(150, COUNT, 4), rng.integers(3, size=4)] += 200
    values[500:, 1] += 80
    values[rng.random(values.shape) < 0.05] = np.nan
    values[: rng.integers(300), rng.integers(3)] = np.nan
    return values


def outcomes(scorer, points):
    results = Results(points, verdicts := scorer.score(points))
    columns = zip(verdicts.score.astype(str), verdicts.alert, verdicts.cluster, verdicts.cell, strict=True)
    return [(*row, results.why(i)) for i, row in enumerate(columns)]


@quick
@seeds
def test_read_sizes_restarts_and_column_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    values, times, scorer, pieces = eventful(rng), clock(COUNT), Scorer(Settings()), []
    for rows in np.split(np.arange(COUNT), np.sort(rng.integers(COUNT, size=40))):
        order = rng.permutation(3)
        pieces += outcomes(
            scorer, batch(values[rows][:, order], None, ["abc"[j] for j in order], times[rows])
        )
        records, scorer = dict(scorer.snapshot(everything=True)), Scorer(Settings())
        scorer.load(records)
    assert pieces == outcomes(Scorer(Settings()), batch(values))
    assert any(alert for _, alert, *_ in pieces)


@quick
@seeds
def test_other_keys_and_their_features_change_nothing(seed):
    rng = np.random.default_rng(seed)
    keys = rng.permutation(np.repeat(["one", "two", "three"], COUNT))
    mixed, times = np.full((len(keys), 5), np.nan), clock(len(keys))
    alone = {}
    for first, key in enumerate(("one", "two", "three")):
        values, rows = eventful(rng), keys == key
        mixed[rows, first : first + 3] = values
        alone[key] = outcomes(Scorer(Settings()), batch(values, None, "abcde"[first:], times[rows]))
    together = outcomes(Scorer(Settings()), batch(mixed, keys, times=times))
    for key, expected in alone.items():
        assert [together[row] for row in np.flatnonzero(keys == key)] == expected


@quick
@seeds
def test_rescaling_a_feature_changes_nothing_beyond_rounding(seed):
    rng = np.random.default_rng(seed)
    values, scales = eventful(rng), 10 ** rng.uniform(-12, 12, 3)
    plain, rescaled = detect(values), detect(values * scales)
    np.testing.assert_allclose(rescaled.score, plain.score, atol=0.02)
    np.testing.assert_array_equal(rescaled.firing, plain.firing)
