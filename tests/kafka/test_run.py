"""The everyday paths, on the real broker."""

import base64
import json
import subprocess
from itertools import islice

import confluent_kafka as ck
import httpx
import msgspec
import pytest

from streamer.settings import Settings
from streamer.transport.kafka.address import partition_of
from streamer.transport.kafka.sampling import sample
from tests.conftest import free_port, records, run_streamer, wait_until
from tests.kafka.rig import ONE_CLIENT, by_key, each_with_a_client, points, unplaced
from tests.notify.conftest import make_hook  # noqa: F401


def lines(stream, count):
    return b"".join(value + b"\n" for _, value in islice(stream, count))


def test_scores_alerts_and_dead_letters_reach_their_topics(rig):
    alerts, letters = f"{rig.output}-alerts", f"{rig.output}-dead"  # Neither exists yet.
    rig.settings["output"].append({"to": rig.broker.url(alerts), "emit": "alerts"})
    rig.settings["input"]["dead_letter"] = rig.broker.url(letters)
    rig.feed(1000)
    rig.broker.produce(rig.input, [(b"web-0", b"\xff{"), (b"web-0", None)])
    rig.feed(2000)
    process = rig.start()
    results = rig.finish()

    assert by_key(results) == rig.clean_run()
    piped = run_streamer("run", "--key", "host", stdin=lines(points(), 3000)).stdout
    assert by_key(unplaced(results)) == by_key(unplaced(records(piped)))
    assert by_key(rig.read(alerts)) == by_key(result for result in results if result.get("alert")) != {}
    garbage, tombstone = rig.read(letters)
    assert base64.b64decode(garbage["record_base64"]) == b"\xff{"
    assert (tombstone["reason"], tombstone["offset"]) == ("tombstone", garbage["offset"] + 1)
    assert all(each.partition() == partition_of(each.key(), 2) for each in rig.broker.read(rig.output))
    assert sum(rig.offsets().values()) == 3002
    assert not rig.broker.read(rig.route)

    rig.feed(1000)
    process = rig.start()
    assert by_key(rig.finish()) == rig.clean_run()
    assert process.log.count("offsets to replay: 0") == rig.partitions


@each_with_a_client("keyed", payload_key=True, no_key=False)
def test_a_series_spread_over_partitions_gets_one_model_and_its_points_in_time_order(rig, keyed):
    rig.settings["input"] |= {"key": ["host"] if keyed else [], "keep": ["host"]}
    values = [value for _, value in islice(points(hosts=4 if keyed else 1), 40_000)]
    rig.broker.produce(rig.input, [(None, value, n % 3) for n, value in enumerate(values)])
    rig.sent = len(values)
    process = rig.start()
    results = rig.finish()

    assert by_key(unplaced(results)) == rig.clean_run_in_time_order()
    for result in results:
        assert json.loads(values[3 * result["offset"] + result["partition"]])["host"] == result["host"]
    assert "not partitioned by series" in process.log


def test_models_larger_than_a_message_are_kept(rig):
    rig.stream = points(hosts=1, features=1000)
    rig.settings["model"] = {"clusters": 256}
    for _ in range(2):
        rig.feed(75)
        rig.start()
        results = rig.finish()
    assert by_key(results) == rig.clean_run()
    assert results[-1]["score"] is not None
    assert any(message.key().startswith(b"part/0/1/") for message in rig.broker.read(rig.state))


@ONE_CLIENT
def test_fitted_models_start_a_deployment_and_frozen_writes_none(rig):
    folder = rig.folder / "models"
    run_streamer("run", "--key", "host", "--state", folder, stdin=lines(rig.stream, 1200))
    rig.settings["state"] |= {"dir": str(folder), "frozen": True}
    rig.feed(500)
    rig.start()
    assert all(result["score"] is not None for result in rig.finish())
    assert not any(message.key().startswith(b"model/") for message in rig.broker.read(rig.state))

    rig.settings["state"]["frozen"] = False
    sent = list(islice(rig.stream, 1000))
    rig.stream = iter(sent)
    for _ in range(2):  # The second time, the topic's models must win over the folder's.
        rig.feed(500)
        rig.start()
        rig.finish()
    piped = run_streamer("run", "--key", "host", "--state", folder, stdin=lines(sent, 1000)).stdout
    assert by_key(unplaced(rig.results()[500:])) == by_key(unplaced(records(piped)))


