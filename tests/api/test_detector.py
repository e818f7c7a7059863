import copy
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import anomaly, checks, compose, datasets, preprocessing

from streamer import Detector, StreamerError
from tests.conftest import records, run_streamer
from tests.detector.series import clock


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal([40, 700], [2, 30], (900, 2)).round(2), columns=["cpu", "mem"])
    frame.loc[800, "cpu"], frame.loc[:300, "mem"] = 95, np.nan
    return frame.assign(timestamp=clock(900), host=rng.choice(["a", "b"], 900), id=range(900), note="fine")


@pytest.fixture(scope="module")
def expected(frame):
    """The command line's results."""
    written = records(run_streamer("run", "--key", "host", stdin=frame.to_csv(index=False)).stdout)
    assert written[800]["alert"] == "firing"
    return [(r["score"], r["anomaly"], r.get("alert"), r.get("incident")) for r in written]


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("timestamp"),
        lambda frame: frame.assign(
            timestamp=frame.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        ),
        lambda frame: frame.assign(timestamp=frame.timestamp.astype("int64") // 1000),
        lambda frame: frame.assign(timestamp=frame.timestamp.astype(str)),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: frame.set_index(["host", "timestamp"]),
        lambda frame: frame.set_index("timestamp").to_period("min").rename_axis(None),
        lambda frame: frame.set_index(frame.timestamp.astype(str).rename(None)).drop(columns="timestamp"),
        lambda frame: frame.assign(date=frame.timestamp.dt.date, time=frame.timestamp.dt.time).drop(
            columns="timestamp"
        ),
        lambda frame: frame.assign(cpu=frame.cpu.astype(str).map(Decimal)),
        lambda frame: frame.assign(mem=frame.mem.astype(object).fillna("?")),
        lambda frame: frame.convert_dtypes().astype({"host": "category"}),
    ],
    ids=[
        "pandas",
        "indexed",
        "zoned",
        "epochs",
        "text",
        "polars",
        "multi-index",
        "periods",
        "text index",
        "date and time",
        "decimals",
        "gaps",
        "nullable",
    ],
)
def test_a_frame_scores_as_on_the_command_line(frame, expected, form):
    assert [found[:4] for found in Detector(key="host").detect(form(frame))] == expected


def test_an_array_scores_as_on_the_command_line(frame, expected):
    found = Detector().detect(
        frame[["mem", "cpu"]].to_numpy(),
        keys=frame.host,
        times=frame.timestamp.to_numpy(),
        features=["mem", "cpu"],
    )
    assert [one[:4] for one in found] == expected
    assert found[800].why[0][:3] == ("cpu", 95, pytest.approx(40, abs=1))


@pytest.mark.parametrize("as_json", [False, True])
def test_points_one_by_one_score_as_on_the_command_line(frame, expected, as_json):
    rows = (
        json.loads(frame.to_json(orient="records", date_format="iso"))
        if as_json
        else frame.to_dict("records")
    )
    detector, other, scores = Detector(key="host"), Detector(key="host"), []
    for row in rows:
        detector.score_one(row | {"cpu": 1e6})  # Scoring changes nothing.
        scores.append(detector.score_one(row))
        detector.learn_one(row)
    assert scores == [score or 0 for score, *_ in expected]
    assert [other.detect_one(row)[:4] for row in rows] == expected


@pytest.mark.parametrize(
    "rows",
    [
        lambda frame: (row for _, row in frame.set_index("timestamp").iterrows()),
        lambda frame: frame.set_index("timestamp").itertuples(),
        lambda frame: (
            frame.assign(date=frame.timestamp.dt.date, time=frame.timestamp.dt.time)
            .drop(columns="timestamp")
            .to_dict("records")
        ),
    ],
    ids=["iterrows", "itertuples", "date and time"],
)
def test_a_row_is_a_point(frame, expected, rows):
    detector = Detector(key="host")
    assert [detector.detect_one(row)[:4] for row in rows(frame)] == expected


def test_a_series_has_its_time(frame):
    one = frame[["timestamp", "cpu"]]
    written = records(run_streamer("run", stdin=one.to_csv(index=False)).stdout)
    found = Detector().detect(one.set_index("timestamp").cpu)
    assert [(each.score, each.incident) for each in found] == [
        (r["score"], r.get("incident")) for r in written
    ]
    assert found[800].why[0].feature == "cpu"


def test_results_come_as_a_frame_in_the_order_given(frame, expected):
    backwards = frame[::-1]
    found = Detector(key="host").detect(backwards).to_frame()
    assert found.index.equals(backwards.index)
    assert found.sort_index().score.fillna(-1).tolist() == [-1 if s is None else s for s, *_ in expected]
    assert found.loc[800, ["alert", "feature", "value"]].tolist() == ["firing", "cpu", 95]
    assert Detector().detect(np.zeros((0, 2))).to_frame().height == 0


