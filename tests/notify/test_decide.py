"""Who is paged and when, on a clock that the tests move."""

import random
from itertools import groupby, islice
from pathlib import Path

import pytest

from streamer.errors import StreamerError
from streamer.notify import stored
from streamer.notify.decide.decider import Decider
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.watermark import LoopReport
from streamer.notify.queue import ReceiverQueues
from streamer.rulebook import Mute
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.settings.keys import KeyRule
from streamer.settings.operations import Notify
from tests.notify.scripted import results

NOW = 1_800_000_000
HOUR, DAY = 3600, 86_400
URL = "http://127.0.0.1/"  # Nothing is sent: these tests have no sender.


class Rig:
    def __init__(self, partition=None, now=NOW, blob=None, keys=None, window=None, **notify):
        notify = notify if "alertmanager" in notify else {"webhook": (URL,)} | notify
        settings = Settings(input=Input(window=window), keys=keys or {}, notify=Notify(**notify))
        self.policy, self.queues = Policy(settings, {}), ReceiverQueues(settings.notify)
        self.decider = Decider(partition, self.policy, self.queues)
        self.queue = next(iter(self.queues.values()))
        self.turned, self.lag = 0, {}
        self.partition, self.now = partition, now
        if blob:
            self.decider.load(blob, now)

    def see(self, *points, offset=0):
        self.decider.observe(results(*points, partition=self.partition, offset=offset), self.now)

    def wait(self, seconds, *, step=1, reporting=(), turning=True, idle=True):
        for _ in range(0, seconds, step):
            self.now += step
            if reporting:
                self.see(*((key, "calm", None) for key in reporting))
            self.turned = self.now if turning else self.turned
            self.decider.tick(self.now, self.now, LoopReport(self.turned, self.now if idle else 0, self.lag))

    def take(self):
        taken = []
        while notices := self.queue.take(lambda waiting: list(islice(waiting, 1)), self.now):
            self.queue.settle(notices)
            taken += notices
        return taken

    def news(self):
        return [(notice.alert.key, notice.cause or "firing") for notice in self.take()]

    def dump(self):
        return self.decider.dump(self.now, final=True)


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


def test_no_data_alerts_past_the_limit_come_later_unless_the_key_does():
    rig = Rig(no_data_seconds=30, max_alerts=2)
    rig.wait(2, reporting=list("abcde"))
    rig.wait(40)
    assert rig.news() == [("a", "firing"), ("b", "firing")]
    rig.wait(200, reporting=["d"])
    assert rig.news() == [("c", "firing"), ("e", "firing")]
    assert rig.policy.withheld["limit"] == 3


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


def test_silence_in_a_maintenance_window_pages_nobody():
    rig = Rig(no_data_seconds=30, keys={"db": KeyRule(maintenance=("08:00-08:10",))})  # It is 08:00.
    rig.wait(2, reporting=["db", "web"])
    rig.wait(590)
    assert rig.news() == [("web", "firing")]
    rig.wait(20)
    assert rig.news() == [("db", "firing")]


def test_a_forgotten_key_is_not_missed():
    rig = Rig(no_data_seconds=30)
    rig.see(("a", "fire", NOW), ("b", "calm", NOW))
    rig.dump()
    rig.decider.close("a".__eq__, "forgotten", NOW)
    rig = Rig(blob=rig.decider.dump(NOW, final=False), no_data_seconds=30)
    rig.wait(40)
    assert rig.news() == [("a", "firing"), ("a", "forgotten"), ("b", "firing")]


def test_an_outage_keeps_what_is_open_and_the_newest_of_the_rest():
    rig = Rig(max_alerts=3)
    rig.see(("told", "fire", NOW))
    rig.take()
    rig.see(("open", "fire", NOW), ("told", "resolve", NOW))
    rig.see(*((f"k{n}", event, NOW) for n in range(100) for event in ("fire", "resolve")))
    newest = [(f"k{n}", status) for n in (97, 98, 99) for status in ("firing", "recovered")]
    assert rig.news() == [("open", "firing"), ("told", "recovered"), *newest]
    assert rig.queue.dropped["overflow"] == 2 * 97


def test_a_dropped_firing_is_not_resolved_even_after_a_restart():
    rig = Rig(expire_seconds=100)
    rig.see(("a", "fire", None))
    rig.now += 101
    assert rig.news() == []
    assert rig.queue.dropped["expired"] == 1
    rig = Rig(blob=rig.dump(), now=rig.now)
    rig.see(("a", "resolve", None))
    assert rig.news() == []


def test_alertmanager_is_reminded_with_the_first_labels():
    rig = Rig(alertmanager=(URL,), labels={"team": "db"})
    rig.see(("a", "fire", NOW))
    (first,) = rig.take()
    rig = Rig(blob=rig.dump(), alertmanager=(URL,), labels={"team": "web"})
    for _ in range(2):
        rig.wait(60)
        assert [notice.alert.labels for notice in rig.take()] == [first.alert.labels]
    assert first.alert.labels["team"] == "db"


