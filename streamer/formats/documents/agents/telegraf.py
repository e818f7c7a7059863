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
from streamer.formats.points import Counters, Series
from streamer.settings.input import Input

# Telegraf's output does not mark counters, so they are suspected by the input plugin's measurement.
TOTALS = {
    "cpu": ("time_*",),
    "diskio": ("reads", "writes", "*_bytes", "*_time", "merged_*"),
    "docker_container_blkio": ("io_*",),
    "docker_container_cpu": ("usage_total", "usage_system", "usage_in_*", "throttling_*"),
    "docker_container_net": ("rx_*", "tx_*"),
    "kernel": ("context_switches", "interrupts", "processes_forked", "disk_pages_*"),
    "net": ("bytes_*", "packets_*", "err_*", "drop_*", "icmp*", "ip_[ior]*", "tcp_*s", "udp*"),
    "nginx": ("accepts", "handled", "requests"),
    "nstat": ("*",),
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
# The Prometheus input makes a measurement of each metric, whose fields show its type.
_BY_FIELD = {
    "+Inf": Counters(("*",)),  # A histogram: its buckets, `count` and `sum`.
    "counter": Counters(("counter",)),
    "sum": Counters((), ("count", "sum")),  # A summary, unless it is one interval's statistics.
    "value": Counters((), ("value",)),  # Untyped.
}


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


def telling_field(fields: Document) -> str:
    """The one that shows a Prometheus metric's type, if any does."""
    if "count" in fields and "sum" in fields:
        return "+Inf" if "+Inf" in fields else "sum"
    return "counter" if "counter" in fields else "value" if "value" in fields else ""


def counters(measurement: str, telling: str) -> Counters:
    if measurement in TOTALS:
        return Counters((), TOTALS[measurement])
    if telling == "value" and not measurement.endswith("_total"):
        return Counters()
    return _BY_FIELD.get(telling, Counters())


def _reading(metric: _Metric) -> Reading:
    fields = metric.fields
    return _series(metric.name, bytes(metric.tags), telling_field(fields)), metric.timestamp, fields


@remembered
def _series(name: str, written_tags: bytes, telling: str) -> Series:
    tags = tags_in(written_tags)
    described = {"name": name, "tags": tags, **tags}
    return Series("Telegraf JSON", keys.series(name, tags), described, counters(name, telling))
