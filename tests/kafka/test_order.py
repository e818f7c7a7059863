"""Series that are spread over partitions are scored in time order, by any number of processes."""

import time
from itertools import islice

import confluent_kafka as ck
import pytest

from tests.kafka.rig import by_key, points, unplaced


def spread(rig, count, partitions=(0, 1, 2), *, old=False, age=0):
    """With no key, and to each partition in turn. Stamps are `age` seconds ago, or if `old` a day ago."""
    producer = ck.Producer({"bootstrap.servers": rig.broker.address, "log_level": 0})
    for number, (_, value) in enumerate(islice(rig.stream, count), rig.sent):
        stamp = int((time.time() - age + old * (number - 86_400)) * 1000)
        producer.produce(rig.input, value, partition=partitions[number % len(partitions)], timestamp=stamp)
    assert producer.flush(60) == 0
    rig.sent += count


def two_processes(rig):
    first = rig.start()
    first.says("assigned partitions")
    second = rig.start()
    second.says("assigned partitions")
    first.says("assigned partitions", times=2)
    return first, second


@pytest.mark.parametrize("old", [False, True], ids=["stamped when sent", "stamped long ago"])
@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_process_that_falls_behind_is_waited_for(rig, old):
    rig.settings["kafka"]["properties"] |= {"session.timeout.ms": 30_000, "transaction.timeout.ms": 30_000}
    rig.stream = points(hosts=1)
    _, second = two_processes(rig)
    with second.paused():
        spread(rig, 3000, old=old)
        time.sleep(3)  # Longer than the lateness.
    assert by_key(unplaced(rig.finish())) == rig.clean_run_in_time_order()


@pytest.mark.parametrize("client", ["kafka-python"])
def test_live_points_keep_their_order_through_a_kill_beside_an_idle_partition(rig):
    rig.stream = points(hosts=3)
    rig.feed = lambda count: spread(rig, count, partitions=(0, 2), age=10)  # As from an agent's buffer.
    first, _ = two_processes(rig)
    with rig.flowing():
        rig.progresses()
        first.crash()
        rig.start().says("assigned partitions")
        rig.progresses()
    rig.catches_up()

    def route_is_quiet():
        before = len(rig.broker.read(rig.route))
        time.sleep(1)
        return len(rig.broker.read(rig.route)) == before

    rig.wait(route_is_quiet)
    assert by_key(unplaced(rig.finish())) == rig.clean_run_in_time_order()
