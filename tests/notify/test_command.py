"""Paging through the real command, on a pipe."""

import json
import random
import time

import pytest

from tests.conftest import records, run_streamer, wait_until


def stream(count, start, spikes=()):
    """A point a second from two hosts. web-1's memory jumps at the `spikes`."""
    chance = random.Random(0)
    return "".join(
        json.dumps({"time": start + n, "host": host, "cpu": chance.gauss(40, 1), "memory": memory}) + "\n"
        for n in range(count)
        for host in ("web-1", "web-2")
        for memory in [5000 if n in spikes and host == "web-1" else chance.gauss(300, 5)]
    )


def test_only_the_present_pages_and_an_outage_and_a_restart_lose_nothing(hook, tmp_path):
    lines = stream(3100, int(time.time()) - 3100, spikes={500, 2990}).splitlines(keepends=True)
    command = ("run", "--key", "host", "--threshold", 6, "--webhook", hook.url, "--state", tmp_path)
    env = {"STREAMER_NOTIFY_DRAIN_SECONDS": "0.3", "STREAMER_MONITORING_LOG_LEVEL": "debug"}

    hook.answer = lambda _: 503
    first = run_streamer(*command, stdin="".join(lines[:6000]), env=env)
    assert sum(record.get("alert") == "firing" for record in records(first.stdout)) == 2
    assert "1 alert notice undelivered, and kept" in first.stderr
    assert "s3cret" not in first.stderr

    hook.answer = lambda _: 200
    run_streamer(*command, stdin="".join(lines[6000:]))
    assert hook.news() == [("web-1", "firing"), ("web-1", "resolved")]
    firing, resolved = hook.taken
    assert firing["id"] == resolved["id"]
    assert (firing["labels"]["host"], firing["labels"]["feature"]) == ("web-1", "memory")


def test_a_silent_key_pages_and_recovers(hook, start_streamer):
    process = start_streamer("run", "--key", "host", "--webhook", hook.url, "--no-data-seconds", 0.5)
    for count in (1, 2):
        process.stdin.write(b'{"host": "web-1", "cpu": 40}\n')
        process.stdin.flush()
        wait_until(lambda count=count: len(hook.taken) >= count)
    assert hook.news()[:2] == [("web-1", "firing"), ("web-1", "resolved")]
    assert hook.taken[0]["kind"] == "no_data"


@pytest.mark.parametrize("url", ["example.test/s3cret", "http://[s3cret", "http://h:port/s3cret"])
def test_a_bad_url_is_refused_and_not_shown(url):
    done = run_streamer("run", "--webhook", url, check=False)
    assert done.returncode == 1
    assert "webhook URL 1" in done.stderr
    assert "s3cret" not in done.stderr
