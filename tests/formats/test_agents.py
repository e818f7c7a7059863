import json

import pytest

from streamer.errors import StreamerError
from tests.formats.decoding import BROKER_TIME, from_file, from_topic, jsonl, marks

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
        (
            {
                "kind": "incremental",
                "sketch": {"sketch": {"AgentDDSketch": {"count": 2, "sum": 5, "bins": {}}}},
            },
            {"m_count": 2, "m_sum": 5},
            set(),
        ),
        ({"kind": "absolute", "aggregated_summary": {"count": 2}}, {"m_count": 2}, {"m_count"}),
        (
            {"kind": "incremental", "distribution": {"samples": [{"value": 3, "rate": 2}]}},
            {"m_count": 2, "m_sum": 6},
            set(),
        ),
    ],
)
def test_vector_types(event, values, counters):
    event = {"name": "m", **event}
    assert [point[2:5] for point in from_topic(event, {"metric": event}).points] == [
        ("m", values, counters)
    ] * 2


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


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (RECORDS["vector"][0], {"host_reads": 1}),
        (RECORDS["prometheus"][0], {"requests_total": 2}),
        (RECORDS["collectd"][0], {"rx": 2, "queue": 0}),
        (RECORDS["collectd"][0][0] | {"values": [1.5, 2]}, {"rx": 0, "queue": 0}),
        ("hits counter=5", {"counter": 1}),
        ("wait 0.1=3,+Inf=4,count=4,sum=0.9", {"0.1": 1, "+Inf": 1, "count": 1, "sum": 1}),
        ("wait 0.5=0.2,count=4,sum=0.9", {"0.5": 0, "count": 2, "sum": 2}),
        ("threads_count gauge=5", {"gauge": 0}),
    ],
)
def test_counters_are_stated_or_only_suspected(record, expected):
    assert marks(record) == expected


def beat(module, metricset, values, **beside):
    named = {"event": {"module": module}, "metricset": {"name": metricset}}
    return {"@timestamp": f"{TIME}Z", **named, module: values, **beside}


def test_metricbeat_tells_kafkas_partitions_apart():
    def partition(topic, number, replica):
        own = {"offset": {"newest": 9}, "partition": {"replica": replica}}
        return beat("kafka", "partition", {"topic": {"name": topic}, "partition": {"id": number, **own}})

    decoded = from_topic(*(partition(*names) for names in ("a01", "a02", "a11", "b01", "a01")))
    assert len(set(decoded.each("key"))) == 4
    assert decoded.points[0].counters == {"kafka.partition.offset.newest"}


def test_metricbeat_tells_servers_instances_and_virtual_hosts_apart():
    decoded = from_topic(
        *(beat("haproxy", "stat", {"stat": {"service_name": name, "v": 1}}) for name in "ab"),
        *(beat("windows", "perfmon", {"perfmon": {"instance": name, "v": 1}}) for name in "ab"),
        *(beat("rabbitmq", "queue", {"vhost": name, "queue": {"name": "q", "v": 1}}) for name in "ab"),
    )
    assert len(set(decoded.each("key"))) == 6


def test_databases_totals_are_suspected_and_their_gauges_are_not():
    status = {"questions": 9, "command": {"select": 1}, "threads": {"running": 1}, "open": {"files": 3}}
    decoded = from_topic(
        "postgresql,db=a xact_commit=4i,blks_hit=5i,numbackends=1i",
        "mysql queries=4i,slow_queries=0i,com_select=1i,threads_running=1i,qcache_queries_in_cache=2i",
        beat("mysql", "status", {"status": status}),
    )
    assert decoded.each("counters") == [
        {"xact_commit", "blks_hit"},
        {"queries", "slow_queries", "com_select"},
        {"mysql.status.questions", "mysql.status.command.select"},
    ]


def test_a_truncation_is_no_point():
    assert from_topic({"source": CHANGE["source"], "op": "t"}).reasons == [(0, "tombstone")]


def test_a_pods_key_does_not_depend_on_its_owners():
    pod = {"namespace": "n", "pod": {"name": "p", "network": {"rx": {"bytes": 1}}, "memory": {"bytes": 2}}}
    first, second = from_topic(
        *(beat("kubernetes", "pod", pod | {"replicaset": {"name": n}}) for n in "ab")
    ).points
    assert first.key == second.key and first.counters == {"kubernetes.pod.network.rx.bytes"}


def test_any_field_of_a_beat_can_be_the_key():
    record = beat("system", "load", {"load": {"1": 0.5}}, agent={"id": "x"})
    assert from_topic(record, key=("agent.id",)).points[0][2:4] == ("x", {"system.load.1": 0.5})


