"""The kernels that make and weigh evidence, against naive versions."""

import numba
import numpy as np
import pandas as pd
import pytest

from streamer.batch import STATED, SUSPECTED
from streamer.detector.scorer import Scorer
from streamer.model import counters, evidence, gauges, network, seasons, shapes
from streamer.model.lanes import WIDTH, exp2, lanes, load, log2, store
from streamer.model.layout import Counter, Feature, Gauge, dtype_of
from streamer.model.signals import BASE, ODD_SHAPE, SHAPE, STEP
from streamer.model.work import FEATURE_INPUTS, GAUGE_INPUTS, HIDDEN, POINT_INPUTS, Look
from streamer.settings import Settings
from tests.detector.series import DAY, batch, wandering
from training import fitting

SPAN = 512.0


def blank(record):
    return np.zeros(1, dtype_of(record))


def model_of(values):
    scorer = Scorer(Settings())
    scorer.score(batch(np.reshape(values, (-1, 1))))
    bank, slot = scorer.table.locate("")
    return bank.rows[slot]


@numba.njit
def logarithms(values, logs, back):
    for at in range(0, len(values), WIDTH):
        store(logs, at, log2(load(values, at)))
        store(back, at, exp2(load(logs, at)))


@numba.njit
def month_bins(days):
    return [seasons.day_of_month_bin(day) for day in days]


@numba.njit
def logit(weights, inputs):
    return network.logit(weights, inputs, np.zeros(HIDDEN, np.float32))


@numba.njit
def scores(logits, size, levels):
    return [evidence.score(each, size, levels) for each in logits]


@numba.njit
def gauged(gauge, look, signals):
    inputs = np.zeros((len(signals), GAUGE_INPUTS), np.float32)
    gauges.start(gauge[0], 1.0)
    store(look[0].known, 0, lanes(1))
    for i in range(len(signals)):
        store(look[0].signal, 0, load(signals[i], 0))
        gauges.measure(gauge[0], look[0], lanes(1e-6), lanes(0), inputs[i], 0, True)
        gauges.follow(gauge[0], look[0])
        gauges.learn(gauge[0], look[0], SPAN, lanes(1), False)
    return inputs


@numba.njit
def shape_gaps(feature, values, prototypes, masses, spreads):
    scratch, gaps = np.zeros(HIDDEN, np.float32), np.zeros(len(values))
    for i, value in enumerate(values):
        feature[0].points, feature[0].since_gap = i, i
        shapes.follow(feature[0], value, prototypes, masses, spreads, scratch, False)
        gaps[i] = feature[0].shape_gap
    return gaps


@numba.njit
def rates(counter, totals, setting, mark):
    found = np.zeros(len(totals))
    for i, total in enumerate(totals):
        counted = counters.is_one(counter[0], setting, mark, total, (i + 1) * 2_000_000)
        found[i] = counters.rate(counter[0], total, (i + 1) * 2_000_000) if counted else total
        counter[0].active = counted
    return found


def test_the_quick_logarithm_is_close_and_can_be_undone():
    values = np.geomspace(1e-30, 1e30, 800, dtype=np.float32)
    logs, back = np.zeros((2, 800), np.float32)
    logarithms(values, logs, back)
    np.testing.assert_allclose(logs, np.log2(values), atol=0.087)
    np.testing.assert_allclose(back, values, rtol=2e-5)


def test_days_of_the_month_match_the_calendar():
    dates = pd.date_range("1890-01-01", "2210-12-31", unit="s")
    left = dates.days_in_month - dates.day
    naive = np.where(left < 3, seasons.BINS_OF_A_MONTH - 1 - left, np.minimum(dates.day - 1, 25))
    assert list(month_bins(dates.to_numpy().astype("datetime64[D]").astype(int))) == naive.tolist()


@pytest.mark.parametrize(("name", "width"), [("feature", FEATURE_INPUTS), ("point", POINT_INPUTS)])
def test_the_networks_match_numpy(name, width):
    weights = getattr(network.trained(), name)
    assert weights.shape == (width + HIDDEN + 4, HIDDEN)
    inputs = np.random.default_rng(0).uniform(0, 3, (50, width)).astype(np.float32)
    naive = fitting.logits(weights, inputs)
    np.testing.assert_allclose([logit(weights, row) for row in inputs], naive, atol=1e-3)
    assert naive.std() > 0.1


def test_scores_rise_with_the_logit_and_meet_their_levels():
    levels = network.trained().levels
    assert list(scores(levels.astype(float), 10.0, levels)) == [1, 2, 3, 4]
    assert (np.diff(scores(np.linspace(-14, 10, 100), 10.0, levels)) > 0).all()


def test_a_gauge_keeps_the_mean_size_and_the_peaks_of_each_side():
    signals = np.random.default_rng(0).uniform(-1, 3, (3000, WIDTH)) * 10.0 ** np.linspace(-2, 0, WIDTH)
    gauge = blank(Gauge)
    inputs = gauged(gauge, blank(Look), signals.astype(np.float32))
    np.testing.assert_allclose(gauge["scale"][0], np.abs(signals).mean(axis=0), rtol=1e-3)
    np.testing.assert_allclose(gauge["record"][0, :WIDTH], signals.max(axis=0), rtol=0.02)
    np.testing.assert_allclose(gauge["long_habit"][0, :WIDTH], signals.max(axis=0), rtol=0.05)
    assert (gauge["record"][0, WIDTH:] < 0.6 * gauge["record"][0, :WIDTH]).all()
    naive = np.log2(1 + np.abs(signals[-1]) / np.abs(signals[:-1]).mean(axis=0))
    np.testing.assert_allclose(inputs[-1, :WIDTH], naive, atol=0.09)


