"""What real producers write to a real topic."""

import confluent_kafka as ck

from streamer.formats import MessageDecoder
from streamer.settings.load import load
from streamer.transport.kafka import sampling
from tests.conftest import wait_until
from tests.formats import test_avro as avro
from tests.formats.decoding import Decoded
from tests.formats.test_avro import registry  # noqa: F401
from tests.formats.test_real_agents import collectd, switches


def sampled(broker, topic, **variables):
    variables = {f"STREAMER_{name.upper()}": value for name, value in variables.items()}
    settings = load(None, variables, {"source": broker.url(topic)})
    decoder = MessageDecoder(settings.input)
    return Decoded.of([batch for run in sampling.sample(settings, 500) for batch in decoder.decode(run)])


def servers(broker, topic):
    return broker.url(topic).split("/")[2]


def test_collectd_writes_rates(broker, tmp_path):
    topic = broker.topic("collectd", 1)
    block = f'Property "metadata.broker.list" "{servers(broker, topic)}"\n<Topic "{topic}">\n</Topic>'
    with collectd(tmp_path, "write_kafka", block):
        wait_until(lambda: len(switches(sampled(broker, topic))) > 10)
    decoded = sampled(broker, topic)
    rates = [point for point in switches(decoded) if point.values]
    assert not decoded.rejects and len(rates) > 5
    assert sum(bool(point.counters) for point in rates) <= len(rates) / 5  # A rate may be whole by chance.


def test_schema_ids_in_headers(broker, client, registry):  # noqa: F811
    topic = broker.topic("avro", 1)
    headers = {"__value_schema_id": b"\1" + avro.GUID.bytes, "__key_schema_id": b"\0\0\0\0\6"}
    producer = ck.Producer({"bootstrap.servers": servers(broker, topic)})
    value, key = avro.message(0, avro.PUMP, {"rpm": 7})[5:], avro.message(0, "string", "web-1")[5:]
    producer.produce(topic, value, key, headers=headers)
    producer.produce(topic, b'{"rpm": 8}', b"web-2")
    assert producer.flush(60) == 0
    decoded = sampled(broker, topic, kafka_client=client, input_schema_registry=registry.url)
    assert [point[2:4] for point in decoded.points] == [("web-1", {"rpm": 7}), ("web-2", {"rpm": 8})]
