"""What default settings catch, and what they leave alone."""

import numpy as np
import pytest

from streamer import Detector
from tests.detector.series import DAY, alerts, clock, detect, traffic, wandering

LONG = 30_000
STEADY = {
    "normal": lambda rng: rng.normal(size=LONG),
    "tiny": lambda rng: rng.normal(0, 1e-20, LONG),
    "huge offset": lambda rng: 1e9 + rng.uniform(-1, 1, LONG),
    "exponential": lambda rng: rng.exponential(size=LONG),
    "log-normal": lambda rng: rng.lognormal(0, 0.8, LONG),
    "heavy tails": lambda rng: rng.standard_t(4, LONG),
    "counts": lambda rng: rng.poisson(1.5, LONG),
    "on and off": lambda rng: rng.random(LONG) < 0.1,
    "constant": lambda rng: np.full(LONG, 0.1),
    "wide": lambda rng: rng.normal(size=(LONG, 50)),
    "related and skewed": lambda rng: rng.lognormal(0, 0.5, (LONG, 1)) * rng.normal(5, 0.3, (LONG, 3)),
    "gappy": lambda rng: np.where(rng.random((LONG, 3)) < 0.2, np.nan, rng.normal(size=(LONG, 3))),
    "autocorrelated": lambda rng: wandering(rng, LONG, 0.9),
    "random walk": lambda rng: wandering(rng, LONG, 1),
    "growing": lambda rng: np.arange(LONG) / 30 + rng.normal(size=LONG),
    "daily": lambda rng: traffic(rng, LONG // DAY),
}


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("name", STEADY)
def test_a_steady_stream_is_quiet_and_calibrated(name, rng):
    found = detect(STEADY[name](rng))
    most = {"heavy tails": 15, "log-normal": 6}.get(name, 3)  # See the manual's limits.
    assert len(alerts(found)) <= most
    for level in (1, 2, 3):
        assert (found.score >= level).mean() <= (2 if name == "random walk" else 1.5) * 10**-level


def test_it_is_as_quiet_just_after_warm_up(rng):
    keys, points = 500, 300
    found = Detector().detect(
        rng.normal(size=keys * points),
        keys=np.arange(keys).repeat(points),
        times=np.tile(clock(points), keys),
    )
    scores = found.score.reshape(keys, points)
    assert np.isnan(scores[:, :100]).all()
    assert (scores[:, 100:] >= 3).mean() <= 1e-3
    assert found.firing.sum() <= 1e-4 * keys * 200


@pytest.mark.parametrize("timed", [True, False])
def test_spikes_are_caught_alone_and_in_order_of_size(timed, rng):
    values, spikes = rng.normal(size=4000), [1000, 1800, 2600, 3400]
    values[spikes] = 1e6, -9, 300, 40
    found = detect(values, timed)
    assert np.flatnonzero(found.anomaly).tolist() == spikes
    assert found.score[1000] > found.score[2600] > found.score[[1800, 3400]].max()


@pytest.mark.parametrize("name", ["daily", "constant", "autocorrelated", "counts"])
def test_a_lone_spike_leaves_no_echo(name, rng):
    values = STEADY[name](rng)[:2000].astype(float)
    values[1900] += 500
    assert np.flatnonzero(detect(values).anomaly[1890:]).tolist() == [10]


def shifted(values):
    return values + 2.5


def noisier(values):
    return values * 3


def stuck(values):
    return np.full_like(values, 0.2)


@pytest.mark.parametrize(
    ("fault", "kinds"),
    [
        (shifted, {"shift", "range", "season"}),
        (noisier, {"noisy", "range", "jump", "season", "combination"}),
        (stuck, {"flat"}),
    ],
)
def test_a_change_within_range_is_caught_in_the_right_feature(fault, kinds, rng):
    values = rng.normal(size=(2150, 4))
    values[2000:, 2] = fault(values[2000:, 2])
    found = detect(values)
    first = alerts(found)[0]
    assert 2000 <= first < 2150
    assert found[first].why[0].feature == "f2"
    assert found[first].why[0].kind in kinds


def test_without_times_an_autocorrelated_series_still_has_context(rng):
    values = wandering(rng, 3000, 0.9)
    values[2800:] = values[2799]
    assert any(2800 <= point < 2900 for point in alerts(detect(values, timed=False)))


def test_rows_with_no_order_are_soon_calm_again(rng):
    values = rng.normal(size=(3000, 4))
    values[2000:2010] += 15
    found = detect(values, timed=False)
    assert found.anomaly[2000:2010].all()
    assert found.anomaly[2015:].sum() <= 1


def test_a_spike_on_a_trend(rng):
    values = np.arange(5000) / 20 + rng.normal(size=5000)
    values[4500] -= 20
    (reason,) = detect(values)[4500].why
    assert (reason.kind, reason.expected) == ("jump", pytest.approx(225, abs=3))


def test_features_that_part_ways(rng):
    values = rng.uniform(0, 10, (2000, 1)) * [1, -3, 50] + rng.normal(size=(2000, 3)) * [0.1, 0.3, 5]
    values[1900] = 2, -6, 400
    assert detect(values)[1900].why[0][::4] == ("f2", "combination")


def test_between_clusters_is_anomalous_but_a_border_is_not(rng):
    values = rng.choice([-20, 20], (2500, 1)) + rng.normal(size=(2500, 2))
    values[2000], values[2200] = (17.5, 19), (1, -1)
    assert np.flatnonzero(detect(values).anomaly).tolist() == [2200]


def test_wrong_for_the_time_of_day(rng):
    values, night = traffic(rng, 12), 11 * DAY + 18
    values[night] = 130
    (reason,) = detect(values)[night].why
    assert (reason.kind, reason.value, reason.expected) == ("season", 130, pytest.approx(30, abs=8))


def test_wrong_for_the_day_of_the_week(rng):
    values, thursday = traffic(rng, 42, weekend=0.3), 38 * DAY
    values[thursday : thursday + DAY] = values[33 * DAY : 34 * DAY]
    assert [point // DAY for point in alerts(detect(values)) if point > 28 * DAY] == [38]


def test_outliers_during_warm_up_hide_nothing(rng):
    values = rng.normal(size=400)
    values[[0, 9, 40, 90]], values[300] = 1e7, 14
    assert alerts(detect(values))[-1] == 300


def test_a_fault_stays_anomalous_and_is_caught_again(rng):
    values = rng.normal(size=3500)
    values[1500:1750] += 11
    values[2800:2900] += 11
    found = detect(values)
    assert alerts(found) == [1500, pytest.approx(2800, abs=1)]
    assert found.anomaly[1500:1750].all()
    assert found.anomaly[2801:2900].all()
    assert np.flatnonzero(found.resolved) == pytest.approx([1790, 2940], abs=40)


@pytest.mark.parametrize("span", [100, 300, 800])
def test_a_lasting_change_becomes_normal_after_the_span(span, rng):
    values = rng.normal(size=2401 + span)
    values[2000:] += 1000
    values[-1] += 11
    found = detect(values, model={"adapt_after_points": span})
    assert alerts(found) == [2000, 2400 + span]
    assert found.anomaly[2000 : 1985 + span].mean() > 0.97
    assert not found.anomaly[2000 + span : -1].any()


def test_a_lasting_change_of_spread_gives_one_alert(rng):
    values = rng.normal(size=5000)
    values[2000:] *= 10
    values[-1] = 110
    assert alerts(detect(values)) == [pytest.approx(2000, abs=5), 4999]


def test_a_change_of_many_orders_of_magnitude_does_no_lasting_harm(rng):
    values = np.r_[rng.normal(0, 1e-15, 500), rng.normal(0, 1e3, 4000)]
    values[4000] = 2e4
    assert alerts(detect(values)) == [500, 4000]


@pytest.mark.parametrize("every", [37, 101, 250])
def test_a_job_that_follows_no_clock_is_learned(every, rng):
    values = rng.normal(10, 1, 5000) + 70 * ((np.arange(5000) + 20) % every < 3)
    assert max(alerts(detect(values)), default=0) < 5 * every


@pytest.mark.parametrize("every", [DAY, 333])
def test_a_recurring_job_is_learned_and_hides_nothing(every, rng):
    values, odd = rng.normal(10, 1, 5000), 13 * every + 60
    values[(np.arange(5000) + 20) % every < 3] += 70
    values[odd] += 35
    assert [point for point in alerts(detect(values)) if point > 5 * every] == [odd]


@pytest.mark.parametrize("level", [1000, 20_000])
def test_a_total_whose_rate_halves(level, rng):
    rises = rng.poisson(level, 3000)
    rises[2800:] //= 2
    assert alerts(detect(rises.cumsum() + 1e7))[-1] == pytest.approx(2805, abs=5)


@pytest.mark.parametrize("days", [3, 9])
@pytest.mark.parametrize("gain", [0.25, 0.5, 2])
def test_a_square_day_of_the_wrong_height(gain, days, rng):
    on = np.tile((np.arange(DAY) - 50) % DAY < 60, days + 3)
    values = np.where(on, 80.0, 20) * rng.normal(1, 0.03, len(on))
    values[-DAY:][on[-DAY:]] *= gain
    assert [point for point in alerts(detect(values)) if point > 4 * DAY][:1] == [
        pytest.approx(len(on) - DAY + 58, abs=8)
    ]


@pytest.mark.parametrize("period", [45, 130])
def test_a_rhythm_that_stops(period, rng):
    points, stop = np.arange(80 * period), 70 * period
    values = 40.0 * (points % period < period // 3) * (points < stop) + rng.normal(5, 0.5, len(points))
    found = Detector().detect(values, times=clock(len(values), 60))
    late = [point - stop for point in alerts(found) if point > 35 * period]
    assert 0 <= late[0] < 4 * period


def test_a_beat_of_the_wrong_shape(rng):
    turns = np.arange(8000) / 60
    values = np.sin(2 * np.pi * turns) + 0.5 * np.sin(4 * np.pi * turns + 1) + rng.normal(0, 0.02, 8000)
    values[7020:7080] = values[7080:7020:-1]
    assert alerts(detect(values, timed=False))[-1] == pytest.approx(7050, abs=30)


def test_a_leak_after_two_level_weeks(rng):
    values = rng.normal(300, 4, 24 * DAY) + np.maximum(np.arange(24 * DAY) / DAY - 14, 0) * 8
    assert alerts(detect(values))[0] > 14 * DAY


def test_markers_among_the_first_values_hide_nothing(rng):
    values = rng.normal(12, 0.5, 500)
    values[15:55], values[70:95], values[450] = -9999, -9999, 50
    assert 450 in alerts(Detector().detect(values, times=clock(500, 3600)))


def test_after_an_alarm_the_score_falls_gradually_and_pages_nobody(rng):
    values = rng.normal(size=1100)
    values[1000] = 100
    echo = detect(values).score[1001:]
    assert ((echo[:8] > 2) & (echo[:8] < 3)).all()
    assert np.median(echo[30:]) < 1


def test_a_nightly_job_is_learned_and_its_size_is_trouble_at_another_time(rng):
    values, odd = rng.normal(10, 1, 5000), 13 * DAY + 60
    values[(np.arange(5000) + 20) % DAY < 3] += 70
    values[odd : odd + 3] += 70
    assert [point for point in alerts(detect(values)) if point > 5 * DAY] == [pytest.approx(odd, abs=2)]


def test_the_first_error_after_only_zeros(rng):
    values = np.c_[rng.normal(size=1000), np.zeros(1000), np.full(1000, 7e8)]
    values[900, 1] = 3
    assert detect(values)[900].why[0][:3] == ("f1", 3, 0)


def test_a_second_field_upsets_no_lone_one():
    values = np.random.default_rng(0).normal(50, 2, (40, 1500, 2))
    values[:, :1000, 1] = np.nan
    found = Detector().detect(
        values.reshape(-1, 2), keys=np.arange(40).repeat(1500), times=np.tile(clock(1500, 60), 40)
    )
    assert found.firing.sum() <= 3


def test_many_features_that_stay_a_little_off(rng):
    values = rng.normal(size=(2100, 16))
    values[2000:, :12] += 1.5
    assert alerts(detect(values)) == [pytest.approx(2030, abs=30)]


def test_explanations_are_in_the_users_units_and_worst_first(rng):
    values = rng.normal([5e6, 0.02, -40], [1e5, 0.001, 2], (1000, 3))
    values[900] = 7e6, 0.02, -120
    worst, second = detect(values)[900].why
    assert worst[:3] == ("f2", -120, pytest.approx(-40, abs=1))
    assert second[:3] == ("f0", 7e6, pytest.approx(5e6, rel=0.01))
    assert (worst.share, second.share) == pytest.approx((0.8, 0.2), abs=0.08)


def test_extreme_numbers_give_finite_scores_and_no_lasting_harm(rng):
    values = rng.normal(size=(3000, 2))
    values[200:1000:50] = rng.choice([1.7e308, -1.7e308, 5e-324, np.inf, 1e150], (16, 2))
    values[200:1000:50, 1], values[2900, 1] = 0, 15
    found = detect(values)
    assert np.isfinite(found.score[100:]).all()
    assert [point for point in alerts(found) if point > 1200] == [2900]


def test_a_time_a_year_ahead_or_a_long_silence_does_no_lasting_harm(rng):
    values, times, year = traffic(rng, 24), clock(24 * DAY), np.timedelta64(364, "D")
    times[8 * DAY] += year
    times[12 * DAY :] += year
    values[22 * DAY + 18] = 130
    assert [point for point in alerts(Detector().detect(values, times=times)) if point > 5 * DAY] == [
        22 * DAY + 18
    ]


def test_the_sixth_outage_alerts_like_the_first(rng):
    values, starts = rng.normal(800, 20, 40 * DAY), 8 * DAY + np.arange(6) * 701
    values[starts[:, None] + np.arange(6)] = 0
    assert set(starts.tolist()) <= set(alerts(detect(values)))


@pytest.mark.parametrize("broken", [slice(0, 5), slice(0, 40), slice(0, 500), slice(1000, 1500)])
def test_a_gauge_that_was_broken_hides_nothing(broken, rng):
    values = rng.normal(60, 1, 3000)
    values[broken], values[2900:2903] = 2**32 - 1, 90
    assert 2900 in alerts(detect(values))


def test_daily_points_know_their_week_within_weeks(rng):
    values = np.where(np.arange(70) % 7 < 5, 900, 400) * rng.normal(1, 0.02, 70)
    values[58] = 400
    assert alerts(Detector().detect(values, times=clock(70, 86_400))) == [58]


def test_a_fault_on_fast_points_is_not_normal_after_an_hour(rng):
    values = np.r_[rng.normal(400, 5, 2000), np.zeros(3600)]
    found = Detector().detect(values, times=clock(len(values), 1))
    assert found.anomaly[2000:].all()
    assert not found.resolved[2000:].any()


def test_a_gap_is_no_step_but_hides_no_fault(rng):
    values, kept = traffic(rng, 12), np.r_[: 9 * DAY, 9 * DAY + 70 : 11 * DAY, 11 * DAY + 20 : 12 * DAY]
    values[11 * DAY + 20 :] += 400
    found = Detector().detect(values[kept], times=clock(len(values))[kept])
    assert [point for point in kept[found.firing] if point > 4 * DAY] == [11 * DAY + 20]


def test_an_incident_escalates_once_and_tells_how_it_ended(rng):
    values = rng.normal(100, 1, (2600, 2))
    values[1000:1040, 0] += 20
    values[1020:1040, 0] += 300
    values[2000:, 1] += 50
    found = detect(values)
    assert np.flatnonzero(found.escalated).tolist() == [1020]
    recovered, adapted = (found[row] for row in np.flatnonzero(found.resolved))
    assert (recovered.cause, recovered.why, adapted.cause) == ("recovered", [], "adapted")
    assert adapted.why[0][:3] == ("f1", pytest.approx(150, abs=2), pytest.approx(100, abs=2))


def test_bands_follow_the_day_and_hold_nearly_every_point(rng):
    values = traffic(rng, 20)
    found, later = detect(values), slice(5 * DAY, None)
    low, expected, high = (part[later, 0] for part in (found.low, found.expected, found.high))
    assert np.isnan(found.expected[:100]).all()
    assert np.abs(values[later] - expected).mean() < 4
    assert ((low < values[later]) & (values[later] < high)).mean() > 0.999
    assert (high - low).mean() < 15 * 4
