"""Which incidents page, and when."""

import random
from itertools import groupby

import pytest

from streamer.rulebook import Mute
from tests.notify.decide.rig import DAY, HOUR, NOW, Rig


@pytest.mark.parametrize("time", [NOW, NOW - 800, NOW + 365 * DAY, None])
def test_a_present_incident_fires_once_and_resolves(time):
    rig = Rig()
    rig.see(("a", "calm", time), ("a", "fire", time), ("b", "calm", time), ("a", "anomaly", time))
    rig.see(("a", "anomaly", time), ("a", "lull", time))
    rig.see(("a", "resolve", time), ("a", "calm", time))
    firing, resolved = rig.take()
    assert (firing.status, resolved.status) == ("firing", "resolved")
    assert firing.alert == resolved.alert
    assert firing.summary() == "Anomaly in a: cpu was 97, expected 41.2"


@pytest.mark.parametrize(("age", "news"), [(HOUR + 400, [("a", "firing")]), (2 * HOUR, [])])
def test_a_window_is_as_old_as_its_closing(age, news):
    rig = Rig(window="1h")
    rig.see(("a", "fire", NOW - age))
    assert rig.news() == news


def test_history_pages_only_for_what_is_still_open():
    old = NOW - 30 * DAY
    rig = Rig()
    rig.see(("over", "fire", old), ("gone", "fire", old), ("lasting", "fire", old), ("over", "resolve", old))
    rig.wait(60)
    assert rig.news() == []
    rig = Rig(blob=rig.dump())
    rig.see(("lasting", "lull", NOW))
    (notice,) = rig.take()
    assert (notice.alert.key, notice.alert.offset, notice.alert.why[0].feature) == ("lasting", 2, "cpu")


def test_read_sizes_do_not_change_who_is_paged():
    chance, points, inside, numbers = random.Random(1), [], set(), {}
    for time in range(NOW - 3000, NOW, 3):
        key = chance.choice("abcdefgh")
        if chance.random() < 0.1:
            event = "resolve" if key in inside else "fire"
            inside ^= {key}
            numbers[key] = numbers.get(key, 0) + (event == "fire")
        else:
            event = chance.choice(["anomaly", "lull"]) if key in inside else "calm"
        points.append((key, event, time, numbers.get(key, 0)))
    heard = []
    for size in (1, 17, len(points)):
        rig = Rig()
        for start in range(0, len(points), size):
            rig.see(*points[start : start + size], offset=start)
        heard.append(sorted((notice.alert.id, notice.status, notice.alert.offset) for notice in rig.take()))
    assert len(heard[0]) > 20
    assert heard[0] == heard[1] == heard[2]


@pytest.mark.parametrize(
    ("delay", "speed", "pages"),
    [(5 * HOUR, 1, True), (5 * HOUR, 20, False), (5 * HOUR, 0, False), (9 * DAY, 1, False)],
)
def test_a_live_feed_with_late_times_pages_but_a_replay_does_not(delay, speed, pages):
    rig = Rig()
    for second in range(30):
        rig.see(("a", "anomaly" if second else "fire", NOW - delay + speed * second))
        rig.wait(1)
    assert rig.news() == [("a", "firing")] * pages


def test_an_incident_that_opened_unseen_pages_at_its_next_anomaly():
    rig = Rig()
    rig.see(("a", "lull", NOW), ("b", "anomaly", NOW), ("b", "resolve", NOW))
    assert rig.news() == []
    rig.see(("a", "anomaly", NOW), ("a", "lull", NOW))
    assert rig.news() == [("a", "firing")]


def test_an_alert_closes_when_its_model_starts_again_or_its_key_stays_silent():
    rig = Rig(expire_seconds=100)
    rig.see(("reset", "fire", None), ("silent", "fire", None), ("lasting", "fire", None))
    rig.take()
    rig.see(("reset", "warm", None), ("reset", "calm", None))
    assert rig.news() == [("reset", "reset")]
    rig.wait(90)
    rig.see(("lasting", "anomaly", None))
    rig.wait(20)
    assert rig.news() == [("silent", "expired")]


