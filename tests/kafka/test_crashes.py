"""Whatever happens to processes and the broker, the output is that of one undisturbed run."""

import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import confluent_kafka as ck
import pytest

from streamer.pipeline import stages
from tests.conftest import free_port, records
from tests.kafka.proxy import without_transactions
from tests.kafka.rig import ONE_CLIENT, by_key, crash_repeatedly, points, without_repeats
from tests.pipeline import pairing


@pytest.mark.parametrize("misplaced", [False, True], ids=["direct", "routed"])
def test_kills_change_nothing(rig, misplaced):
    rig.misplaced = misplaced
    crash_repeatedly(rig, kills=2, seed=misplaced)
    results = rig.finish()
    assert by_key(results) == rig.clean_run()
    assert any(result.get("alert") == "firing" for result in results)


@ONE_CLIENT
@pytest.mark.parametrize("misplaced", [False, True], ids=["direct", "routed"])
def test_kills_change_nothing_with_a_stage(rig, misplaced, monkeypatch):
    monkeypatch.setattr("tests.kafka.rig.COMMAND", [sys.executable, "-m", pairing.__name__])
    monkeypatch.setattr(stages, "configured", pairing.configured)
    rig.misplaced = misplaced
    crash_repeatedly(rig, kills=2, seed=3)
    expected = rig.clean_run()
    rig.catches_up(sum(map(len, expected.values())))
    rig.processes[-1].stop()
    assert by_key(rig.read(rig.output)) == expected
    assert rig.sent / 2 - 9 < len(rig.results()) <= rig.sent / 2


def test_without_transactions_repeats_are_identical(rig):
    rig.misplaced = True
    rig.settings["kafka"]["transactions"] = False
    file = rig.folder / "scores.jsonl"
    rig.settings["output"].append({"to": str(file)})
    crash_repeatedly(rig, kills=2, seed=2)
    expected = rig.clean_run()
    assert by_key(without_repeats(rig.finish())) == expected
    assert by_key(without_repeats(records(file.read_text()))) == expected


def test_a_crash_replays_from_the_snapshot_in_silence(rig):
    rig.settings["state"]["snapshot_seconds"] = 3600
    file = rig.folder / "scores.jsonl"
    rig.settings["output"].append({"to": str(file)})
    rig.feed(2000)
    process = rig.start()
    rig.catches_up()
    process.crash()
    rig.feed(2000)
    process = rig.start()
    assert by_key(rig.finish()) == rig.clean_run()
    assert sum(map(int, re.findall(r"offsets to replay: (\d+)", process.log))) == 2000
    assert len(records(file.read_text())) == 4000


def open_transaction(rig, config=None):
    """A writer that has left a transaction open in every partition of the state topic."""
    writer = ck.Producer(
        {"bootstrap.servers": rig.broker.address, "transactional.id": rig.group, "log_level": 0}
        | (config or {})
    )
    writer.init_transactions(60)
    writer.begin_transaction()
    for partition in range(rig.partitions):
        writer.produce(rig.state, b"never committed", b"checkpoint", partition)
    writer.flush(60)
    return writer


def test_a_departed_process_s_open_transaction_is_not_waited_for(rig):
    rig.feed(600)
    rig.start()
    rig.finish()
    offsets = rig.broker.admin.list_consumer_group_offsets([ck.ConsumerGroupTopicPartitions(rig.group)])
    session = offsets[rig.group].result().topic_partitions[0].metadata.split()[1]
    identity = {"transactional.id": f"{rig.group}-{session}", "transaction.timeout.ms": 900_000}
    writer = open_transaction(rig, identity)
    rig.feed(600)
    rig.start()
    assert by_key(rig.finish()) == rig.clean_run()
    with pytest.raises(ck.KafkaException):
        writer.commit_transaction(60)


def test_models_restore_from_a_compacted_topic(rig):
    def first_checkpoint():
        return min(each.offset() for each in rig.broker.read(rig.state) if each.key() == b"checkpoint")

    rig.compact_eagerly()
    open_transaction(rig)
    fencer = ck.Producer(
        {"bootstrap.servers": rig.broker.address, "transactional.id": rig.group, "log_level": 0}
    )
    fencer.init_transactions(60)
    with rig.flowing():
        process = rig.start()
        rig.progresses()
        for _ in range(4):  # Passes enough to leave nothing of the fenced writer but an empty marker.
            before = first_checkpoint()
            rig.wait(lambda before=before: first_checkpoint() > before)
    process.stop()
    rig.feed(500)
    rig.start()
    assert by_key(rig.finish()) == rig.clean_run()


