import json
import time
from datetime import datetime

import numpy as np
import pytest

from streamer.settings.kafka import Kafka
from streamer.transport.kafka import history
from tests.report.pages import embedded, streamer

BEGAN = 1_767_225_600  # Of the rig's points, which are a second apart.


def draw(rig, *options):
    page = rig.folder / "page.html"
    streamer("report", "--config", rig.folder / "process-0.toml", "-o", page, *options)
    return embedded(page, "overview"), embedded(page)["series"]


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_it_draws_what_the_deployment_scored(rig):
    rig.settings["output"][0]["bands"] = True
    rig.settings["alerts"] = {"threshold": 3.5}
    rig.feed(9 * 900)
    rig.start()
    written = [each for each in rig.finish() if each["key"] == "web-4"][140:700]
    offsets = rig.offsets()

    # With this threshold, scoring again would find nothing.
    overview, series = draw(
        rig, "--show", "web-4", "--since", BEGAN + 140, "--until", BEGAN + 699, "--threshold", 999
    )
    assert ([key["name"] for key in overview["index"]], overview["notices"]) == (["web-4"], [])
    scored = [each for each in written if each.get("score") is not None]
    assert series["score"]["y"].tolist() == [each["score"] for each in scored]
    assert series["score"]["x"][-1] == datetime.fromisoformat(written[-1]["time"]).timestamp() * 1000
    line = next(each for each in series["features"] if each["name"] == "x0")
    np.testing.assert_array_equal(
        line["high"], np.array([each["bands"]["x0"].get("high") for each in written], float)
    )
    ids = {each["incident"] for each in written if "alert" in each}
    assert ids
    assert {incident["id"] for incident in series["incidents"]} == ids
    assert rig.offsets() == offsets


def test_with_no_topic_of_scores_it_scores_again_and_says_so(rig, client, monkeypatch):
    monkeypatch.setenv("STREAMER_KAFKA_CLIENT", client)
    rig.misplaced = True
    rig.feed(9 * 1200)
    page = rig.folder / "page.html"
    arguments = "report", rig.broker.url(rig.input), "--key", "host", "-o", page
    streamer(*arguments, "--show", "web-1", "--since", BEGAN + 100)
    assert "scored again" in embedded(page, "overview")["notices"][0]
    assert embedded(page, "overview")["index"][0]["points"] == 1100
    assert embedded(page)["series"]["incidents"][0]["why"][0][0] == "x0"
    assert "its keys look like 'web-" in streamer(*arguments, "--show", "db", fails=True).output


def test_reading_from_a_time_skips_most_of_what_came_before(rig, client):
    rig.feed(30_000)
    time.sleep(0.01)
    since = np.datetime64(time.time_ns() // 10**6, "ms")
    rig.feed(9)
    found = history.read(
        Kafka(client=client), rig.broker.url(rig.input), rig.group, since, lambda share: None
    )
    times = np.concatenate([messages.times for messages in found])
    assert (times >= since).sum() == 9
    assert len(times) <= 9 + rig.partitions * history.NEAR_MESSAGES


@pytest.mark.parametrize("client", ["kafka-python"])
def test_the_windows_of_a_key_that_fell_silent_are_drawn(rig):
    events = [
        (host, second) for second in range(1500) for host in ("up", "down") if host == "up" or second < 1200
    ]
    rig.broker.produce(
        rig.input, [(host, json.dumps({"time": BEGAN + n, "host": host})) for host, n in events]
    )
    config, page = rig.folder / "events.toml", rig.folder / "page.html"
    config.write_text('[input]\nkey = "host"\nwindow = "10s"\nmeasures = ["count"]')
    streamer("report", rig.broker.url(rig.input), "--config", config, "--show", "down", "-o", page)
    assert [key["name"] for key in embedded(page, "overview")["index"]] == ["down"]
    assert embedded(page)["series"]["features"][0]["y"].tolist()[:145] == [10] * 120 + [0] * 25