def test_keys_of_several_columns_are_named_as_on_the_command_line():
    table = pd.DataFrame({"site": ["a,b", None], "rack": [7.0, np.nan], "cpu": [1, 2]})
    by_frame, by_row = Detector(key=["site", "rack"]), Detector(key=["site", "rack"])
    assert np.isnan(by_frame.detect(table).score).all()
    by_row.learn_one(table.iloc[0])
    assert by_frame.known_keys() == by_row.known_keys() == ["a\\,b,7"]
    assert by_frame.portrait(("a,b", 7)).features == ("cpu",)


def test_a_long_frame_keeps_its_inferred_key(tmp_path):
    index = pd.MultiIndex.from_product([clock(50), ["a", "b"]], names=["time", "host"])
    detector = Detector()
    detector.detect(pd.Series(1.5, index, name="cpu"))
    detector.save(tmp_path)
    for twin in (Detector.load(tmp_path), copy.deepcopy(detector)):
        twin.learn_one({"host": "c", "cpu": 1})
        assert sorted(twin.known_keys()) == ["a", "b", "c"]


def test_fit_builds_what_the_command_does(frame, tmp_path):
    run_streamer("fit", "--key", "host", "--state", tmp_path, stdin=frame[:700].to_csv(index=False))
    fitted, loaded = Detector(key="host").fit(frame[:700]), Detector.load(tmp_path, key="host")
    np.testing.assert_array_equal(fitted.detect(frame[700:]).score, loaded.detect(frame[700:]).score)
    with pytest.raises(StreamerError, match="already has models"):
        fitted.fit(frame)


def test_saved_copied_and_command_line_models_go_on_alike(frame, expected, tmp_path):
    detector = Detector(key="host")
    detector.detect(frame[:500])
    detector.save(tmp_path)
    for twin in (Detector.load(tmp_path, key="host"), copy.deepcopy(detector)):
        assert [found[:4] for found in twin.detect(frame[500:])] == expected[500:]
    done = run_streamer("run", "--key", "host", "--state", tmp_path, stdin=frame[500:].to_csv(index=False))
    assert [record["score"] for record in records(done.stdout)] == [score for score, *_ in expected[500:]]


def test_nested_fields_go_by_dotted_path():
    detector = Detector()
    for i in range(200):
        detector.learn_one({"disk": {"busy": [i % 3, i % 5]}})
    assert detector.detect_one({"disk": {"busy": [1, 90]}}).why[0].feature == "disk.busy.1"


def test_centres_and_map_are_in_the_users_units(frame):
    detector = Detector(key="host")
    detector.detect(frame)
    portrait = detector.portrait("a")
    assert (sorted(detector.known_keys()), portrait.features) == (["a", "b"], ("cpu", "mem"))
    np.testing.assert_allclose(np.average(portrait.centres, 0, portrait.masses), [40, 700], rtol=0.02)
    np.testing.assert_allclose(portrait.map.mean(axis=(0, 1)), [40, 700], rtol=0.02)


def test_in_a_river_pipeline_and_filter(frame):
    model = compose.Select("cpu") | preprocessing.MaxAbsScaler() | anomaly.ThresholdFilter(Detector(), 4)
    flagged = []
    for row in frame[["cpu", "id"]].to_dict("records"):
        if model.score_one(row) >= 4:
            flagged.append(row["id"])
        else:
            model.learn_one(row)
    assert 800 in flagged


def test_rivers_estimator_checks(monkeypatch):
    def take(_, count):
        rng = np.random.default_rng(0)
        odd = rng.random(count) < 0.02
        values = rng.normal(size=(count, 6)) + 8 * odd[:, None]
        return [
            (dict(zip("abcdef", row, strict=True)), int(y))
            for row, y in zip(values.tolist(), odd, strict=True)
        ]

    monkeypatch.setattr(datasets.CreditCard, "take", take)  # It would be downloaded.
    checks.check_estimator(Detector())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Detector(settings={"alerts": {"treshold": 3}}), "threshold"),
        (lambda: Detector(settings={"kafka": {}}), "takes only"),
        (lambda: Detector().detect([{"a": 1}]), "data frame or an array"),
        (lambda: Detector(key="host").detect(pd.DataFrame({"cpu": [1]})), "names 'host'"),
        (lambda: Detector().detect(pd.DataFrame({"time": ["soon"], "cpu": [1]})), "not a time"),
        (lambda: Detector().portrait("x"), "no model for"),
        (lambda: Detector(key="host").learn_one({"cpu": 1}), "key is 'host'"),
        (lambda: Detector().learn_one({"timestamp": "soon", "cpu": 1}), "not a time"),
        (lambda: Detector().detect(np.zeros((5, 2)), keys=["a"]), "5 rows, with 1 keys"),
        (lambda: Detector().detect(np.zeros((5, 2)), features=["a"]), "a column for each"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(StreamerError, match=message):
        call()