def test_evicted_models_come_back_and_survive_a_crash(rig):
    rig.stream = points(hosts=30, features=20)
    rig.settings["model"] = {"clusters": 256, "map_rows": 16, "map_columns": 16}
    rig.settings["state"] |= {"max_memory_mib": 1, "snapshot_seconds": 3600}
    process = rig.start()
    for _ in range(3):
        rig.feed(1000)
        rig.catches_up()
    process.crash()
    assert any(message.key().startswith(b"model/") for message in rig.broker.read(rig.state))  # By eviction.
    rig.feed(1000)
    rig.start()
    results = rig.finish()
    assert by_key(results) == rig.clean_run()
    assert all(series[-1]["score"] is not None for series in by_key(results).values())


@pytest.mark.parametrize("misplaced", [False, True], ids=["direct", "routed"])
def test_processes_join_and_leave(rig, misplaced):
    rig.misplaced = misplaced
    first = rig.start()
    with rig.flowing():
        rig.progresses()
        second = rig.start()
        second.says("restored")
        rig.progresses()
        first.stop()
        second.says("assigned partitions: 0, 1, 2")
        rig.progresses()
    assert by_key(rig.finish()) == rig.clean_run()
    assert first.log.count("restored") == 0  # What it kept through the rebalance stayed in memory.


def test_processes_join_and_leave_during_a_restore(rig):
    rig.feed(2000)
    rig.start()
    rig.finish()
    # An open transaction in the state topic holds every restore up for as long as the test likes.
    writer = open_transaction(rig)

    rig.feed(2000)
    first = rig.start()
    first.says("assigned partitions: 0, 1, 2")
    second = rig.start()
    second.says("assigned partitions")
    first.stop()
    second.says("assigned partitions: 0, 1, 2")
    assert "restored" not in first.log + second.log
    assert len(rig.results()) == 2000
    writer.abort_transaction(60)
    assert by_key(rig.finish()) == rig.clean_run()


def test_a_process_that_wakes_without_its_partitions_is_fenced(rig):
    """It is stopped inside a turn: a full pipe holds it between scoring and committing."""
    rig.settings["output"].append({"to": "-"})
    rig.feed(100)
    sleeper = rig.start(stdout=subprocess.PIPE)
    rig.catches_up()
    rig.feed(3000)
    for _ in range(101):
        sleeper.stdout.readline()
    with sleeper.paused():
        assert sum(rig.offsets().values()) < rig.sent
        rig.settings["output"].pop()
        heir = rig.start()
        rig.feed(1000)
        rig.catches_up()
    threading.Thread(target=sleeper.stdout.read, daemon=True).start()
    sleeper.says("starting again from the last commit")
    sleeper.says("restored")
    heir.stop()
    rig.feed(1000)
    assert by_key(rig.finish()) == rig.clean_run()


def test_a_broker_restart_changes_nothing(rig):
    rig.misplaced = True
    rig.settings["kafka"]["timeout_seconds"] = 3
    rig.feed(500)
    process = rig.start()
    rig.catches_up()
    rig.feed(30_000)
    rig.progresses()
    with process.paused():  # Halfway through its work.
        # A lone broker that stops while it ends a transaction can leave it hanging, so let it time out first.
        time.sleep(int(rig.settings["kafka"]["properties"]["transaction.timeout.ms"]) / 1000 + 2)
        rig.broker.stop()
    try:
        process.says("starting again from the last commit")
    finally:
        rig.broker.start()
    rig.feed(1000)
    assert by_key(rig.finish()) == rig.clean_run()


@ONE_CLIENT
def test_an_undelivered_alert_survives_a_crash(rig):
    port, paged = free_port(), []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            paged.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    rig.settings["notify"] = {"webhook": [f"http://127.0.0.1:{port}/"], "max_age_seconds": 1e10}
    rig.settings["state"]["snapshot_seconds"] = 3600  # So that the alert's point is replayed.
    rig.stream = points(hosts=1)
    rig.feed(150)
    process = rig.start()
    rig.catches_up()
    process.crash()
    assert rig.results()[-1]["alert"] == "firing"
    with HTTPServer(("127.0.0.1", port), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rig.start()
        rig.wait(lambda: paged)
        rig.feed(1)
        rig.finish()
        server.shutdown()
    assert len(paged) == 1
    assert b"web-0" in paged[0]


@ONE_CLIENT
def test_results_that_a_closed_pipe_lost_are_not_committed(rig):
    rig.settings["output"].append({"to": "-"})
    rig.feed(5000)
    process = rig.start(stdout=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(120) == 0
    pipe_holds = 1000  # Lines, at most.
    assert sum(rig.offsets().values()) < pipe_holds


def test_a_broker_without_transactions_is_used_at_least_once(rig):
    with without_transactions(rig.broker) as address:
        rig.settings["input"]["source"] = f"kafka://{address}/{rig.input}"
        rig.settings["output"] = [{"to": f"kafka://{address}/{rig.output}"}]
        rig.feed(1500)
        process = rig.start()
        rig.catches_up()
        process.crash()
        rig.feed(1500)
        rig.start()
        assert by_key(without_repeats(rig.finish())) == rig.clean_run()
    assert "this broker has no transactions" in process.log
