"""A stage is written once: it runs in both loops and offline, and its state stays level with the models."""

import itertools
from types import SimpleNamespace

import msgspec
import pytest

from streamer.formats import MessageDecoder
from streamer.pipeline import stages
from streamer.pipeline.kafka.checkpoint import Checkpoint, Owner
from streamer.pipeline.kafka.partition import CHECKPOINT, Partition
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.state.topic import TopicStore
from streamer.state.topic_format import Stamp
from streamer.transport.kafka.client import Log, messages
from tests.pipeline import pairing
from tests.pipeline.conftest import Collector
from tests.report.pages import streamer
from tests.streams import lines


@pytest.fixture(autouse=True)
def _pairing(monkeypatch):
    monkeypatch.setattr(stages, "configured", pairing.configured)


def test_what_is_held_back_waits_in_the_folder_or_else_is_scored_at_the_end(run):
    text = lines(2402, spikes=(2000,))
    whole = run(text, state="")
    parts = [row for a, b in itertools.pairwise((0, 1, 200, 2001, 2402)) for row in run(text[a:b])]
    assert (len(whole), parts) == (1202, whole[:1200])
    assert any(row[2] for row in parts)


@pytest.mark.parametrize("command", ["report", "fit", "evaluate"])
def test_the_offline_commands_run_it(tmp_path, command):
    path = tmp_path / "points.jsonl"
    path.write_text("".join(line.replace("}", ', "bad": 0}') for line in lines(701, keys=1)))
    options = {
        "report": ("-o", tmp_path / "page"),
        "fit": ("--state", tmp_path),
        "evaluate": ("--label", "bad"),
    }
    assert "351" in streamer(command, path, *options[command]).stdout


class Worker:
    """A partition that is restored from `topic`, the messages of its state topic, and appends to it."""

    settings = Settings(input=Input(key=("host",)))
    values = tuple(line.encode() for line in lines(2400, spikes=(2000,)))

    def __init__(self, topic):
        self.topic, store = list(topic), TopicStore(Log("state", 0), 1 << 20, None, None)
        point = Checkpoint(
            owner=Owner("", "", (), (), 1), input_id="", route_id="", epoch=1, input=0, replay=0
        )
        if topic:
            keys, values = zip(*topic, strict=True)
            store.restore(messages(0, range(len(topic)), values, keys, [0] * len(topic)), 1 << 30)
            point = msgspec.json.decode(store.notes[CHECKPOINT], type=Checkpoint)
        place = SimpleNamespace(name="", info=SimpleNamespace(id=""))
        deployment = SimpleNamespace(settings=self.settings, input=place, route=place, homes=1)
        self.partition = Partition(deployment, store, point, None, 1 << 30)

    def score(self, end):
        sink, offsets = Collector(), range(self.partition.cursor, end)
        read = messages(
            0, offsets, self.values[offsets.start : end], [None] * len(offsets), [0] * len(offsets)
        )
        for results in self.partition.score(MessageDecoder(self.settings.input).decode(read), end):
            sink.write(results)
        return sink.rows

    def append(self, log, key, value, placed):
        self.topic.append((key, value))

    def commit(self, model_bytes):
        self.partition.write(self, b"", model_bytes)


def test_a_partition_replays_exactly_wherever_its_writes_were_cut_short():
    clean = Worker([])
    clean.score(1500)
    expected, worker = clean.score(2400), Worker([])
    worker.score(301)
    worker.partition.snapshot()
    worker.commit(1 << 30)
    assert not worker.partition.saving
    sound = len(worker.topic)
    for end in (700, 1001):
        worker.score(end)
        worker.partition.snapshot()
        while worker.partition.saving:
            worker.commit(1)  # One model at a time, so that some are stored ahead of the stage.
            worker.score(worker.partition.cursor + 7)  # Those still owed must be saved as they were.
    assert [key for key, _ in worker.topic if b"stages" in key] == [b"stages/1", b"stages/0", b"stages/1"]
    for count in range(sound, len(worker.topic) + 1):
        restored = Worker(worker.topic[:count])
        if restored.partition.replaying:
            assert restored.score(restored.partition.point.delivered) == []
        restored.score(1500)
        assert restored.score(2400) == expected


def test_a_partition_wants_an_early_snapshot_only_when_it_is_cheap():
    worker = Worker([])
    worker.score(1400)
    assert not worker.partition.outgrows(100)
    worker.score(2000)
    assert worker.partition.outgrows(100) and not worker.partition.outgrows(2000)
    worker.partition.snapshot()
    assert not worker.partition.outgrows(100)


@pytest.mark.parametrize("going", ["forgotten", "expired"])
def test_a_partition_scores_before_its_models_are_loaded_and_loads_none_that_is_stale(monkeypatch, going):
    monkeypatch.setattr("streamer.state.topic.CHUNK", 1)
    worker = Worker([])
    worker.score(1500)
    worker.partition.scorer.reset(["gone", "idle"])
    worker.partition.snapshot()
    worker.commit(1 << 30)
    restored = Worker(worker.topic)
    partition, keys = restored.partition, worker.partition.scorer.known_keys()
    assert len(partition.scorer.keys()) == 1 and partition.scorer.known_keys() == keys
    assert restored.score(2000) == worker.score(2000)
    if going == "forgotten":
        partition.scorer.forget(["gone"])
    else:
        partition.store.expire(Stamp(1, 1500), 10, "gone".__ne__)
    while partition.store.held:
        partition.load_more()
    assert set(partition.scorer.keys()) == keys - {"gone"}
    assert restored.score(2400) == worker.score(2400)
