"""Prometheus's text format, and lines of key=value."""

import prometheus_client
import pytest
from prometheus_client.openmetrics import exposition as openmetrics

from tests.formats.decoding import from_file, from_topic, jsonl, marks

PING = """PING db (192.0.2.7) 56(84) bytes of data.
64 bytes from 192.0.2.7: icmp_seq=1 ttl=57 time=12.4 ms
64 bytes from db (192.0.2.7): icmp_seq=2 ttl=57 time=1003 ms

--- db ping statistics ---
2 packets transmitted, 2 received, 0% packet loss, time 1001ms
rtt min/avg/max/mdev = 12.400/507.700/1003.000/495.300 ms
"""


@pytest.mark.parametrize("write", [prometheus_client.generate_latest, openmetrics.generate_latest])
def test_what_an_exporter_serves_goes_by_its_declared_types(write):
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.Counter("hits", "Hits.", ["path"], registry=registry).labels('a "b", }#').inc(
        3, {"trace": "}"}
    )
    prometheus_client.Gauge("thread_count", "Threads.", registry=registry).set(7)
    prometheus_client.Histogram("wait", "Wait.", buckets=[1], registry=registry).observe(0.5)
    text = write(registry)
    for decoded in (from_file(text), from_file(text, 9), from_topic(text)):
        found = {point.key: (*point.values.values(), bool(point.counters)) for point in decoded.points}
        assert not decoded.rejects
        assert {key: value for key, value in found.items() if "_created" not in key} == {
            'hits_total,path=a "b"\\, }#': (3, True),
            "thread_count": (7, False),
            "wait_bucket,le=1.0": (1, True),
            "wait_bucket,le=+Inf": (1, True),
            "wait_count": (1, True),
            "wait_sum": (0.5, True),
        }


def test_a_type_is_stated_and_a_name_only_suspected():
    text = '# TYPE a_total counter\na_total 1\n# TYPE b_total untyped\nb_total{x="1"} 2 1767571200000\nc 3\n'
    assert marks(text) == {"a_total": 1, "b_total": 2, "c": 0}
    assert from_file(text).each("time") == [None, "2026-01-05T00:00:00", None]
    assert from_file(text + "d{x 1\nd one\ne 5\n").reasons == [(3, "malformed"), (4, "malformed")]


def test_the_results_of_queries():
    def response(kind, *results):
        return {"status": "success", "data": {"resultType": kind, "result": results}}

    ranged = {"metric": {"__name__": "up", "job": "a"}, "values": [[1767571200, "1"], [1767571260.5, "NaN"]]}
    summed = {"metric": {"job": "b"}, "value": [1767571200, "2.5"]}
    decoded = from_file(jsonl(response("matrix", ranged), response("vector", summed)))
    assert [point[1:4] for point in decoded.points] == [
        ("2026-01-05T00:00:00", "up,job=a", {"up": 1}),
        ("2026-01-05T00:01:00.500000", "up,job=a", {}),
        ("2026-01-05T00:00:00", "value,job=b", {"value": 2.5}),
    ]


@pytest.mark.parametrize("read_bytes", [None, 20])
def test_ping(read_bytes):
    decoded = from_file(PING, read_bytes)
    assert [point[1:4] for point in decoded.points] == [
        (None, "", {"ttl": 57, "time": ms}) for ms in (12.4, 1003)
    ]


@pytest.mark.parametrize(
    "line",
    [
        'ts=2026-01-05T00:00:00Z level=info msg="took \\"long\\" n=9" a=1 b=2.5',
        "2026-01-05 00:00:00,000 INFO done a=1 b=2.5",
        "[1767571200.0] reply: a=1 b=2.5",
        "time=1767571200, a=1, b=2.5",
        "time=1767571200;a=1;b=2.5",
    ],
)
def test_pairs(line):
    decoded = from_file(f"{line}\n{line}\n")
    assert [(point.time, point.values) for point in decoded.points] == [
        ("2026-01-05T00:00:00", {"a": 1, "b": 2.5})
    ] * 2


def test_a_message_of_pairs_keeps_its_kafka_key():
    assert from_topic("a=1 b=2", keys=[b" web-1\n"]).points[0][2:4] == ("web-1", {"a": 1, "b": 2})


def test_pairs_among_other_records_are_not_taken_for_data():
    assert from_file(jsonl({"v": 1}, "level=error code=503 n=1", {"v": 2})).reasons == [(1, "malformed")]
    assert from_file("v,<a href=x>\n1,x a=1 b=2\n2,y a=1 b=2\n").values == [{"v": 1}, {"v": 2}]


def test_a_key_may_have_a_prefix():
    assert from_file("source=web sample#load=0.5\n").values == [{"sample#load": 0.5}]