def test_after_a_long_stop_alerts_are_not_repeated_until_the_backlog_is_read():
    rig = Rig(0, alertmanager=(URL,))
    rig.see(("over", "fire", NOW), ("lasting", "fire", NOW))
    rig.take()
    rig = Rig(0, NOW + 5 * HOUR, rig.dump(), alertmanager=(URL,))
    rig.lag[0] = 50_000
    rig.wait(120)
    rig.see(("over", "resolve", NOW + 60))
    rig.lag[0] = 0
    rig.wait(1)
    assert rig.news() == [("over", "recovered"), ("lasting", "firing")]


def test_queues_follow_their_receivers():
    rig = Rig(webhook=(URL + "up", URL + "typo"))
    rig.see(("a", "fire", NOW))
    rig.take()
    rig = Rig(blob=rig.dump(), webhook=(URL + "mended", URL + "up", URL + "new"))
    rig.see(("a", "resolve", NOW))
    waiting = [[notice.status for notice in queue.take(list, NOW)] for queue in rig.queues.values()]
    assert waiting == [["firing", "resolved"], ["resolved"], []]


def test_no_data_fires_for_a_silent_key_and_resolves_after_a_restart():
    rig = Rig(no_data_seconds=30)
    rig.see(("quiet", "warm", None), ("retired", "calm", NOW - 30 * DAY))
    rig.wait(25, reporting=["busy"])
    assert rig.news() == []
    rig.wait(100, reporting=["busy"])
    (notice,) = rig.take()
    assert (notice.summary(), notice.alert.labels["alertname"]) == ("No data from quiet", "StreamerNoData")
    rig = Rig(blob=rig.dump(), now=rig.now, no_data_seconds=30)
    rig.wait(40, reporting=["quiet"])
    assert rig.news() == [("quiet", "recovered"), ("busy", "firing")]


@pytest.mark.parametrize("absence", ["down", "paused", "stuck", "backlog"])
def test_no_data_ignores_the_detectors_own_absence(absence):
    rig = Rig(no_data_seconds=30)
    rig.wait(5, reporting=["a"])
    if absence == "down":
        rig = Rig(blob=rig.dump(), now=rig.now + HOUR, no_data_seconds=30)
    elif absence == "paused":
        rig.wait(HOUR, step=HOUR)
    else:
        rig.wait(100, turning=absence != "stuck", idle=False)
    if absence != "backlog":
        rig.wait(10)
    assert rig.news() == []
    rig.wait(40)
    assert rig.news() == [("a", "firing")]


def test_no_data_under_lag_fires_only_for_a_key_that_was_truly_silent():
    rig = Rig(0, no_data_seconds=30)
    rig.lag[0] = 0
    rig.wait(2, reporting=["dead", "alive"])
    rig.lag[0] = 100  # One message comes and one is read each second, 100 s late.
    for _ in range(90):
        rig.see(("other", "calm", None))
        rig.wait(1)
    assert rig.news() == []
    for second in range(300):
        rig.see(("other" if second % 10 else "alive", "calm", None))
        rig.wait(1)
    assert rig.news() == [("dead", "firing")]


def test_no_data_waits_while_the_lag_is_unknown():
    rig = Rig(0, no_data_seconds=30)
    rig.see(("a", "calm", None))
    rig.wait(100)
    rig.lag[0] = 0
    rig.wait(10)
    assert rig.news() == []


def test_a_dump_is_stable_and_bounded(monkeypatch):
    monkeypatch.setattr(stored, "MAX_ALERT_BYTES", 600_000)
    chance = random.Random(0)
    keys = [chance.randbytes(300).hex() for _ in range(3000)]
    rig = Rig(0, no_data_seconds=30)
    rig.see(*((key, "fire", NOW) for key in keys))
    blob = rig.decider.dump(NOW, final=False)
    assert 500_000 < len(blob) < 900_000
    rig.see((keys[0], "anomaly", NOW))
    assert rig.decider.dump(NOW + 1, final=False) is blob
    assert Rig(0, blob=blob).news()[:500] == [(key, "firing") for key in keys[:500]]


def test_the_alerts_that_the_first_release_stored_go_on():
    rig = Rig(blob=(Path(__file__).parent / "fixtures/alerts-v1.bin").read_bytes(), no_data_seconds=30)
    assert rig.news() == [("waiting", "firing"), ("over", "firing"), ("over", "recovered")]
    rig.see(
        ("told", "escalate", NOW), ("waiting", "resolve", NOW), ("old", "lull", NOW), ("quiet", "calm", NOW)
    )
    assert [(notice.alert.key, notice.status) for notice in rig.take()] == [
        ("told", "escalated"),
        ("waiting", "resolved"),
        ("old", "firing"),
        ("quiet", "resolved"),
    ]


def test_a_damaged_or_newer_dump_is_refused():
    rig = Rig()
    rig.see(("a", "fire", NOW))
    blob = rig.dump()
    with pytest.raises(StreamerError, match="damaged"):
        Rig(blob=blob[:40] + bytes([blob[40] ^ 1]) + blob[41:])
    with pytest.raises(StreamerError, match="upgrade"):
        Rig(blob=b"\x02" + blob[1:])
