import doctest
import io
import itertools
import json

import numpy as np
import polars as pl
import pytest

from streamer import synthetic
from streamer.errors import StreamerError
from streamer.synthetic import Recipe

SHAPES = ["seasonal", "clusters", "uniform"]


def stream(**options):
    return pl.concat(synthetic.generate(Recipe(**options)))


@pytest.fixture
def small_frames(monkeypatch):
    monkeypatch.setattr(synthetic.series, "FRAME_VALUES", 700)


def test_the_example_holds():
    assert doctest.testmod(synthetic) == (0, 2)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_seed_decides_the_stream_and_the_length_does_not(shape, small_frames):
    whole = stream(shape=shape, points=1000, keys=3, anomaly_share=0.05)
    assert whole.height == 1000
    assert whole.head(777).equals(stream(shape=shape, points=777, keys=3, anomaly_share=0.05))
    other = stream(shape=shape, points=1000, keys=3, anomaly_share=0.05, seed=1)
    assert not whole["x1"].equals(other["x1"])
    assert not whole["label"].equals(other["label"])


@pytest.mark.parametrize("keys", [7, 300])
def test_keys_take_turns_across_frames(keys, small_frames):
    points = stream(points=3 * keys, keys=keys, step_seconds=10)
    assert points["key"].to_list() == [f"key-{n + 1}" for n in range(keys)] * 3
    assert (points["time"] - points["time"][0]).dt.total_seconds().to_list() == sorted([0, 10, 20] * keys)


@pytest.mark.parametrize("bounds", [(-5, 5), (1e9, 1e9 + 1), (0, 1e-6)])
def test_uniform_points_fill_the_bounds_and_only_anomalies_leave_them(bounds):
    points = stream(shape="uniform", bounds=bounds, anomaly_share=0.01)
    values = (points.select("^x.*$").to_numpy() - bounds[0]) / (bounds[1] - bounds[0])
    assert np.array_equal(((values < 0) | (values > 1)).any(axis=1), points["label"] == 1)
    assert np.histogram(values, 10, (0, 1))[0].min() > 2700


def test_clusters_are_tight_and_anomalies_lie_between_them():
    points = stream(shape="clusters", clusters=5, features=2, anomaly_share=0.01)
    values, label = points.select("^x.*$").to_numpy(), points["label"].to_numpy() == 1
    assert len(np.unique(values[~label] // 20, axis=0)) == 5
    assert np.array_equal(np.abs(values % 20 - 10).max(axis=1) > 5, label)


def test_a_seasonal_series_repeats_and_its_labels_mark_what_was_moved():
    clean, marked = (stream(period_seconds=30_000, anomaly_share=share) for share in (0, 0.02))
    waves = clean["x1"].to_numpy().reshape(-1, 100)
    assert waves.std(axis=0).mean() < waves.mean(axis=0).std() / 3
    moved = (clean.select("^x.*$") != marked.select("^x.*$")).to_numpy().sum(axis=1)
    assert np.array_equal(moved, marked["label"])
    assert 150 < moved.sum() < 250


def test_anomalies_last_as_long_as_asked_and_spare_the_warm_up(small_frames):
    points = stream(points=20_000, keys=2, anomaly_share=0.1, anomaly_points=20)
    for _, series in points.group_by("key"):
        slots = series["label"].to_numpy().reshape(-1, 20).sum(axis=1)
        assert set(slots) == {0, 20}
        assert not slots[:10].any()


def test_both_formats_hold_the_same_points(small_frames):
    recipe = Recipe(points=500, keys=3, step_seconds=0.25)
    csv, jsonl = (b"".join(synthetic.encode(synthetic.generate(recipe), name)) for name in ("csv", "jsonl"))
    assert pl.read_csv(io.BytesIO(csv)).to_dicts() == [json.loads(line) for line in jsonl.splitlines()]
    assert pl.read_csv(io.BytesIO(csv), try_parse_dates=True)["time"].equals(
        stream(points=500, keys=3, step_seconds=0.25)["time"]
    )


def test_the_pace_does_not_drift(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(synthetic.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(synthetic.time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    pieces = synthetic.paced(synthetic.generate(Recipe(points=None)), 4)
    due = []
    for piece in itertools.islice(pieces, 5):
        due.append((clock[0], piece.height))
        clock[0] += 0.125  # The reader takes time too.
    assert due == [(0, 1), (0.25, 1), (0.5, 1), (0.75, 1), (1, 1)]


@pytest.mark.parametrize(
    "options", [{"bounds": (5, 5)}, {"bounds": (0, float("nan"))}, {"step_seconds": 1e12}]
)
def test_an_impossible_recipe_is_refused(options):
    with pytest.raises(StreamerError, match=r"bounds|year 9999"):
        Recipe(**options)


def test_events_have_their_faults_where_they_are_labelled():
    events = stream(shape="events", points=200_000, keys=3, step_seconds=0.5)
    assert events.head(1000).equals(stream(shape="events", points=1000, keys=3, step_seconds=0.5))
    assert events["time"].is_sorted() and events.height == 200_000
    figures = pl.len(), (pl.col("status") >= 500).mean(), pl.col("latency_ms").median()
    [(_, errors, latency)] = events.filter(label=0).select(figures).rows()
    fall, failing, slow = events.filter(label=1).group_by("service", maintain_order=True).agg(figures).rows()
    assert (errors, latency) == pytest.approx((0.01, 40), rel=0.1)
    assert (fall[1], failing[2], slow[3]) == pytest.approx((280, 0.24, 240), rel=0.2)
