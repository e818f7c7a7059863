"""What waits for a receiver, and what outlasts a restart."""

import random
from pathlib import Path

import pytest

from streamer.errors import StreamerError
from streamer.notify import stored
from tests.notify.decide.rig import HOUR, NOW, URL, Rig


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
    rig = Rig(blob=(Path(__file__).parents[1] / "fixtures/alerts-v1.bin").read_bytes(), no_data_seconds=30)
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
