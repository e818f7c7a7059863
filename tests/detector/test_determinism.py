"""A key's results depend only on that key's points and the settings."""

import json
from unittest import mock

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.batch import Results
from streamer.detector import runner
from streamer.detector.scorer import Scorer
from streamer.formats import encode
from streamer.formats.assembly import batching
from streamer.settings import Settings
from streamer.settings.output import Output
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


def fleet(rng, keys=120, rounds=400):
    """Each key has one to three features that no other has."""
    key_index = np.tile(np.arange(keys, dtype=np.int32), rounds)
    rows, columns = np.nonzero(np.arange(3) <= key_index[:, None] % 3)
    numbers = rng.normal(50, 1, len(rows)) + 500 * (rng.random(len(rows)) < 0.002)
    names = [f"m{place}" for place in range(3 * keys)]
    values = batching.Values(names, 3 * key_index[rows] + columns.astype(np.int32), rows, numbers)
    times = clock(rounds).repeat(keys)
    heads = batching.Heads(np.arange(len(times)), times, list(map(str, range(keys))), key_index, None)
    return heads, values.at(rng.random(len(rows)) < 0.9)


def written(scorer, batches):
    results = (Results(each, scorer.score(each, expected=True)) for each in batches)
    return [json.loads(line) for each in results for line in encode(each, Output(bands=True)).splitlines()]


@pytest.mark.parametrize("frozen", [False, True])
def test_keys_with_columns_of_their_own_score_the_same(frozen):
    rules = {
        "features": {"m1*": {"above": 52}, "m2*": {"direction": "down"}},
        "keys": {"7*": {"threshold": 9}},
        "state": {"frozen": frozen},
    }
    settings, points = msgspec.convert(rules, Settings), fleet(np.random.default_rng(0), rounds=150)
    packed = list(batching.batches(*points, packed=True))
    assert {each.values.shape[1] for each in packed} == {3}
    output = written(Scorer(settings), packed)
    assert output == written(Scorer(settings), batching.batches(*points))
    kinds = {why["kind"] for each in output for why in each.get("why", ())}
    assert ("unknown" if frozen else "limit") in kinds


def test_threads_change_nothing():
    batches = list(batching.batches(*fleet(np.random.default_rng(0)), packed=True))
    one, several = Scorer(Settings()), Scorer(Settings())
    one.runner.threads, several.runner.threads = 1, 3
    with mock.patch.object(runner, "workspace", wraps=runner.workspace) as helpers_work:
        assert written(one, batches) == written(several, batches)
    assert helpers_work.called
    assert dict(one.snapshot()) == dict(several.snapshot())