def test_oversized_results_and_dead_letters_are_cut_down(rig):
    small, letters = (
        rig.broker.topic(name, config={"max.message.bytes": 2000}) for name in ("small", "dead")
    )
    rig.settings["output"].append({"to": rig.broker.url(small)})
    rig.settings["input"] |= {"keep": ["note"], "dead_letter": rig.broker.url(letters)}
    long = json.dumps({"time": 1_767_225_600, "host": "web-0", "x0": 1, "x1": 1, "note": "n" * 5000}).encode()
    rig.broker.produce(rig.input, [(b"web-0", long), (b"web-0", b"{" * 900_000)])
    rig.sent = 1
    rig.feed(500)
    process = rig.start()
    rig.finish()
    assert len(rig.read(small)) == 501
    assert "sent without its kept fields" in process.log
    [letter] = rig.read(letters)
    assert letter["record"].startswith("{{{") and "of 900000 bytes" in letter["detail"]


def test_compressed_and_transactional_input_is_read(rig):
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        config = {"bootstrap.servers": rig.broker.address, "transactional.id": rig.group, "log_level": 0}
        producer = ck.Producer(config | {"compression.type": codec, "partitioner": "murmur2"})
        producer.init_transactions(60)
        for end in (producer.commit_transaction, producer.abort_transaction):
            producer.begin_transaction()
            for key, value in islice(rig.stream, 300):
                producer.produce(rig.input, value, key)
            producer.flush(60)
            end(60)
    rig.sent = 1200
    rig.start()
    assert by_key(rig.finish()) == rig.clean_run()


def test_a_new_group_can_start_at_the_end(rig):
    rig.settings["kafka"]["start"] = "latest"
    rig.feed(300)
    process = rig.start()
    rig.wait(lambda: "assigned" in process.log and len(rig.offsets()) == rig.partitions)
    process.stop()
    rig.sent = 0
    rig.feed(100)  # While it is stopped: only a group's first start may skip anything.
    rig.start()
    assert len(rig.finish()) == 100


def test_a_slow_sink_slows_the_reading_and_shows_as_lag(rig):
    port = free_port()
    rig.settings["output"].append({"to": "-"})
    rig.settings["monitoring"] = {"metrics": str(port), "stuck_seconds": 2}
    rig.feed(20_000)
    process = rig.start(stdout=subprocess.PIPE)

    def metric(name):
        page = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        return sum(float(line.split()[-1]) for line in page.splitlines() if line.startswith(name))

    for _ in range(2000):
        process.stdout.readline()
    # A loop that nothing held back would keep turning, and stay healthy.
    wait_until(lambda: httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).status_code == 503)
    assert metric("streamer_points_total") < 15_000
    assert metric("streamer_consumer_lag") > 5000
    assert sum(rig.offsets().values()) < 5000
    for _ in range(18_000):
        process.stdout.readline()
    wait_until(lambda: metric("streamer_consumer_lag") == 0)
    assert (metric("streamer_points_total"), metric("streamer_keys ")) == (20_000, 9)
    assert by_key(rig.finish()) == rig.clean_run()


@pytest.mark.parametrize("client", ["kafka-python"])
def test_keys_that_fall_silent_page_with_their_topic(rig, make_hook):  # noqa: F811
    hook = make_hook()
    rig.settings["notify"] = {"webhook": [hook.url], "no_data_seconds": 1, "expire_seconds": 10**9}
    rig.feed(90)
    rig.start()
    rig.wait(lambda: len(hook.taken) == 9)
    assert {(body["kind"], body["labels"]["topic"]) for body in hook.taken} == {("no_data", rig.input)}


def test_a_pipe_feeds_a_topic_and_a_sample_of_it_commits_nothing(broker, client):
    topic = broker.topic(partitions=2)
    options = ["--key", "host", "--to", broker.url(topic)]
    environment = {"STREAMER_KAFKA_CLIENT": client, "STREAMER_INPUT_DEAD_LETTER": broker.url(f"{topic}-dead")}
    run_streamer("run", *options, stdin=lines(points(), 900) + b"{\n", env=environment)
    assert sorted(json.loads(message.value())["offset"] for message in broker.read(topic)) == list(range(900))
    assert [json.loads(message.value())["record"] for message in broker.read(f"{topic}-dead")] == ["{"]

    settings = msgspec.convert(
        {"input": {"source": broker.url(topic)}, "kafka": {"client": client}}, Settings
    )
    sampled = sample(settings, 100)
    assert sum(len(messages.offsets) for messages in sampled) == 100
    assert {messages.partition for messages in sampled} == {0, 1}
    assert not [
        group for group in broker.admin.list_consumer_groups().result().valid if topic in group.group_id
    ]
