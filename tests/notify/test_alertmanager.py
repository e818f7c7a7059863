"""What a pager behind the real Alertmanager hears. It has the shipped settings, at a quicker pace."""

import json
import random
import re
import shutil
import subprocess
import time
from collections import defaultdict
from functools import partial
from itertools import count

import pytest

from streamer.settings.operations import Notify
from tests.conftest import free_port, require, wait_until
from tests.deployment.test_files import ROOT
from tests.metrics.scrape import answers

SHIPPED = (ROOT / "config/alertmanager/alertmanager.yml").read_text()
SPEED = 10
WAITS = re.compile(r"(group_wait|group_interval): (\d+)s")


@pytest.fixture
def alertmanager(hook, tmp_path):
    """Its URL. It pages `hook`."""
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    require(program, "Alertmanager")
    quicker = WAITS.sub(lambda wait: f"{wait[1]}: {int(wait[2]) * 1000 // SPEED}ms", SHIPPED)
    (config := tmp_path / "alertmanager.yml").write_text(
        f"{quicker}    webhook_configs: [url: '{hook.url}']\n"
    )
    port = free_port()
    options = (
        f"--config.file={config}",
        f"--storage.path={tmp_path}",
        f"--web.listen-address=127.0.0.1:{port}",
    )
    with subprocess.Popen([program, *options, "--cluster.listen-address="]) as server:
        try:
            wait_until(lambda: answers(port, "/-/ready"))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_an_alert_fires_for_longer_than_the_shipped_waits():
    waits = [int(seconds) for _, seconds in WAITS.findall(SHIPPED)]
    assert len(waits) == 2 and sum(waits) < Notify().min_firing_seconds


def test_a_storm_an_escalation_and_a_short_incident(alertmanager, hook, make_hook, start_streamer):
    chat, hosts, noise = make_hook(), [f"h{n}" for n in range(300)], random.Random(0)
    process = start_streamer(
        *("run", "--threshold", 6, "--emit", "alerts", "--alertmanager", alertmanager, "--slack", chat.url),
        env={"STREAMER_NOTIFY_MIN_FIRING_SECONDS": "8", "STREAMER_ALERTS_RESOLVE_AFTER_POINTS": "3"},
        stdout=subprocess.DEVNULL,
    )
    clocks = defaultdict(partial(count, int(time.time()) - 400))

    def feed(steps, keys, cache=500, errors=1.0):
        for _ in range(steps):
            for key in keys:
                values = {"cache": noise.gauss(cache, 2), "errors": noise.gauss(errors, 0.1)}
                process.stdin.write(
                    json.dumps({"time": next(clocks[key]), "key": key, **values}).encode() + b"\n"
                )
        process.stdin.flush()

    def heard(status, key=None):
        alerts = [alert for page in list(hook.taken) for alert in page["alerts"] if alert["status"] == status]
        return [alert for alert in alerts if key in (None, alert["labels"]["key"])]

    feed(200, [*hosts, "short"])
    feed(1, hosts, cache=600)
    wait_until(lambda: len({alert["labels"]["key"] for alert in heard("firing")}) == 300)
    assert len({alert["annotations"]["event"] for alert in heard("firing")}) == 1
    assert len(hook.taken) <= 2
    wait_until(lambda: any("300 incidents started together" in body["text"] for body in chat.taken))
    assert len(chat.taken) <= 2

    # Both join a group that has paged already.
    feed(1, ["short"], cache=600)
    time.sleep(0.2)
    feed(40, ["short"])
    feed(8, ["h7"], cache=600)
    feed(1, ["h7"], cache=600, errors=100)
    (escalation, *_) = wait_until(
        lambda: [each for each in heard("firing") if "escalation" in each["labels"]]
    )
    assert [escalation["labels"][name] for name in ("key", "feature", "severity")] == [
        "h7",
        "errors",
        "critical",
    ]
    assert escalation["annotations"]["summary"].startswith("Escalated: Anomaly in h7: errors was ")
    wait_until(lambda: heard("resolved", "short"))
    assert heard("firing", "short")
    assert not heard("resolved", "h7")

    feed(60, ["h7"])
    wait_until(lambda: len(heard("resolved", "h7")) == 2)
