"""Fields come and go, and a frozen model knows what it has not learned."""

import itertools

import numpy as np
import pytest

from streamer import Detector
from streamer.batch import Results
from streamer.detector import crowd
from streamer.detector.runner import Runner
from streamer.detector.scorer import Scorer
from streamer.detector.table import Table
from streamer.model.queues import MAX_FEATURES
from streamer.rows import take
from streamer.settings import Settings
from streamer.settings.state import State
from tests.detector.series import batch, clock

RNG = np.random.default_rng(0)


def one_new_field_each(count, seconds=60):
    values = np.full((count, count + 1), np.nan)
    values[:, 0], values[np.arange(count), np.arange(count) + 1] = RNG.normal(size=(2, count))
    return batch(
        values, features=["steady", *(f"once-{n}" for n in range(count))], times=clock(count, seconds)
    )


def test_one_off_fields_are_retired_and_neither_reads_nor_restarts_change_a_result():
    points, whole = one_new_field_each(1100), Scorer(Settings())
    scores = whole.score(points).score
    assert "steady" in (features := whole.portrait("").features) and len(features) < 150

    scorer, parts = Scorer(Settings()), []
    for start, end in itertools.pairwise([0, 1, 70, 71, 72, 500, 1022, 1023, 1024, 1025, 1100]):
        parts.append(scorer.score(take(points, np.arange(start, end))).score)
        records, scorer = dict(scorer.snapshot(everything=True)), Scorer(Settings())
        scorer.load(records)
    np.testing.assert_array_equal(np.concatenate(parts), scores)
    assert records == dict(whole.snapshot())


def test_features_that_sit_a_run_out_change_no_result(monkeypatch):
    points, widths, run = one_new_field_each(1000, seconds=1), [], Runner.run
    points.values[300::3, 200], points.values[[800, 950], [0, 0]] = RNG.normal(size=234), 90
    monkeypatch.setattr(Runner, "run", lambda *args: (widths.append(args[1].width), run(*args)))

    def outcome():
        scorer = Scorer(Settings())
        parts = [take(points, rows) for rows in np.array_split(np.arange(len(points)), 10)]
        scores = np.concatenate([scorer.score(part).score for part in parts])
        return scores.tobytes(), dict(scorer.snapshot()), widths[-1]

    *narrow, width = outcome()
    monkeypatch.setattr(crowd, "WIDE", 10**9)
    assert outcome() == (*narrow, len(points) + 1) and width < 200


def test_many_names_at_one_time_are_added_in_few_steps_and_all_kept(monkeypatch):
    widths, widen = [], Table.widen
    monkeypatch.setattr(Table, "widen", lambda *args: (widths.append(len(args[2])), widen(*args)))
    scorer = Scorer(Settings())
    scorer.score(one_new_field_each(1100, seconds=0))
    assert len(scorer.portrait("").features) == 1101
    assert len(widths) < 70


@pytest.mark.parametrize(("days", "features"), [(90, ("a", "b", "c")), (2, ("a", "c")), (0, ("a", "b", "c"))])
def test_a_trained_field_goes_after_the_retention_and_the_others_keep_their_models(days, features):
    values = RNG.normal([0, 50, 900], 1, (1200, 3))
    values[300:, 1], values[1150:, 2] = np.nan, 2000
    scorer = Scorer(Settings(state=State(retention_seconds=days * 86_400)))
    points = batch(values)
    results = Results(points, scorer.score(points))
    assert scorer.portrait("").features == features
    assert not results.verdicts.anomaly[1000:1150].any()
    assert (results.why(1150)[0].feature, round(results.why(1150)[0].expected, -1)) == ("c", 900)


@pytest.mark.parametrize("row", [1022, 1023])
def test_one_wild_time_retires_nothing(row):
    values, times = RNG.normal(size=(1024, 2)), clock(1024)
    values[row, 1], times[row] = np.nan, np.datetime64("2077")
    scorer = Scorer(Settings())
    scorer.score(batch(values, times=times))
    assert scorer.portrait("").mean.shape == (2,)
    assert scorer.table.locate("")[0].rows["features"]["points"].max(axis=0).min() == 1023


@pytest.fixture
def folder(tmp_path):
    trained = Detector(key="host")
    for cpu in RNG.normal(50, 1, 500):
        trained.learn_one({"host": "known", "cpu": cpu})
    trained.learn_one({"host": "young", "cpu": 50})
    trained.save(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("point", "feature"),
    [({"host": "known", "disk": 9000}, "disk"), ({"host": "young"}, "cpu"), ({"host": "new"}, "cpu")],
)
def test_a_frozen_model_passes_nothing_unknown_as_normal(folder, point, feature):
    frozen = Detector.load(folder, key="host", settings={"state": {"frozen": True}})
    for _ in range(3):
        keys = frozen.known_keys()
        assert frozen.score_one({"cpu": 50} | point) >= 4 and frozen.known_keys() == keys
        found = frozen.detect_one({"cpu": 50} | point)
        assert found.anomaly and found.score >= 4
        assert [(reason.feature, reason.kind) for reason in found.why] == [(feature, "unknown")]
    assert not frozen.detect_one({"host": "known", "cpu": 50}).anomaly


def test_a_full_model_passes_over_new_fields_and_goes_on_scoring():
    scorer, names = Scorer(Settings()), [f"f{n:05}" for n in range(MAX_FEATURES)]
    scorer.score(batch(np.ones((1, MAX_FEATURES)), features=names))
    values = RNG.normal(size=(400, 2))
    values[-1, 0] = 500
    assert scorer.score(batch(values, features=[names[-1], "more"])).anomaly[-1]
    assert scorer.portrait("").features == tuple(names)


def test_a_model_that_waits_on_disk_is_scored_listed_and_shown(folder):
    detector = Detector.load(folder, key="host", settings={"state": {"max_memory_mib": 1}})
    detector.detect(np.ones((2000, 1)), keys=[f"pod-{n % 500}" for n in range(2000)], features=["cpu"])
    assert "known" not in detector._scorer.keys() and "known" in detector.known_keys()  # noqa: SIM118
    assert detector.score_one({"host": "known", "cpu": 500}) > 4
    assert detector.portrait("young").features == ("cpu",)