def test_alerts_past_the_limit_wait_for_room():
    rig = Rig(max_alerts=2)
    rig.see(*((key, "fire", NOW) for key in "abcd"))
    assert rig.news() == [("a", "firing"), ("b", "firing")]
    assert rig.policy.withheld["limit"] == 2
    rig = Rig(blob=rig.dump(), max_alerts=2)
    rig.see(("c", "resolve", NOW))
    assert rig.news() == [("c", "firing"), ("c", "recovered")]
    rig.see(("a", "resolve", NOW))
    rig.wait(2)
    assert rig.news() == [("a", "recovered"), ("d", "firing")]


def test_pods_that_die_while_anomalous_block_nobody():
    rig = Rig()
    rig.see(*((f"pod-{n}", "fire", NOW) for n in range(2500)), ("db", "fire", NOW))
    assert len(rig.news()) == 2501

    rig = Rig(max_alerts=2)
    rig.see(("dead", "fire", None), ("alive", "fire", None), ("db", "fire", None), ("web", "fire", None))
    rig.take()
    for _ in range(3):
        rig.see(("alive", "anomaly", None), ("db", "anomaly", None))
        rig.wait(50)
    assert rig.news() == [("db", "firing")]


def test_an_escalation_has_fresh_reasons_and_outlasts_a_restart():
    rig = Rig()
    rig.see(("a", "fire", NOW), ("a", "anomaly", NOW), ("a", "escalate", NOW))
    rig = Rig(blob=rig.dump())
    rig.see(("a", "escalate", NOW), offset=2)  # Replayed.
    rig.see(("a", "adapt", NOW), offset=3)
    notices = rig.take()
    assert [(notice.status, notice.alert.labels["severity"], notice.summary()) for notice in notices] == [
        ("firing", "warning", "Anomaly in a: cpu was 97, expected 41.2"),
        ("escalated", "critical", "Escalated: Anomaly in a: cpu was 970, expected 41.2"),
        (
            "resolved",
            "critical",
            "Not recovered, but accepted as the new normal: Anomaly in a: cpu is now 97, and was 41.2",
        ),
    ]
    assert len({(notice.alert.id, notice.alert.event) for notice in notices}) == 1


def test_an_incident_that_escalated_in_history_pages_once_with_its_latest_reasons():
    rig = Rig()
    rig.see(("a", "fire", NOW - DAY), ("a", "escalate", NOW - HOUR), ("a", "anomaly", NOW))
    assert [(notice.status, notice.alert.why[0].value) for notice in rig.take()] == [("firing", 970)]


@pytest.mark.parametrize(
    ("notify", "severity"),
    [
        ({}, "warning"),
        ({"critical_score": 7}, "critical"),
        ({"critical_score": 7, "labels": {"severity": "x"}}, "x"),
    ],
)
def test_severity_follows_the_score_unless_it_is_set(notify, severity):
    rig = Rig(**notify)
    rig.see(("a", "fire", NOW))
    assert rig.take()[0].alert.labels["severity"] == severity


def test_incidents_that_start_together_are_one_event_even_across_a_restart():
    rig, events = Rig(), []
    for key, pause in enumerate([0, 50, 50, 61, *[59] * 12]):
        rig = Rig(blob=rig.dump(), now=rig.now + pause)
        rig.see((str(key), "fire", None))
        events += [notice.alert.event for notice in rig.take()]
    assert [len(list(same)) for _, same in groupby(events)] == [3, 11, 2]


def test_a_muted_key_pages_only_for_what_outlasts_the_mute():
    rig = Rig(no_data_seconds=30)
    rig.policy.mute(None, (Mute("db-*", NOW + 100, 0),))
    rig.see(("db-1", "fire", NOW), ("db-2", "fire", NOW), ("db-2", "resolve", NOW), ("web", "fire", NOW))
    rig.see(("web", "resolve", NOW))
    rig.wait(99, reporting=["web", "db-2"])
    assert rig.news() == [("web", "firing"), ("web", "recovered")]
    rig.wait(2)
    assert [(n.alert.key, n.alert.kind) for n in rig.take()] == [("db-1", "anomaly"), ("db-1", "no_data")]