def test_a_long_fault_counts_as_one_peak_and_a_frequent_one_becomes_a_habit():
    signals = np.random.default_rng(0).normal(size=(9000, WIDTH)).astype(np.float32)
    signals[6000:6600, 0] = signals[6000, 1] = signals[::40, 2] = 30
    gauge = blank(Gauge)
    gauged(gauge, blank(Look), signals)
    long, lone, frequent, calm = gauge["long_habit"][0, :4]
    assert long == pytest.approx(lone, rel=0.2) and lone < 1.5 * calm
    assert frequent == pytest.approx(30, rel=0.05)
    assert gauge["scale"][0, 0] == pytest.approx(gauge["scale"][0, 3], rel=0.06)


def test_the_gap_to_the_nearest_shape_matches_numpy():
    rng = np.random.default_rng(0)
    values, prototypes = rng.normal(size=60), rng.normal(size=(WIDTH, 16)).astype(np.float32)
    gaps = shape_gaps(blank(Feature), values, prototypes, np.ones(16, np.float32), np.ones(16, np.float32))
    windows = np.full((len(values), WIDTH), values[0])
    for i in range(1, len(values)):
        feeds = np.r_[values[i], windows[i - 1, :-1]]
        windows[i] = windows[i - 1] + (feeds - windows[i - 1]) * shapes.LINK_RATES
    centred = windows - windows.mean(axis=1, keepdims=True)
    naive = np.sqrt(((centred[:, :, None] - prototypes) ** 2).mean(axis=1).min(axis=1))
    measured = slice(shapes.FILLING, None, shapes.STRIDE)
    np.testing.assert_allclose(gaps[measured], naive[measured], rtol=1e-4)


def test_the_usual_gap_to_a_shape_is_the_mean_gap():
    model = model_of(np.random.default_rng(0).normal(size=4000))
    gaps = model["patterns"]["scale"][0, SHAPE]
    assert model["features"]["usual_shape_gap"] == pytest.approx(gaps, rel=0.15)
    assert model["patterns"]["scale"][0, ODD_SHAPE] == pytest.approx(1 / 1.3, rel=0.3)


def test_a_run_of_bursts_knows_their_gap_and_size():
    values = np.random.default_rng(0).normal(size=2000) + 60 * (np.arange(2000) % 170 == 50)
    model = model_of(values)
    rises, falls = model["runs"][0]
    assert (rises["gap"], rises["punctual"], falls["punctual"]) == (170, pytest.approx(10, abs=2), 0)
    assert model["features"]["unit"] * rises["size"] == pytest.approx(60, rel=0.1)


def test_the_day_profile_matches_the_means_of_its_bins():
    rng, hours = np.random.default_rng(0), np.arange(12 * DAY) / 6
    values = (
        100 + 30 * np.sin(hours * np.pi / 12) + 10 * np.cos(hours * np.pi / 4) + rng.normal(size=len(hours))
    )
    model = model_of(values)
    profile = model["features"]["unit"] * model["bins"]["mean"][0, :48]
    naive = values.reshape(-1, 48, 3).mean(axis=(0, 2))
    np.testing.assert_allclose(profile - profile.mean(), naive - naive.mean(), atol=1.5)


def test_the_linear_predictor_comes_near_least_squares():
    values = wandering(np.random.default_rng(0), 9000, 0.8).cumsum()
    lags = np.lib.stride_tricks.sliding_window_view(np.diff(values), 17)
    best = lags[:, -1] - lags[:, :-1] @ np.linalg.lstsq(lags[:, :-1], lags[:, -1])[0]
    model = model_of(values - values.max() - 1)
    scale = (
        model["features"]["unit"] * model["features"]["spread"] * model["residuals"]["recent_scale"][0, STEP]
    )
    assert scale == pytest.approx(np.abs(best[-80:]).mean(), rel=0.25)


@pytest.mark.parametrize("period", [11, 37, 130])
def test_the_period_found_is_that_of_the_spectrums_peak(period):
    values = np.sin(2 * np.pi * np.arange(40 * 130) / period) + np.random.default_rng(0).normal(0, 0.05, 5200)
    naive = 1 / np.fft.rfftfreq(len(values))[np.abs(np.fft.rfft(values)).argmax()]
    assert model_of(values)["features"]["period"] == pytest.approx(naive, rel=0.03)


def test_the_mean_and_spread_match_numpy():
    values = np.random.default_rng(0).normal(300, 20, 3000)
    model = model_of(values)
    (feature,) = model["features"]
    assert feature["origin"] + feature["unit"] * feature["mean"] == pytest.approx(values.mean(), abs=0.3)
    assert feature["unit"] * np.sqrt(feature["variance"]) == pytest.approx(values.std(), rel=0.03)
    assert feature["unit"] * model["residuals"]["scale"][0, BASE] == pytest.approx(
        0.8 * values.std(), rel=0.15
    )


@pytest.mark.parametrize(
    ("totals", "setting", "mark", "expected"),
    [
        ([10, 14, 20, 2, 6], 0, STATED, [np.nan, 2, 3, np.nan, 2]),
        ([1000, 1004, 0, 1012, 1016], 0, STATED, [np.nan, 2, np.nan, 2, 2]),
        ([10, 14, 20], 0, SUSPECTED, [np.nan, 2, 3]),
        ([10, 14, 12, 13], 0, SUSPECTED, [np.nan, 2, 12, 13]),
        ([10, 14, 20], -1, STATED, [10, 14, 20]),
        ([10, 14, 12, 16], 1, 0, [np.nan, 2, np.nan, 0.5]),
    ],
)
def test_counters(totals, setting, mark, expected):
    np.testing.assert_array_equal(rates(blank(Counter), np.array(totals, float), setting, mark), expected)