def test_collectd_by_host_keeps_its_series_apart():
    assert from_topic(RECORDS["collectd"][0], key=("host",)).points[0][2:5] == (
        "a",
        {"if.0.io.rx": 1, "if.0.io.queue": 2},
        {"if.0.io.rx"},
    )


def test_a_key_that_mixes_an_agents_series_stops_the_run():
    lines = [f"cpu,host=a,cpu={cpu} idle=1 {EPOCH}" for cpu in (0, 1)]
    with pytest.raises(
        StreamerError, match=r"'idle' of both 'cpu,cpu=0,host=a' and 'cpu,cpu=1,host=a'.*--key"
    ):
        from_file(jsonl(*lines), key=("host",))
    assert from_file(jsonl(lines[0], f"mem,host=a used=1 {EPOCH}"), key=("host",)).each("key") == ["a", "a"]


def test_an_update_happens_when_it_is_made():
    (point,) = from_topic(CHANGE | {"op": "u", "after": {"created_at": 1_600_000_000_000, "v": 1}}).points
    assert (point.time, point.values) == (TIME, {"v": 1})


@pytest.mark.parametrize("microseconds", [300_000_000, 1_200_000_000, 45_000_123_456])
def test_a_time_of_day_is_no_epoch(microseconds):
    change = CHANGE | {"after": {"time": microseconds, "v": 1}}
    field = {"field": "time", "name": "io.debezium.time.MicroTime"}
    schema = {"type": "struct", "fields": [{"field": "after", "fields": [field]}]}
    decoded = from_topic(change, {"schema": schema, "payload": change})
    assert [(point.time, point.values) for point in decoded.points] == [(TIME, {"v": 1})] * 2


def test_mongodb_changes():
    row = {"_id": {"$oid": "07"}, "ts": {"$date": (EPOCH + 60) * 1000}, "n": {"$numberLong": "5"}}
    change = CHANGE | {"source": {"db": "plant", "collection": "pumps", "ts_ms": EPOCH * 1000}}
    update = {"op": "u", "after": None, "updateDescription": {"updatedFields": '{"n": 6}'}}
    decoded = from_topic(
        change | {"after": json.dumps(row)}, change | update, change | {"op": "d", "after": None}
    )
    assert [point[1:4] for point in decoded.points] == [
        ("2026-01-05T00:01:00", "plant.pumps", {"n": 5}),
        (TIME, "plant.pumps", {"n": 6}),
    ]
    assert decoded.reasons == [(2, "tombstone")]


def test_on_a_topic_a_key_that_mixes_series_is_logged(caplog):
    from_topic(*(f"cpu,host=a,cpu={cpu} idle=1 {EPOCH}" for cpu in (0, 1)), key=("host",))
    assert [record.levelname for record in caplog.records if "of both" in record.message] == ["ERROR"]


@pytest.mark.parametrize(
    ("module", "metricset", "values", "beside"),
    [
        ("haproxy", "stat", lambda n: {"stat": {"proxy": {"name": n}, "v": 1}}, {"process": {"pid": 1}}),
        (
            "kafka",
            "partition",
            lambda n: {"topic": {"name": n}, "v": 1},
            {"kubernetes": {"pod": {"name": "p"}}},
        ),
        ("mongodb", "dbstats", lambda n: {"dbstats": {"db": n, "v": 1}}, {}),
        ("aws", "cloudwatch", lambda n: {"dimensions": {"InstanceId": n}, "v": 1}, {}),
        ("windows", "perfmon", lambda n: {"perfmon": {"instance": "_Total", "object": n, "v": 1}}, {}),
    ],
)
def test_metricbeat_parts_the_series_of_one_service(module, metricset, values, beside):
    first, second, again = from_topic(*(beat(module, metricset, values(n), **beside) for n in "aba")).each(
        "key"
    )
    assert second != first == again


def test_the_totals_of_proxies_and_caches_are_suspected():
    stat = {"in.bytes": 1, "request": {"total": 1, "rate": {"value": 1}}, "session": {"current": 1}}
    decoded = from_topic(
        beat("haproxy", "stat", {"stat": stat}),
        "haproxy,sv=a cli_abort=1i,dcon=1i,scur=1i,req_rate=1i",
        "memcached get_hits=1i,curr_items=1i,bytes=1i",
        "mysql commands_select=1i,created_tmp_tables=1i,innodb_page_size=1i",
    )
    assert decoded.each("counters") == [
        {"haproxy.stat.in.bytes", "haproxy.stat.request.total"},
        {"cli_abort", "dcon"},
        {"get_hits"},
        {"commands_select", "created_tmp_tables"},
    ]
