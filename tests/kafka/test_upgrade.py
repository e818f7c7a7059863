"""The topics of a 0.1.0 deployment that was killed between snapshots, with five incidents open and unsent.

Each fixture has the state topic, and the log that was being scored, as (partition, offset, key, value).
"""

from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import zstandard

from streamer.batch import RESOLVED
from streamer.formats import MessageDecoder
from streamer.pipeline.kafka.checkpoint import OURS, Checkpoint, resume
from streamer.pipeline.kafka.partition import ALERTS, CHECKPOINT, Partition
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.state.topic import TopicStore
from streamer.transport.kafka.client import Bounds, Committed, Log, messages
from tests.kafka.rig import points
from tests.notify.decide import rig as alerts
from tests.pipeline.conftest import Collector

FIXTURE = Path(__file__).with_name("fixtures") / "topics-v1.msgpack.zst"
TOPICS = msgspec.msgpack.decode(zstandard.decompress(FIXTURE.read_bytes()))
SETTINGS = Settings(input=Input(key=("host",)))
SCORED = 5 * 302


def read(topic, number, start=0):
    _, offsets, keys, values = zip(
        *(row for row in topic if row[0] == number and row[1] >= start), strict=True
    )
    return messages(number, offsets, values, keys, [0] * len(keys))


def restore(state, number):
    store = TopicStore(Log("state", number), 1 << 20, None, None)
    store.restore(read(state, number), 1 << 30)
    store.check()
    stored = msgspec.json.decode(store.notes[CHECKPOINT], type=Checkpoint)
    source = SimpleNamespace(name=stored.owner.topic, info=SimpleNamespace(id=stored.input_id))
    route = SimpleNamespace(name="route", info=SimpleNamespace(id=stored.route_id))
    deployment = SimpleNamespace(
        settings=SETTINGS, group=stored.owner.group, input=source, route=route, homes=2
    )
    bounds = {Log(each.name, number): Bounds(0, 10**6) for each in (source, route)}
    point, jump = resume(deployment, number, store.notes[CHECKPOINT], Committed(stored.input, OURS), bounds)
    assert (point, jump) == (stored, None)
    return Partition(deployment, store, point, jump, 1 << 30)


@pytest.mark.parametrize("mode", TOPICS)
def test_models_replay_and_alerts_go_on(mode):
    topics, sink, decode, unsent = TOPICS[mode], Collector(), MessageDecoder(SETTINGS.input).decode, set()
    for number in range(2):
        partition = restore(topics["state"], number)
        assert partition.replaying and partition.routed == (mode == "routed")
        gap = read(topics["scored"], number, partition.cursor)
        end = partition.point.delivered
        assert not list(
            partition.score_routed(gap) if partition.routed else partition.score(decode(gap), end)
        )
        partition.reach(end)
        assert {partition.scorer.portrait(key).points for key in partition.scorer.keys()} == {302}  # noqa: SIM118

        later = islice(points(hosts=5), SCORED, SCORED + 5 * 100)
        values = [value for key, value in later if partition.scorer.knows(key.decode())]
        offsets = range(end, end + len(values))
        sequel = decode(messages(number, offsets, values, [None] * len(values), [0] * len(values)))
        for results in partition.score(sequel, offsets.stop):
            sink.write(results)
        waiting = alerts.Rig(number, now=0, blob=partition.store.notes[ALERTS]).take()
        unsent |= {notice.alert.id for notice in waiting if notice.status == "firing"}

    assert len(sink.rows) == 500 and all(score is not None for _, score, *_ in sink.rows)
    assert {key: incident for key, _, alert, incident, _ in sink.rows if alert == RESOLVED} == topics[
        "incidents"
    ]
    assert unsent > set(topics["incidents"].values())
