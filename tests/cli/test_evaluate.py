import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from tests.conftest import records, run_streamer
from tests.report.pages import noise, streamer


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two interleaved keys. Of the three labelled incidents, two are spikes; one spike has no label."""
    a = noise(1441, spikes=[(400, "cpu", 900), (401, "cpu", 900), (1200, "memory", 9000)], host="a")
    b = noise(1441, spikes=[(803, "memory", 900)], seed=1, host="b")
    marks = np.zeros((2, 1441), int)
    marks[0, 400:402] = marks[1, 800:810] = marks[1, 20:30] = 1
    points = pl.concat(part.with_columns(outage=mark) for part, mark in zip((a, b), marks, strict=True))
    path = tmp_path_factory.mktemp("history") / "history.csv"
    points.sort("time", "host").write_csv(path)
    return path


def evaluate(path, *args, label="outage"):
    return json.loads(streamer("evaluate", path, "--label", label, "--key", "host", "--json", *args).stdout)


def test_the_measures(history):
    result = evaluate(history, "--threshold", 5.5, "--thresholds", "5.5")
    assert (result["incidents"], result["unscored_incidents"], result["days"]) == (3, 1, 1)
    (outcome,) = result["outcomes"]
    assert (outcome["alerts"], outcome["caught"], outcome["false_alerts_per_day"]) == (3, 2, 1)
    assert (outcome["median_delay_points"], outcome["median_delay_seconds"]) == (1.5, 90)


def test_alerts_and_scores_are_those_of_run_with_the_same_settings(history, tmp_path):
    config = tmp_path / "streamer.toml"
    config.write_text("[alerts]\nresolve_after_points = 5\n")
    result = evaluate(history, "--config", config, "--thresholds", "0.8")
    for outcome in result["outcomes"]:
        options = "--key", "host", "--ignore", "outage", "--threshold", outcome["threshold"]
        points = records(run_streamer("run", history, "--config", config, *options).stdout)
        assert outcome["alerts"] == sum(point.get("alert") == "firing" for point in points) > 0
    assert [outcome["threshold"] for outcome in result["outcomes"]] == [0.8, 4]
    scored = (
        pl.read_csv(history).with_columns(score=pl.Series([point["score"] for point in points])).drop_nulls()
    )
    assert result["auc_pr"] == pytest.approx(average_precision_score(scored["outage"], scored["score"]))


def test_the_label_is_never_learned(tmp_path):
    path = tmp_path / "points.csv"
    noise(host="a").with_columns(outage=(np.arange(600) == 400).astype(int)).write_csv(path)
    assert evaluate(path, "--features", "*", "--thresholds", 4)["outcomes"][0]["caught"] == 0
    refusal = streamer("evaluate", path, "--label", "outage", "--features", "cpu,outage", fails=True)
    assert "must not see it" in refusal.stderr


def test_json_with_booleans_on_the_anomalies_only(history, tmp_path):
    path = tmp_path / "history.jsonl"
    points = pl.read_csv(history).rename({"outage": "anomaly"}).with_columns(pl.col("anomaly") == 1)
    path.write_text(points.write_ndjson().replace(',"anomaly":false', ""))
    assert evaluate(path, "--empty-is-normal", label="anomaly") == evaluate(history)


def test_the_table_with_and_without_times(history, tmp_path):
    table = streamer("evaluate", history, "--label", "outage", "--key", "host", "--threshold", 5.5).stdout
    assert re.search(r"\* 5\.5 +3 +2 of 3 +1 +1 +1\.5 min", table)
    assert "per day" in table
    assert re.search(r"\n +2 +\d.*Best threshold: \d", table, re.DOTALL)
    pl.read_csv(history).drop("time").write_csv(tmp_path / "rows.csv")
    assert "1,000 points" in streamer("evaluate", tmp_path / "rows.csv", "--label", "outage").stdout


def test_a_missing_label_is_named(history):
    assert "--label names 'outgae'" in streamer("evaluate", history, "--label", "outgae", fails=True).stderr
