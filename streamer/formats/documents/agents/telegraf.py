"""Telegraf: `{"name", "tags": {}, "fields": {}, "timestamp"}`, alone or in `{"metrics": []}`."""

from typing import Any

import msgspec

from streamer.formats import keys
from streamer.formats.documents.agents import prometheus
from streamer.formats.documents.agents.shape import (
    NO_TAGS,
    Document,
    Reading,
    Shape,
    having,
    remembered,
    tags_in,
)
from streamer.formats.points import ALL_COUNTERS, NO_COUNTERS, AgentSeries, Counters
from streamer.settings.input import Input

# Telegraf's output does not mark counters, so they are suspected by the input plugin's measurement.
TOTALS = {
    "apache": ("Total*", "Uptime"),
    "cpu": ("time_*",),
    "diskio": ("reads", "writes", "*_bytes", "*_time", "merged_*"),
    "docker_container_blkio": ("io_*",),
    "docker_container_cpu": ("usage_total", "usage_system", "usage_in_*", "throttling_*"),
    "docker_container_net": ("rx_*", "tx_*"),
    "haproxy": (
        *("bin", "bout", "stot", "lbtot", "*_tot", "http_response.*", "[de]re[qs]*", "[de]con"),
        *("dses", "*_abort", "comp_*", "intercepted", "wre[td]*", "chkfail", "chkdown", "downtime"),
    ),
    "kernel": ("context_switches", "interrupts", "processes_forked", "disk_pages_*"),
    "memcached": ("bytes_*", "cmd_*", "total_*", "*_hits", "*_misses", "*_unfetched", "evictions", "uptime"),
    "mysql": (
        *("aborted_*", "bytes_*", "com_*", "commands_*", "connections", "connection_errors_*", "created_*"),
        *("handler_*", "innodb_rows_*", "innodb_pages_*", "innodb_*_written", "*que[rs]*s", "uptime"),
    ),
    "net": ("bytes_*", "packets_*", "err_*", "drop_*", "icmp*", "ip_[ior]*", "tcp_*s", "udp*"),
    "nginx": ("accepts", "handled", "requests"),
    "nstat": ("*",),
    "postgresql": ("xact_*", "blk*", "tup_*", "temp_*", "session*", "*_time", "buffers_*", "checkpoints_*"),
    "procstat": ("cpu_time*", "*_faults", "*_context_switches", "*read_*", "*write_*"),
    "prometheus": prometheus.TOTALS,
    "redis": (
        "total_c*",
        "total_net_*",
        "keyspace_hits",
        "keyspace_misses",
        "*ed_keys",
        "used_cpu_*",
        "uptime",
    ),
    "swap": ("in", "out"),
    "system": ("uptime",),
}
_BY_MEASUREMENT = {name: Counters((), patterns) for name, patterns in TOTALS.items()}
# The Prometheus input makes a measurement of each metric, whose fields show its type.
_COUNTER, _SUMMARY, _UNTYPED = (
    Counters(("counter",)),
    Counters((), ("count", "sum")),
    Counters((), ("value",)),
)


class _Metric(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    name: str
    fields: Document
    timestamp: Any
    tags: msgspec.Raw = NO_TAGS


class _Metrics(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    metrics: list[_Metric]


_decode, _decode_many = msgspec.json.Decoder(_Metric).decode, msgspec.json.Decoder(_Metrics).decode


def shapes(_: Input) -> list[Shape]:
    return [
        Shape(having(name=str, fields=dict), lambda raw: [_reading(_decode(raw))]),
        Shape(having(metrics=list), lambda raw: list(map(_reading, _decode_many(raw).metrics))),
    ]


def type_field(fields: Document) -> str:
    """The one that shows the type of a Prometheus metric, if any does."""
    if "count" in fields and "sum" in fields:
        return "+Inf" if "+Inf" in fields else "sum"
    return "counter" if "counter" in fields else "value" if "value" in fields else ""


def counters(measurement: str, telling: str) -> Counters:
    """`telling` is the `type_field`. A `sum` is a summary's, unless it is one interval's statistic."""
    untyped = _UNTYPED if measurement.endswith("_total") else NO_COUNTERS
    by_field = {"+Inf": ALL_COUNTERS, "counter": _COUNTER, "sum": _SUMMARY, "value": untyped}
    return _BY_MEASUREMENT.get(measurement) or by_field.get(telling, NO_COUNTERS)


def _reading(metric: _Metric) -> Reading:
    fields = metric.fields
    series = _series(metric.name, bytes(metric.tags), type_field(fields))
    return series, metric.timestamp, fields, fields.values()


@remembered
def _series(name: str, written_tags: bytes, telling: str) -> AgentSeries:
    tags = tags_in(written_tags)
    described = {"name": name, "tags": tags, **tags}
    return AgentSeries("Telegraf JSON", keys.series(name, tags), described, counters(name, telling))
