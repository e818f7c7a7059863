"""Which window an event joins, and when windows close."""

import json
import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamer.errors import StreamerError
from streamer.windows import gone, stored
from tests.windows.feeding import START, Fed, merged, steady

YEAR = 365 * 86_400


def counts(*runs):
    """From (first minute, last minute, count)."""
    return {minute: count for first, last, count in runs for minute in range(first, last)}


def test_a_window_waits_for_the_lateness_and_no_longer():
    fed = Fed(lateness="20s").feed([*steady(0, 1.3), {"time": 5}])
    assert not fed.points
    fed.feed([*steady(1.3, 1.4), {"time": 6, "note": "slow"}])
    assert fed.series() == {0: 61}
    [reject] = fed.rejects
    assert (reject.reason, reject.offset, json.loads(reject.raw)["note"]) == ("late", 85, "slow")


@pytest.mark.parametrize("ahead", [45, 100, 600, 86_400, 50 * YEAR, -600, -50 * YEAR])
@pytest.mark.parametrize("place", [0, 1, 333, 1200])
def test_one_wild_time_closes_nothing(ahead, place):
    events = merged(steady(0, 10), steady(0, 10, "b"))
    events.insert(place, {"time": place // 2 + ahead})
    fed = Fed().feed(events).finish()
    assert [reject.offset for reject in fed.rejects] in ([], [place])
    assert fed.series(key="b") == counts((0, 10, 60))
    assert all(fed.series()[minute] in (60, 61) for minute in range(10))
    assert (
        all(point.values["count"] >= 60 or point.support["count"] < 0 for point in fed.points)
        or ahead == -600
    )


def test_bursts_from_a_host_with_a_wrong_clock_close_nothing():
    wrong = [{"time": 86_400 * 3 + n} for n in range(20)]
    fed = Fed().feed([event for minute in range(10) for event in (*steady(minute, minute + 1), *wrong)])
    assert fed.series() == counts((0, 9, 60))
    assert fed.finish().unjudged() == [0, 9, 3 * 1440]
    assert {reject.reason for reject in fed.rejects} == {"early"}


def test_a_clock_that_was_misled_comes_back():
    events = [*steady(0, 5), *[{"time": 50 * YEAR}] * 100, *steady(5, 40)]
    fed = Fed().feed(merged(steady(0, 5, "b")) + events).finish()
    assert counts((8, 40, 60)).items() <= fed.series().items()
    assert fed.series(key="b")[30] == 0


@pytest.mark.parametrize("skew", [-3600, -45, 45, 3600])
def test_a_key_whose_clock_is_off_loses_nothing_and_harms_no_other(skew):
    events = [
        event | {"time": event["time"] + skew * (key == "b")}
        for minute in range(20)
        for key in "ab"
        for event in steady(minute, minute + 1, key)
    ]
    fed = Fed().feed(events[:-60] if skew > 0 else events)
    assert not fed.rejects
    assert set(fed.series().values()) == {60}
    assert set(list(fed.series(key="b").values())[1:]) == {60}


def test_a_silent_key_counts_zero_while_the_others_go_on():
    fed = Fed("count", "p99(x)").feed(merged(steady(0, 3, x=1), steady(6, 8, x=1), steady(0, 11, "b")))
    assert fed.series() == counts((0, 3, 60), (3, 6, 0), (6, 8, 60), (8, 10, 0))
    assert fed.series("p99(x)")[4] is None
    assert fed.unjudged() == [0]


def test_a_gap_in_the_whole_stream_counts_zero():
    fed = Fed().feed(steady(0, 3) + steady(30, 33)).finish()
    assert fed.series() == counts((0, 3, 60), (3, 30, 0), (30, 33, 60))
    assert fed.unjudged() == [0, 32]


def test_a_gap_of_weeks_is_a_break_in_the_data():
    fed = Fed().feed(steady(0, 2.5) + steady(50_000.5, 50_003)).finish()
    assert list(fed.series()) == [0, 1, 2, 50_000, 50_001, 50_002]
    assert fed.unjudged() == [0, 2, 50_000, 50_002]


def test_waiting_closes_windows():
    fed = Fed()
    assert fed.stage.patience() == math.inf
    fed.feed(steady(0, 2))
    assert (fed.stage.patience(), fed.series()) == (32, {0: 60})
    assert fed.wait(32).series() == counts((0, 2, 60))
    assert fed.wait(fed.stage.patience()).series() == counts((0, 2, 60), (2, 3, 0))
    assert fed.wait(10**6).stage.patience() == math.inf


@pytest.mark.parametrize(
    ("options", "lived", "empty"),
    [({}, 1, 60), ({}, 200, 200), ({}, 2000, 1440), ({"forget_after": "5m"}, 99, 5)],
)
def test_a_key_that_has_gone_is_forgotten(options, lived, empty):
    fed = Fed(**options).feed(merged(steady(0, lived, "gone", step=20), steady(0, 3600, step=30)))
    assert fed.series(key="gone") == counts((0, lived, 3), (lived, lived + empty, 0))
    assert "gone" not in stored.decode(fed.stage.dump()).names


@pytest.mark.parametrize("places", [1, gone.PLACES])
def test_a_late_event_reopens_no_window_of_a_forgotten_key(monkeypatch, places):
    monkeypatch.setattr(gone, "PLACES", places)
    fed = Fed(forget_after="5m")
    fed.feed(merged(steady(0, 3, "x"), steady(0, 4, "y"), steady(0, 20)), restart=True)
    late = [{"time": 70, "key": "x"}, {"time": 7 * 60, "key": "x"}]
    fed.feed([*late, *steady(20, 22), *late, *merged(steady(22, 25), steady(22, 25, "x"))]).finish()
    assert [reject.reason for reject in fed.rejects] == ["late"] * 4
    assert fed.series(key="x") == counts((0, 3, 60), (3, 8, 0), (22, 25, 60))
    assert len({point[:2] for point in fed.points}) == len(fed.points)


def test_a_new_key_may_be_older_than_a_forgotten_one():
    fed = Fed(forget_after="5m").feed([*merged(steady(0, 3, "x"), steady(0, 20)), *steady(0, 3, "new")])
    assert not fed.rejects and fed.series(key="new")[1] == 60


def test_keys_that_come_and_go_do_not_add_up(monkeypatch):
    monkeypatch.setattr(gone, "PLACES", 32)
    fed, sizes = Fed(), []
    for hours in range(0, 12, 3):
        fed.feed(
            [{"time": time, "key": str(time)} for time in range(hours * 3600, (hours + 3) * 3600, 50)],
            range(0, 216, 9),
        )
        sizes.append(len(fed.stage.dump()))
    assert sizes[-1] < 1.1 * sizes[0]


def test_only_counts_go_unjudged_in_a_part_filled_window():
    fed = Fed("count", "mean(x)").feed(steady(0.5, 3.75, x=1)).finish()
    assert fed.series() == {0: 30, 1: 60, 2: 60, 3: 45}
    assert (fed.unjudged(), fed.unjudged("mean(x)")) == ([0, 3], [])


@pytest.mark.parametrize("zone", ["Europe/Rome", "America/Santiago", "Asia/Kolkata"])
def test_days_follow_the_time_zone(zone):
    fed = Fed(window="1d", timezone=zone).feed(steady(0, 365 * 1440, step=1800)).finish()
    starts = [datetime.fromtimestamp(START + point.second, ZoneInfo(zone)) for point in fed.points]
    assert len({start.date() for start in starts}) == len(starts) == 366
    assert {start.hour for start in starts} == (
        {0, 1} if "Santiago" in zone else {0}
    )  # A midnight is skipped.
    assert {point.values["count"] for point in fed.points[1:-1]} == ({48} if "Asia" in zone else {46, 48, 50})


def test_weeks_start_on_monday():
    assert list(Fed(window="1w").feed(steady(0, 20_000, step=3600)).finish().series()) == [0, 10_080]


def test_state_fits_other_measures_but_no_other_window():
    state = Fed("count").feed(steady(0, 2.75, x=1)).stage.dump()
    with pytest.raises(StreamerError, match="built with windows of 60s"):
        Fed("count", window="5m").stage.load(state)
    fed = Fed("count", "share(x>0)")
    fed.stage.load(state)
    assert fed.feed(steady(2.75, 5, x=1)).series("share(x>0)") == {2: None, 3: 1}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_times_each_event_is_accounted_for_once(seed, monkeypatch):
    random = np.random.default_rng(seed)
    times = random.choice([0, 1, 20, 5000, 10**7], 1500, p=[0.3, 0.5, 0.196, 0.003, 0.001]).cumsum()
    errors = random.choice([0, 50, -50, 5000, -5000, 10**9, -(10**9)], 1500, p=[0.88, *[0.02] * 6])
    times += errors.repeat(random.integers(1, 2 + seed, 1500))[:1500]
    keys = random.zipf(2, 1500).tolist()
    events = [{"time": time, "key": str(key), "x": 1} for time, key in zip(times.tolist(), keys, strict=True)]
    whole = Fed("count", "sum(x)").feed(events).finish()
    rejected = sum(json.loads(reject.raw).get("events", 1) for reject in whole.rejects)
    assert sum(point.values["count"] for point in whole.points) + rejected == len(events)
    assert all(point.values["count"] == point.values["sum(x)"] for point in whole.points)
    monkeypatch.setattr("streamer.windows.stage.SPARE_CLOSINGS", 0)
    split = (
        Fed("count", "sum(x)").feed(events, random.integers(1500, size=20).tolist(), restart=True).finish()
    )
    assert (split.points, sorted(split.rejects)) == (whole.points, sorted(whole.rejects))


def test_a_forgotten_key_gives_no_more_windows_and_leaves_nothing_to_the_next():
    fed = Fed("count", "sum(x)").feed([e | {"x": 1} for e in merged(steady(0, 3.5), steady(0, 3.5, "b"))])
    before = fed.series()
    fed.stage.forget("a".__eq__)
    later = merged(steady(3.5, 8, "b"), steady(4, 8, "c"))
    fed.feed([event | {"x": 1} for event in later], cuts=[100], restart=True).finish()
    assert fed.series() == before != {}
    assert (fed.series("sum(x)", "b"), fed.series("sum(x)", "c")) == (counts((0, 8, 60)), counts((4, 8, 60)))
