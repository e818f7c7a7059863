"""Working days, nightly jobs and other things that keep to the clock, whenever the stream begins."""

import numpy as np
import pytest

from streamer import Detector
from tests.detector.series import alerts, clock

HOUR, DAY, WEEK = 12, 288, 2016  # Points, five minutes apart, from a Monday.


def pages(values, first=0, seconds=300):
    found = Detector().detect(values[first:], times=clock(len(values), seconds)[first:])
    return np.array(alerts(found), int) + first


def hours(count, per_hour=HOUR):
    return np.arange(count) / per_hour % 24


def office(count):
    busy = np.clip(np.minimum(hours(count) - 8, 18 - hours(count)), 0, 1) * (
        np.arange(count) % WEEK < 5 * DAY
    )
    return 15 + 250 * busy


@pytest.mark.parametrize("first", range(100, WEEK, DAY + 37))
@pytest.mark.parametrize("gain", [0.05, 3])
def test_a_working_week_is_learned_from_any_day(gain, first):
    values, noon = office(6 * WEEK), 5 * WEEK + 2 * DAY + 12 * HOUR
    values *= np.random.default_rng(first).normal(1, 0.04, len(values))
    values[noon : noon + HOUR] *= gain
    found = pages(values, first)
    assert found[found > 5 * WEEK].tolist() == [pytest.approx(noon, abs=HOUR)]


@pytest.mark.parametrize("first", range(0, DAY, 41))
def test_a_day_that_fails_to_start(first):
    course = np.where((hours(12 * DAY) >= 9) & (hours(12 * DAY) < 17), 70.0, 25)
    course[11 * DAY :] = 25
    found = pages(course * np.random.default_rng(first).normal(1, 0.05, len(course)), first)
    assert found[found > 4 * DAY][0] == pytest.approx(11 * DAY + 9 * HOUR, abs=HOUR)


@pytest.mark.parametrize(("start", "length"), [(24, 12), (37, 4), (40, 5), (50, 1)])
def test_a_nightly_job_that_fails_to_run(start, length):
    values, place = np.random.default_rng(start).normal(12, 0.5, 13 * DAY), np.arange(13 * DAY)
    values[(place % DAY >= start) & (place % DAY < start + length) & (place // DAY != 11)] += 80
    found = pages(values)
    assert len(found := found[found > 5 * DAY]) == 1
    assert 0 <= found[0] - 11 * DAY - start < 2 * HOUR


def test_a_nightly_job_may_run_a_little_early_or_late():
    rng = np.random.default_rng(0)
    values = rng.normal(12, 0.5, 40 * DAY)
    starts = np.arange(40) * DAY + 40 + rng.integers(-2, 3, 40)
    values[starts[:, None] + np.arange(3)] += 80
    assert (pages(values) > 7 * DAY).sum() <= 1


@pytest.mark.parametrize("first", [0, 500, 1000])
def test_a_gauge_that_is_at_its_limit_every_day(first):
    demand = 90 - 60 * np.cos(hours(9 * 1440, 60) * np.pi / 12)
    values, noon = (
        np.minimum(demand + np.random.default_rng(0).normal(0, 2, len(demand)), 100),
        8 * 1440 + 720,
    )
    values[noon : noon + 20] = 30
    found = pages(values, first, 60)
    assert found[found > 5 * 1440].tolist() == [noon]


@pytest.mark.parametrize("seed", range(3))
def test_orders_that_stop_in_opening_hours(seed):
    rates, noon = 60 * (office(5 * WEEK) > 200), 4 * WEEK + 3 * DAY + 12 * HOUR
    rates[noon : noon + HOUR] = 0
    found = pages(np.random.default_rng(seed).poisson(rates))
    assert found[found > 4 * WEEK].tolist() == [pytest.approx(noon, abs=HOUR)]
