"""Which silences page."""

import pytest

from streamer.settings.keys import KeyRule
from tests.notify.decide.rig import DAY, HOUR, NOW, Rig


def test_no_data_alerts_past_the_limit_come_later_unless_the_key_does():
    rig = Rig(no_data_seconds=30, max_alerts=2)
    rig.wait(2, reporting=list("abcde"))
    rig.wait(40)
    assert rig.news() == [("a", "firing"), ("b", "firing")]
    rig.wait(200, reporting=["d"])
    assert rig.news() == [("c", "firing"), ("e", "firing")]
    assert rig.policy.withheld["limit"] == 3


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
