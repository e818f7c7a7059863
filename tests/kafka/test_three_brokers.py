"""The loss of one broker among three."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from streamer.settings import Kafka
from streamer.transport.kafka.client import connect
from tests.kafka.broker import Broker, require_java
from tests.kafka.rig import CLIENTS, Rig, by_key


@pytest.mark.timeout(600)
def test_a_frozen_broker_and_a_rolling_restart_change_nothing(tmp_path_factory):
    require_java()
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        first = Broker(tmp_path_factory.mktemp("node"), replicas=3)
        others = [Broker(tmp_path_factory.mktemp("node"), replicas=3, node=n, joins=first) for n in (2, 3)]
        brokers = [first, *others]
        list(pool.map(stack.enter_context, brokers))
        servers = ",".join(broker.address for broker in brokers)
        rigs = [stack.enter_context(Rig(first, each, tmp_path_factory.mktemp("rig"))) for each in CLIENTS]
        for rig in rigs:
            rig.settings["input"]["source"] = f"kafka://{servers}/{rig.input}"
            rig.settings["output"] = [{"to": f"kafka://{servers}/{rig.output}"}]
            rig.settings["kafka"]["properties"] = {}
            rig.misplaced = rig is rigs[0]
            rig.feed(600)
            rig.start()
        for rig in rigs:
            rig.finish()  # No topic with three replicas can be created while a broker is away.

        def connects(_):
            with closing(connect(Kafka(), servers)) as cluster:
                return cluster.describe(rigs[0].input).partitions

        def keep_up():
            for rig in rigs:
                rig.feed(600)
            for rig in rigs:
                rig.catches_up()

        with others[0].frozen():
            assert list(pool.map(connects, range(8))) == [3] * 8
            processes = [rig.start() for rig in rigs]
            keep_up()
        for broker in reversed(brokers):
            rigs[0].wait(first.is_in_sync)
            for rig in rigs:
                rig.feed(600)
            broker.stop()
            broker.start()
            keep_up()
        assert [process.poll() for process in processes] == [None, None]
        for rig in rigs:
            assert by_key(rig.finish()) == rig.clean_run()
