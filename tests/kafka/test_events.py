"""Windows on the real broker."""

import json
import time
from collections import Counter

import confluent_kafka as ck
import pytest

from streamer.transport.kafka.address import partition_of
from tests.conftest import records, run_streamer
from tests.kafka.rig import ONE_CLIENT, by_key, each_with_a_client, unplaced
from tests.windows.test_commands import MEASURES, requests

WINDOWS = {"key": ["service"], "window": "1m", "measures": [*MEASURES, "distinct(user)"]}


def produce(rig, lines, spread):
    """Keyed by service, or else dealt out over the partitions."""
    keys = (json.loads(line)["service"].encode() for line in lines)
    messages = [(None, line, n % rig.partitions) for n, line in enumerate(lines)]
    rig.broker.produce(rig.input, messages if spread else list(zip(keys, lines, strict=True)))


@ONE_CLIENT
@pytest.mark.parametrize("spread", [False, True], ids=["keyed", "spread"])
def test_kills_change_no_window(rig, spread):
    rig.settings["input"] |= WINDOWS
    rig.settings["output"][0]["bands"] = True
    lines = requests(30_000, step_seconds=2)
    for place, year in ((9000, b"2077"), (22_000, b"1999")):
        lines.insert(place, lines[place].replace(b"2026", year, 1))
    produce(rig, lines[:10_000], spread)
    first = rig.start()
    rig.progresses()
    first.crash()
    produce(rig, lines[10_000:20_000], spread)
    workers = rig.start(), rig.start()
    for worker in workers:
        worker.says("assigned partitions")
    rig.wait(lambda: len(rig.results()) > 550)
    for worker in workers:
        worker.crash()
    produce(rig, lines[20_000:], spread)
    rig.start()
    flags = "--key", "service", "--window", "1m", "--measure", ",".join(WINDOWS["measures"]), "--bands"
    whole = unplaced(records(run_streamer("run", *flags, stdin=b"".join(lines)).stdout))
    end = whole[-9]["time"]  # Those after it may still be open.
    closed = lambda results: by_key(each for each in unplaced(results) if each["time"] < end)  # noqa: E731
    rig.wait(
        lambda: sum(each["time"] < end for each in rig.results()) >= sum(map(len, closed(whole).values()))
    )
    assert closed(rig.results()) == closed(whole)


def live(rig, seconds, spread):
    """Events of two services, twenty a second each, that end now."""
    rig.settings["input"] |= {"key": ["service"], "window": "1s", "lateness": "1s"}
    rig.settings["output"][0]["bands"] = True
    start = int(time.time()) - seconds
    events = [{"time": start + n // 2 / 20, "service": "ab"[n % 2]} for n in range(seconds * 40)]
    produce(rig, [json.dumps(event).encode() for event in events], spread)


def zeros(rig):
    return Counter(each["key"] for each in rig.results() if each["bands"]["count"]["value"] == 0)


@each_with_a_client("spread", keyed=False, spread=True)
def test_a_silent_topic_pages_and_a_kill_changes_nothing(rig, spread):
    live(rig, 400, spread)
    rig.settings["state"]["snapshot_seconds"] = 3600
    process = rig.start()
    rig.wait(lambda: min(zeros(rig)["a"], zeros(rig)["b"]) >= 3)
    process.crash()
    process = rig.start()
    rig.wait(lambda: min(zeros(rig)["a"], zeros(rig)["b"]) >= 9)
    process.stop()
    assert ("go through topic" in rig.processes[0].log) == spread
    for key, results in by_key(unplaced(rig.read(rig.output))).items():
        points = [
            {"time": each["time"], "service": key, "count": each["bands"]["count"]["value"]}
            for each in results
        ]
        assert [point["count"] for point in points] == [20] * 400 + [0] * (len(points) - 400)
        assert len({point["time"] for point in points}) == len(points)
        del points[0]["count"]  # A first window's is not learned.
        scored = run_streamer("run", "--key", "service", stdin="\n".join(map(json.dumps, points))).stdout
        assert [each.get("score") for each in records(scored)] == [each.get("score") for each in results]
        assert [each["alert"] for each in results if "alert" in each][:1] == ["firing"]


@ONE_CLIENT
def test_events_that_cannot_be_read_yet_are_no_silence(rig):
    live(rig, 100, spread=False)
    writer = ck.Producer(
        {"bootstrap.servers": rig.broker.address, "transactional.id": rig.group, "log_level": 0}
    )
    writer.init_transactions(60)
    writer.begin_transaction()
    writer.produce(
        rig.input, b'{"service": "a"}', partition=(partition_of("a", rig.partitions) + 1) % rig.partitions
    )
    writer.flush()
    rig.start()
    rig.wait(lambda: len(rig.results()) > 190)
    time.sleep(4)
    assert not zeros(rig)
    writer.abort_transaction()
    rig.wait(lambda: zeros(rig)["a"])
