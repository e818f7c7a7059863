import numpy as np
import pytest

from streamer.detector import scorer as scorer_module
from streamer.detector.bank import Bank
from streamer.detector.scorer import Scorer
from streamer.settings import Settings
from streamer.settings.state import State
from tests.detector.series import batch

RNG = np.random.default_rng(0)


class Shelf(dict):
    shelve = dict.update

    def fetch(self, keys):
        return {key: self[key] for key in keys if key in self}


def scorer_for(models, store=None):
    scorer = Scorer(Settings(), store)
    scorer.max_bytes = models * Bank(1, Settings().model).model_bytes
    return scorer


def noise(keys):
    return batch(RNG.normal(size=(len(keys), 1)), keys)


@pytest.mark.parametrize(("width", "kib"), [(1, 8), (8, 40)])
def test_memory_per_key(width, kib):
    assert Bank(width, Settings().model).model_bytes <= kib * 1024


def test_dead_keys_go_first_however_well_trained():
    scorer = scorer_for(50)
    for deploy in range(4):
        pods = [f"{deploy}-{n}" for n in range(20)]
        for _ in range(12):
            verdicts = scorer.score(noise(pods * 10))
        assert np.isfinite(verdicts.score).all()
    assert scorer.health().evictions and not scorer.health().reloads


def test_keys_that_take_turns_just_over_the_cap_mostly_stay_in_memory(caplog):
    scorer_module._warn_of_churn.cache_clear()
    scorer, keys = scorer_for(200), [f"key-{n:03}" for n in range(210)]
    for _ in range(20):
        for start in range(0, 210, 10):
            scorer.score(noise(keys[start : start + 10]))
    assert 0 < scorer.health().reloads < 0.2 * 20 * 210
    assert caplog.text.count("do not fit in memory") == 1


def test_stored_keys_that_were_not_loaded_for_want_of_room_are_no_churn():
    keys, trained = [f"key-{n}" for n in range(200)], Scorer(Settings())
    trained.score(noise(keys))
    store = Shelf(trained.snapshot())
    scorer = scorer_for(50, store)
    scorer.load(store)
    scorer.score(noise([key for key in keys if key not in scorer.table.places][:20]))
    assert scorer.health().evictions and not scorer.health().reloads


def test_a_flood_of_one_off_keys_loses_no_trained_one():
    scorer = scorer_for(50)
    scorer.score(noise(["busy"] * 200))
    scorer.score(noise([f"once-{i}" for i in range(5000)]))
    assert scorer.health().memory_bytes <= scorer.max_bytes
    assert len(dict(scorer.snapshot(everything=True))) == 5001
    assert np.isfinite(scorer.score(noise(["busy"])).score).all()


@pytest.mark.parametrize("store", [None, Shelf()], ids=["spilled", "stored"])
def test_an_evicted_model_comes_back(store):
    small, large = scorer_for(3, store), Scorer(Settings())
    for _ in range(60):
        points = noise(RNG.choice(RNG.choice(list("abcdefgh"), 3), 50))
        np.testing.assert_array_equal(small.score(points).score, large.score(points).score)
    assert small.health().evictions > 20
    assert large.health().warming_up == 0


def test_a_feature_that_comes_late_is_learned_without_an_alarm():
    values = RNG.normal([0, 5000], 1, (1200, 2))
    values[:600, 1], values[620, 0], values[1100, 1] = np.nan, 15, 5015
    assert np.flatnonzero(Scorer(Settings()).score(batch(values)).anomaly).tolist() == [620, 1100]


def test_a_point_with_no_values_has_no_score():
    values = RNG.normal(size=(200, 2))
    values[0], values[150] = np.nan, (np.nan, np.inf)
    unscored = np.flatnonzero(np.isnan(Scorer(Settings()).score(batch(values)).score))
    assert unscored.tolist() == [*range(101), 150]


def test_a_frozen_model_never_adapts():
    trained, frozen = Scorer(Settings()), Scorer(Settings(state=State(frozen=True)))
    trained.score(noise([""] * 1000))
    frozen.load(dict(trained.snapshot()))
    assert frozen.score(batch(RNG.normal(30, 1, (2000, 1)))).anomaly.all()
    np.testing.assert_array_equal(frozen.portrait("").centres, trained.portrait("").centres)


def test_a_snapshot_holds_only_what_changed():
    scorer = Scorer(Settings())
    scorer.score(noise(["a", "b"]))
    assert sorted(dict(scorer.snapshot())) == ["a", "b"]
    scorer.score(noise(["b"]))
    assert sorted(dict(scorer.snapshot())) == ["b"]


def test_health():
    scorer = Scorer(Settings())
    scorer.score(noise(["old"] * 2000 + ["new"] * 50))
    health = scorer.health()
    assert (health.keys, health.warming_up, health.warm_up_progress) == (2, 1, 0.75)
    assert 0 < health.quantisation_error.item() < 1
    assert health.prototypes_in_use.item() > 10
