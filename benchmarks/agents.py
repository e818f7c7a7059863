"""What agents write for a fleet: 5,000 series, and 5,000 names in the formats that name each metric."""

from collections.abc import Callable
from itertools import groupby

import msgspec
import numpy as np
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

START, SERIES, HOSTS = 1_767_571_200, 5000, 50

Row = dict[str, float]


def _host(series: int) -> str:
    return f"web-{series * HOSTS // SERIES}"


def _telegraf(t: int, series: int, row: Row) -> object:
    return {
        "fields": row,
        "name": "app",
        "tags": {"host": _host(series), "unit": str(series)},
        "timestamp": t,
    }


def _influx(t: int, series: int, row: Row) -> str:
    fields = ",".join(f"{name}={value}" for name, value in row.items())
    return f"app,host={_host(series)},unit={series} {fields} {t}000000000"


def _prometheus(t: int, series: int, row: Row) -> object:
    labels = {"__name__": (name := f"metric_{series}"), "instance": _host(series), "job": "app"}
    return {"labels": labels, "name": name, "timestamp": _rfc_3339(t), "value": str(row["f0"])}


def _prometheus_text(t: int, series: int, row: Row) -> str:
    return f'metric_{series}{{instance="{_host(series)}",job="app"}} {row["f0"]} {t}000'


def _vector(t: int, series: int, row: Row) -> object:
    named = {"name": f"metric_{series}", "namespace": "app", "tags": {"host": _host(series)}}
    return named | {"timestamp": _rfc_3339(t), "kind": "absolute", "gauge": {"value": row["f0"]}}


def _collectd(t: int, series: int, row: Row) -> object:
    """Nearly all of collectd's types have one or two values."""
    values = {"values": [row["f0"], row["f1"]], "dstypes": ["derive"] * 2, "dsnames": ["rx", "tx"], "time": t}
    named = {"host": _host(series), "plugin": "interface", "plugin_instance": str(series)}
    return [values | {"interval": 10.0} | named | {"type": "if_octets", "type_instance": ""}]


def _metricbeat(t: int, series: int, row: Row) -> object:
    about = {"event": {"module": "system", "duration": series}, "metricset": {"name": "app", "period": 10000}}
    own = {"system": {"app": {"name": str(series), **row}}}
    return {"@timestamp": _rfc_3339(t), **about, "host": {"name": _host(series)}, **own}


def _debezium(t: int, series: int, row: Row) -> object:
    source = {"db": "plant", "table": f"table_{series}", "ts_ms": t * 1000}
    return {"before": None, "after": row, "source": source, "op": "c", "ts_ms": t * 1000}


def _otlp(t: int, series: int, row: Row) -> object:
    attributes = [{"key": "state", "value": {"stringValue": "used"}}]
    point = {"attributes": attributes, "timeUnixNano": f"{t}000000000", "asDouble": row["f0"]}
    return {"name": f"metric_{series}", "unit": "1", "gauge": {"dataPoints": [point]}}


def _request(host: str, metrics: list[object]) -> dict:
    resource = {"attributes": [{"key": "host.name", "value": {"stringValue": host}}]}
    scoped = [{"scope": {"name": "app"}, "metrics": metrics}]
    return {"resourceMetrics": [{"resource": resource, "scopeMetrics": scoped}]}


def _rfc_3339(t: int) -> str:
    return f"{np.datetime64(t, 's')}Z"


FORMATS: dict[str, Callable[[int, int, Row], object]] = {
    "telegraf": _telegraf,
    "influx": _influx,
    "prometheus": _prometheus,
    "prometheus-text": _prometheus_text,
    "vector": _vector,
    "collectd": _collectd,
    "metricbeat": _metricbeat,
    "debezium": _debezium,
    "otlp-json": _otlp,
    "otlp-protobuf": _otlp,
}


def stream(format: str, points: int) -> bytes:
    """Every series in turn, ten seconds apart. Those that have several fields have eight."""
    rows = np.random.default_rng(0).normal(50, 5, (10_007, 8)).round(3).tolist()
    rows = [{f"f{place}": value for place, value in enumerate(row)} for row in rows]
    write = FORMATS[format]
    records = (write(START + at // SERIES * 10, at % SERIES, rows[at % len(rows)]) for at in range(points))
    if format.startswith("otlp"):
        by_host = groupby(enumerate(records), lambda pair: _host(pair[0] % SERIES))
        records = (_request(host, [metric for _, metric in pairs]) for host, pairs in by_host)
    if format == "otlp-protobuf":
        return b"".join(ParseDict(request, MetricsData()).SerializeToString() for request in records)
    lines = (line if isinstance(line, str) else msgspec.json.encode(line).decode() for line in records)
    return "".join(f"{line}\n" for line in lines).encode()
