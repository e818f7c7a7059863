import io
import json
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from streamer.errors import StreamerError
from streamer.formats.documents import avro
from tests.formats.decoding import from_topic

WHEN = datetime(2026, 1, 5, tzinfo=UTC)
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": kind} for n, kind in fields.items()],
    }


FIRST = record("Reading", time={"type": "long", "logicalType": "timestamp-millis"}, cpu="double")
SECOND = record("Reading", cpu=["null", "double"], price=MONEY)
PUMP = record("Pump", rpm="int")
GUID = uuid.UUID(int=7)
VALVE = record("Valve", open="double")
ENTRIES = {
    "/schemas/ids/1": {"schema": json.dumps(FIRST)},
    "/schemas/ids/2": {"schema": json.dumps(SECOND)},
    "/schemas/ids/3": {"schema": "message M {}", "schemaType": "PROTOBUF"},
    "/schemas/ids/4": {
        "schema": json.dumps(record("Plant", pump="Pump")),
        "references": [{"name": "Pump", "subject": "pump", "version": 1}],
    },
    "/schemas/ids/5": {
        "schema": '["Pump", "Valve"]',
        "references": [{"name": name, "subject": name.lower(), "version": 1} for name in ("Pump", "Valve")],
    },
    "/schemas/ids/6": {"schema": '"string"'},
    f"/schemas/guids/{GUID}": {"schema": json.dumps(PUMP)},
    "/subjects/valve/versions/1?deleted=true": {"schema": json.dumps(VALVE)},
    "/subjects/pump/versions/1?deleted=true": {"schema": json.dumps(PUMP)},
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        status, body = (200, ENTRIES[self.path]) if self.path in ENTRIES else (404, {"error_code": 40403})
        if self.server.failures:
            status, body = self.server.failures.pop(), {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(avro, "RETRY_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.requests, server.failures = [], []
        server.url = f"http://user:secret@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def message(number, schema, value):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
    return b"\0" + number.to_bytes(4) + body.getvalue()


GOOD = message(1, FIRST, {"time": WHEN, "cpu": 1.5})


def test_schemas_evolve_and_each_is_fetched_once(registry):
    later = message(2, SECOND, {"cpu": None, "price": Decimal("12.34")})
    referring = message(4, record("Plant", pump=PUMP), {"pump": {"rpm": 7}})
    decoded = from_topic(GOOD, later, GOOD, referring, schema_registry=registry.url)
    assert decoded.values == [{"cpu": 1.5}, {"price": 12.34}, {"cpu": 1.5}, {"pump.rpm": 7}]
    assert decoded.points[0].time == "2026-01-05T00:00:00"
    assert len(registry.requests) == 4 and registry.requests[0][1] == "Basic dXNlcjpzZWNyZXQ="


def test_a_bad_message_costs_only_itself(registry):
    bad = [GOOD[:-2], GOOD + b"x", b"\0\0", b"\0\0\0\0\x09", b"\0\0\0\0\x03"]
    decoded = from_topic(*bad, GOOD, schema_registry=registry.url)
    assert [reason for _, reason in decoded.reasons] == ["malformed"] * 3 + ["no_schema"] * 2
    assert decoded.values == [{"cpu": 1.5}]


def test_a_short_outage_is_ridden_out(registry):
    registry.failures += [503, 503]
    assert from_topic(GOOD, schema_registry=registry.url).values == [{"cpu": 1.5}]


@pytest.mark.parametrize("failures", [[503] * 3, [401], [404]])
def test_a_failing_registry_stops_the_run_and_keeps_its_secret(registry, failures, caplog):
    caplog.set_level("INFO")
    registry.failures += failures
    with pytest.raises(StreamerError, match=f"HTTP {failures[0]}") as raised:
        from_topic(GOOD, schema_registry=registry.url)
    assert "secret" not in str(raised.value) + caplog.text


def test_without_a_registry_the_setting_is_named():
    assert "input.schema_registry" in from_topic(GOOD).rejects[0].detail


def test_a_union_of_references(registry):
    sent = [message(5, [PUMP, VALVE], value) for value in ({"rpm": 7}, {"open": 0.5})]
    assert from_topic(*sent, schema_registry=registry.url).values == [{"rpm": 7}, {"open": 0.5}]


def test_a_schema_named_by_its_guid(registry):
    sent = b"\1" + GUID.bytes + message(0, PUMP, {"rpm": 7})[5:]
    assert from_topic(sent, schema_registry=registry.url).values == [{"rpm": 7}]


def test_an_avro_key_goes_by_its_values(registry):
    keys = [message(6, "string", "web-1"), b"\1" + GUID.bytes + message(0, PUMP, {"rpm": 7})[5:], b"plain"]
    assert from_topic(*[GOOD] * 3, keys=keys, schema_registry=registry.url).each("key") == [
        "web-1",
        "7",
        "plain",
    ]
