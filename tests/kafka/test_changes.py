"""Things that change under a deployment are noticed and said."""

import confluent_kafka as ck
from confluent_kafka.admin import NewPartitions, NewTopic

from tests.conftest import wait_until
from tests.kafka.rig import ONE_CLIENT, by_key, unplaced


def done(futures):
    return [future.result() for future in futures.values()]


def run_through(rig, count):
    rig.feed(count)
    process = rig.start()
    return process, rig.finish()


def test_expired_offsets_lose_and_repeat_nothing(rig):
    run_through(rig, 1500)
    done(rig.broker.admin.delete_consumer_groups([rig.group]))  # As the broker does after a week.
    process, results = run_through(rig, 1500)
    assert by_key(results) == rig.clean_run()
    assert process.log.count("has expired") == rig.partitions


def test_offsets_that_an_operator_moved_are_followed(rig):
    _, before = run_through(rig, 1500)
    rewind = ck.ConsumerGroupTopicPartitions(rig.group, [ck.TopicPartition(rig.input, 0, 0)])
    done(rig.broker.admin.alter_consumer_group_offsets([rewind]))
    again = sum(result["partition"] == 0 for result in before)
    process = rig.start()
    rig.wait(lambda: len(rig.results()) == 1500 + again)
    assert "was moved from" in process.log
    assert all(result["score"] is not None for result in rig.results()[1500:])  # The models stayed.


def test_series_keep_their_models_when_partitions_are_added(rig):
    rig.settings["kafka"]["properties"]["metadata.max.age.ms"] = 500
    rig.feed(1500)
    process = rig.start()
    rig.catches_up()
    done(rig.broker.admin.create_partitions([NewPartitions(rig.input, 5)]))
    wait_until(lambda: rig.broker.partitions(rig.input) == 5)
    rig.feed(1500)
    results = rig.finish()
    assert "has grown from 3 to 5 partitions" in process.log
    assert {result["partition"] for result in results} > {0, 1, 2}
    assert by_key(unplaced(results)) == rig.clean_run_in_time_order()


def test_input_lost_to_retention_is_reported(rig):
    rig.settings["state"]["snapshot_seconds"] = 3600
    rig.feed(900)
    process = rig.start()
    rig.catches_up()
    process.crash()
    read = rig.offsets()[0]
    rig.feed(900)
    done(rig.broker.admin.delete_records([ck.TopicPartition(rig.input, 0, read + 10)]))
    process = rig.start()
    rig.catches_up(1790)
    assert f"offsets 0 to {read - 1} were deleted before they could be replayed" in process.log
    assert f"offsets {read} to {read + 9} were deleted before they were read" in process.log


def test_a_recreated_topic_is_read_from_its_start(rig):
    run_through(rig, 1500)
    done(rig.broker.admin.delete_topics([rig.input]))
    wait_until(lambda: not rig.broker.partitions(rig.input))
    done(rig.broker.admin.create_topics([NewTopic(rig.input, rig.partitions, 1)]))
    wait_until(lambda: rig.broker.partitions(rig.input))
    rig.feed(3000)
    process = rig.start()
    rig.wait(lambda: len(rig.results()) == 4500)
    assert "was recreated" in process.log
    assert all(result["score"] is not None for result in rig.results()[1500:])


def test_a_new_output_topic_says_how_to_keep_the_models(rig):
    first, _ = run_through(rig, 1500)
    rig.settings["output"] = [{"to": rig.broker.url(f"{rig.output}-new")}]
    process = rig.start()
    process.says(f"use --group {rig.group}\n")
    process.stop()
    assert "--group" not in first.log


def test_silent_keys_leave_the_topic_with_their_parts(rig):
    def stored():
        newest = {message.key(): message.value() for message in rig.broker.read(rig.state)}
        return {key for key, value in newest.items() if value is not None and b"model/" in key}

    small = NewTopic(
        rig.state, rig.partitions, 1, config={"cleanup.policy": "compact", "max.message.bytes": "4000"}
    )
    done(rig.broker.admin.create_topics([small]))
    run_through(rig, 1500)
    assert {b"model/web-8", b"part/0/0/model/web-8"} < stored()
    rig.settings["state"]["retention_seconds"] = 2
    rig.stream = (pair for pair in rig.stream if pair[0] == b"web-0")
    with rig.flowing(count=5):
        rig.start().says("silent for state.retention_seconds")
        rig.wait(lambda: all(key.endswith(b"web-0") for key in stored()))
    assert by_key(rig.finish()) == rig.clean_run()


@ONE_CLIENT
def test_state_that_does_not_fit_is_refused_and_kept(rig):
    run_through(rig, 1500)
    rig.settings["input"]["key"] = ["region"]
    assert "built with key = ['host'], not ['region']" in rig.start().fails()
    rig.settings["input"]["key"] = ["host"]
    rig.settings["model"] = {"clusters": 5}
    assert "clusters" in rig.start().fails()
    del rig.settings["model"]

    sound = [message for message in rig.broker.read(rig.state) if message.key() == b"model/web-0"][-1]
    rig.broker.produce(rig.state, [(sound.key(), sound.value()[:-1], sound.partition())])
    assert "'model/web-0'" in (message := rig.start().fails()) and "is damaged" in message
    rig.broker.produce(rig.state, [(sound.key(), sound.value(), sound.partition())])
    assert by_key(run_through(rig, 500)[1]) == rig.clean_run()
