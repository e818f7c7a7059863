import numpy as np
import polars as pl
import pytest

from streamer.report import contents
from streamer.state.sqlite import SqliteStore
from tests.conftest import records, run_streamer
from tests.report.pages import embedded, noise, report, streamer


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    points = pl.concat([noise(400, host="a"), noise(500, host="b")])
    run_streamer("run", "--key", "host", "--state", folder, stdin=points.write_csv())
    return folder


def test_thinning_loses_none_of_the_anomalies_that_run_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "PAGE_POINTS", 3000)
    spikes = [(row + n, "memory", 500 + row + n) for row in range(1000, 30_000, 3000) for n in range(5)]
    page = report(tmp_path, noise(30_000, spikes=spikes).drop("time"))
    found = records(run_streamer("run", tmp_path / "points.csv", "--emit", "anomalies").stdout)
    assert len(found) >= 10
    series = embedded(page)["series"]
    score, marked = series["score"], series["score"]["marked"] == 1
    assert len(score["x"]) < 2000
    assert list(zip(score["x"][marked], score["y"][marked].round(3), strict=True)) == [
        (record["offset"], record["score"]) for record in found
    ]
    on_features = {
        (x, line["name"], y)
        for line in series["features"]
        for x, y, mark in zip(line["x"], line["y"], line["marked"], strict=True)
        if mark
    }
    assert on_features == {(r["offset"], r["why"][0]["feature"], r["why"][0]["value"]) for r in found}
    assert len(series["incidents"]) == sum(record.get("alert") == "firing" for record in found)


def test_the_worst_keys_come_first_and_any_can_be_asked_for(tmp_path):
    spikes = {17: [(250, "cpu", 9000)], 5: [(250, "cpu", 120)]}
    points = pl.concat(noise(300, spikes=spikes.get(n, ()), host=f"h{n}") for n in range(40))
    overview = embedded(report(tmp_path, points, "--key", "host", "--max-keys", 3), "overview")
    assert [key["name"] for key in overview["index"]] == ["h17", "h5", "h0"]
    assert "3 of 40" in overview["indexNote"]
    overview = embedded(report(tmp_path, points, "--key", "host", "--show", "h39"), "overview")
    assert [key["name"] for key in overview["index"]] == ["h39"]
    assert "no such key" in streamer("report", tmp_path / "points.csv", "--show", "x", fails=True).stderr


def test_of_many_features_the_one_to_blame_comes_first(tmp_path):
    features = tuple(f"f{n}" for n in range(1000))
    spikes = [(200, name, 1000) for name in features[::4]] + [(200, "f777", 100_000)]
    page = embedded(report(tmp_path, noise(220, features, spikes)))
    assert len(page["series"]["features"]) == len(page["model"]["map"]["planes"]) == 12
    assert page["series"]["features"][0]["name"] == page["series"]["incidents"][0]["why"][0][0] != "f0"


def test_unordered_and_missing_times_are_drawn_in_order(tmp_path):
    points = noise().with_columns(pl.col("time").shuffle(0))
    points[300, "time"] = None
    page = tmp_path / "page.html"
    run_streamer("report", "-o", page, stdin=points.write_csv())  # A file would be sorted.
    series = embedded(page)["series"]
    assert series["timed"]
    assert series["range"][1] - series["range"][0] == 599 * 60_000
    assert (np.diff(series["features"][0]["x"]) >= 0).all()
    assert "Time runs backwards" in series["notes"][0]


def test_keys_with_different_fields_show_their_own(tmp_path):
    source, page = tmp_path / "points.jsonl", tmp_path / "page.html"
    parts = (
        noise(features=("cpu",), host="a"),
        noise(features=("disk",), spikes=[(300, "disk", 900)], host="b"),
    )
    source.write_text("".join(part.write_ndjson() for part in parts))
    streamer("report", source, "--key", "host", "-o", page)
    shown = [[line["name"] for line in embedded(page, f"key-{n}")["series"]["features"]] for n in (0, 1)]
    assert shown == [["disk"], ["cpu"]]


def test_a_stored_model_is_drawn_with_or_without_a_file_and_never_changed(tmp_path, state):
    with SqliteStore(state) as running:  # Holds the lock, as a detector does.
        before = list(running.chunks())
        alone = tmp_path / "alone.html"
        streamer("report", "--state", state, "-o", alone)
        points = noise(50, spikes=[(20, "cpu", 900)], host="b")
        page = embedded(report(tmp_path, points, "--key", "host", "--state", state))
        assert list(running.chunks()) == before
    assert embedded(alone, "overview")["index"] == [
        {"name": "b", "points": 500},
        {"name": "a", "points": 400},
    ]
    feature, complaint, _ = page["series"]["incidents"][0]["why"][0]
    assert feature == "cpu" and complaint.startswith("was 900, expected")  # There was no warm-up.
    assert page["model"]["map"] == embedded(alone)["model"]["map"]


def test_mistakes_are_named_and_write_nothing(tmp_path, state, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise().write_csv("points.csv")
    (tmp_path / "empty.csv").touch()
    for args, message in [
        (["points.csv", "-o", "./points.csv"], "which is the input"),
        (["points.csv", "-o", "nowhere/page.html"], "no folder nowhere"),
        (["points.csv", "--state", state], "no model for any key"),
        (["points.csv", "--frozen"], "add --state"),
        (["--state", "nowhere"], "holds no models"),
        (["empty.csv"], "no usable record"),
        (["points.csv", "--since", "1h"], "a file is read whole"),
    ]:
        assert message in streamer("report", *args, fails=True).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.csv", "points.csv"]


def test_escalations_and_causes_are_those_that_run_gives(tmp_path):
    small = [(row, "cpu", 120 + row % 3) for row in range(1000, 1010)]
    worse = [(row, "memory", 90_000 + row % 3) for row in range(1005, 1015)]
    lasting = [(row, "cpu", 500 + row * 7 % 20) for row in range(2000, 4000)]
    (config := tmp_path / "streamer.toml").write_text('[keys."a"]\nthreshold = 3.5')
    options = "--key", "host", "--config", config
    series = embedded(report(tmp_path, noise(4000, spikes=small + worse + lasting, host="a"), *options))[
        "series"
    ]
    alerts = records(run_streamer("run", tmp_path / "points.csv", *options, "--emit", "alerts").stdout)
    causes = {each["incident"]: each["cause"] for each in alerts if each["alert"] == "resolved"}
    assert set(causes.values()) == {"recovered", "adapted"}
    assert {each["id"]: each["status"] for each in series["incidents"] if not each["open"]} == causes
    assert all(bool(each["levels"]) == (each["status"] == "adapted") for each in series["incidents"])
    escalations = {(each["incident"], each["score"]) for each in alerts if each["alert"] == "escalated"}
    assert escalations
    assert {(i["id"], each["score"]) for i in series["incidents"] for each in i["escalations"]} == escalations
    assert series["threshold"] == 3.5


def test_a_feature_that_only_a_lesser_incident_blames_is_on_the_page(tmp_path):
    features = tuple(f"f{n}" for n in range(16))
    spikes = [(500 + 300 * n + row, name, 9000) for n, name in enumerate(features) for row in range(5)]
    series = embedded(report(tmp_path, noise(5500, features, spikes)))["series"]
    blamed = {incident["why"][0][0] for incident in series["incidents"]}
    assert len(blamed) > contents.MAX_FEATURES
    assert blamed <= {line["name"] for line in series["features"] if 9000 in line["y"]}
