import pytest

from tests.formats.decoding import BROKER_TIME, from_file, from_topic, jsonl

EPOCH, TIME = 1767571200, "2026-01-05T00:00:00"
CHANGE = {
    "before": None,
    "source": {"db": "plant", "table": "pumps", "ts_ms": EPOCH * 1000, "lsn": 7},
    "op": "c",
}
PRICE = {"field": "price", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
# fmt: off
RECORDS = {
    "telegraf": (
        {"name": "net", "tags": {"interface": "0", "host": "a"}, "fields": {"bytes_sent": 5, "speed": 1},
         "timestamp": EPOCH},
        "net,host=a,interface=0", {"bytes_sent": 5, "speed": 1}, {"bytes_sent"}),
    "influx": (
        rf'pump\ 1,site=a\,b,id=7 temp=61.5,rpm=1480i,n\ x=3u,on=t,note="a, \"b\"=1" {EPOCH}000000000',
        r"pump 1,id=7,site=a\,b", {"temp": 61.5, "rpm": 1480, "n x": 3}, set()),
    "prometheus": (
        {"timestamp": f"{TIME}Z", "value": "73", "name": "requests_total",
         "labels": {"__name__": "requests_total", "code": "200"}},
        "requests_total,code=200", {"requests_total": 73}, {"requests_total"}),
    "vector": (
        {"name": "reads", "namespace": "host", "tags": {"host": "a"}, "timestamp": f"{TIME}Z",
         "kind": "absolute", "counter": {"value": 9}},
        "host_reads,host=a", {"host_reads": 9}, {"host_reads"}),
    "collectd": (
        [{"values": [1, 2], "dsnames": ["rx", "queue"], "dstypes": ["derive", "gauge"], "time": EPOCH + 0.0,
          "interval": 10, "host": "a", "plugin": "if", "plugin_instance": "0",
          "type": "io", "type_instance": ""}],
        "if,host=a,plugin_instance=0,type=io", {"rx": 1, "queue": 2}, {"rx"}),
    "metricbeat": (
        {"@timestamp": f"{TIME}.000Z", "metricset": {"name": "network", "period": 10000},
         "event": {"module": "system", "duration": 123}, "host": {"name": "a"}, "agent": {"version": "8.1"},
         "system": {"network": {"name": "eth0", "in": {"bytes": 4}}}},
        "system.network,host.name=a,network.name=eth0", {"system.network.in.bytes": 4},
        {"system.network.in.bytes"}),
    "debezium": (
        {"schema": {"type": "struct", "fields": [{"field": "after", "fields": [PRICE]}]},
         "payload": CHANGE | {"after": {"id": 1, "price": "/y4=", "flow": {"scale": 1, "value": "BNI="}}}},
        "plant.pumps", {"price": -2.1, "flow": 123.4}, set()),
}
# fmt: on


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", RECORDS)
def test_each_format_brings_its_key_time_and_counters(name, named):
    record, *expected = RECORDS[name]
    settings = {"format": name} if named else {}
    for decoded in (from_file(jsonl(record), **settings), from_topic(record, keys=[b"other"], **settings)):
        assert (decoded.points, decoded.rejects) == ([(0, TIME, *expected, {})], [])


def test_formats_can_share_a_topic():
    decoded = from_topic({"v": 1}, *(record for record, *_ in RECORDS.values()))
    assert decoded.each("key") == ["", *(key for _, key, *_ in RECORDS.values())]


@pytest.mark.parametrize("name", RECORDS)
def test_a_named_format_refuses_other_records(name):
    assert from_topic({"v": 1}, format=name).reasons == [(0, "malformed")]


def test_json_turns_the_recognition_off():
    assert from_topic(RECORDS["telegraf"][0], format="json").values[0]["fields.speed"] == 1


def test_a_lookalike_with_more_fields_is_plain_json():
    assert from_topic(RECORDS["telegraf"][0] | {"cpu": 3}).values[0]["cpu"] == 3


def test_batches():
    telegraf = {"metrics": [RECORDS["telegraf"][0]] * 2}
    decoded = from_topic(telegraf, '# comment\na v=1\n\nb,h=x v=2,s="two\nlines"\r\n')
    assert decoded.each("offset") == [0, 0, 1, 1]
    assert [point[1:4] for point in decoded.points[2:]] == [
        (BROKER_TIME, "a", {"v": 1}),
        (BROKER_TIME, "b,h=x", {"v": 2}),
    ]


@pytest.mark.parametrize("tag", ["host", "tags.host"])
def test_tags_can_be_named_as_the_key_or_kept(tag):
    (point,) = from_topic(RECORDS["telegraf"][0], key=(tag,), keep=("interface",)).points
    assert (point.key, point.kept, list(point.values)) == ("a", {"interface": "0"}, ["bytes_sent", "speed"])


@pytest.mark.parametrize("value", ["NaN", "+Inf"])
def test_a_prometheus_gap_is_a_point_with_no_value(value):
    assert from_topic(RECORDS["prometheus"][0] | {"value": value}).values == [{}]


@pytest.mark.parametrize(
    ("event", "values", "counters"),
    [
        ({"kind": "incremental", "counter": {"value": 2}}, {"m": 2}, set()),
        ({"kind": "absolute", "gauge": {"value": 2}}, {"m": 2}, set()),
        ({"kind": "absolute", "set": {"values": ["a"]}}, {"m": 1}, set()),
        ({"kind": "absolute", "aggregated_summary": {"count": 2}}, {"m_count": 2}, {"m_count"}),
        (
            {"kind": "incremental", "distribution": {"samples": [{"value": 3, "rate": 2}]}},
            {"m_count": 2, "m_sum": 6},
            set(),
        ),
    ],
)
def test_vector_types(event, values, counters):
    assert from_topic({"name": "m", **event}).points[0][3:5] == (values, counters)


def test_debezium_takes_the_row_alone():
    row = {"measured_at": (EPOCH + 60) * 10**6, "v": 1}
    decoded = from_topic(CHANGE | {"after": row}, CHANGE | {"op": "d", "before": row, "after": None}, None)
    assert [(point.time, point.values) for point in decoded.points] == [("2026-01-05T00:01:00", {"v": 1})]
    assert decoded.reasons == [(1, "tombstone"), (2, "tombstone")]


@pytest.mark.parametrize(
    "line", ["m v=", "m v=1,", "m v=1x", 'm v="open', "m v=1 12 13", "m,h v=1", "m v=1w=2"]
)
def test_bad_line_protocol(line):
    assert from_topic(line, format="influx").reasons == [(0, "malformed")]


def test_an_agents_record_does_not_excuse_its_neighbour():
    assert from_topic(RECORDS["telegraf"][0], {"message": "hello"}).reasons == [(1, "no_numbers")]
