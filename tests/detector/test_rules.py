"""The settings that say what counts as trouble."""

import numpy as np
import pytest

from streamer import Detector
from tests.detector.series import DAY, alerts, clock, detect, traffic


@pytest.fixture
def values():
    """A rise of 2% at 1000, a fall of 10% at 1400, and a rise of 30% from 1800 to 1804."""
    values = np.random.default_rng(0).normal(1000, 1, 2000)
    values[1000], values[1400], values[1800:1805] = 1020, 900, 1300
    return values


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1000, 1400, 1800]),
        ({"alerts": {"threshold": 12}}, [1400, 1800]),
        ({"features": {"f0": {"direction": "up"}}}, [1000, 1800]),
        ({"features": {"f*": {"direction": "down"}}}, [1400]),
        ({"features": {"*": {"direction": "down"}, "f0": {"min_change": 200}}}, [1800]),
        ({"features": {"f0": {"min_change_percent": 5}}}, [1400, 1800]),
        ({"alerts": {"fire_after_points": 3}}, [1802]),
        ({"alerts": {"fire_after_seconds": 1800}}, [1803]),
    ],
)
def test_rules_change_alerts_but_never_scores(values, settings, expected):
    found = detect(values, **settings)
    assert alerts(found) == expected
    np.testing.assert_array_equal(found.score, detect(values).score)


@pytest.mark.parametrize(
    ("rule", "after"), [({}, 6), ({"resolve_after_points": 5}, 5), ({"resolve_after_seconds": 3600}, 7)]
)
def test_how_long_calm_must_last(values, rule, after):
    found = detect(values, alerts=rule)
    assert np.flatnonzero(found.resolved)[0] == 1000 + after
    assert found[1000].incident == found[1000 + after].incident != found[1400].incident


def test_an_excused_feature_neither_fires_nor_hides_another():
    values = np.random.default_rng(0).normal(size=(1500, 2))
    values[1000], values[1300] = (-500, 0), (-500, 20)
    found = detect(values, features={"f0": {"direction": "up"}})
    assert alerts(found) == [1300]
    assert [reason.feature for reason in found[1300].why] == ["f1"]


def test_a_counter_becomes_a_rate_across_resets_and_uneven_times():
    rng = np.random.default_rng(0)
    seconds = rng.integers(5, 60, 2000)
    rises = rng.normal(50, 2, 2000) * seconds
    rises[1700] *= 3
    totals = rises.cumsum()
    totals[1200:] -= totals[1199]
    found = Detector(settings={"features": {"f0": {"counter": True}}}).detect(
        totals, times=1.8e9 + seconds.cumsum()
    )
    assert alerts(found) == [1700]
    assert found[1700].why[0][1:3] == (pytest.approx(rises[1700] / seconds[1700]), pytest.approx(50, abs=1))
    assert found[1200].score is None


def test_seasons_follow_the_clocks_of_the_time_zone():
    values = traffic(np.random.default_rng(0), 60)
    times = clock(len(values))
    summer = times >= np.datetime64("2026-03-29T01:00")
    local = np.arange(len(values)) + 6 + 6 * summer
    values, times = values[local[:-12]], times[:-12]

    def miss_after_the_change(zone):
        found = Detector(settings={"model": {"timezone": zone}}).detect(values, times=times)
        return np.abs(found.expected[:, 0] - values)[summer[:-12]][:DAY].mean()

    assert miss_after_the_change("Europe/Berlin") < 4 < 0.5 * miss_after_the_change("UTC")


def test_another_period():
    rng = np.random.default_rng(0)
    values = 50 * np.sin(2 * np.pi * np.arange(20 * DAY) / 100) + rng.normal(size=20 * DAY)
    values[2825] -= 20
    assert detect(values, model={"periods_seconds": [60_000]})[2825].why[0].kind == "season"
    assert "season" not in [why.kind for why in detect(values, model={"periods_seconds": []})[2825].why]
