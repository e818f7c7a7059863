"""Telegraf: `{"name", "tags": {}, "fields": {}, "timestamp"}`."""

from streamer.formats import keys
from streamer.formats.documents.agents import prometheus
from streamer.formats.documents.agents.reading import Document, Reading, Shape, section

# Telegraf's output does not mark counters, so they are known by the input plugin's measurement.
COUNTERS = {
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
    "prometheus": prometheus.COUNTERS,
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


def counters(measurement: str) -> tuple[str, ...]:
    return COUNTERS.get(measurement, ("counter",))  # The Prometheus input names a field by its type.


def read(record: Document) -> list[Reading] | None:
    name, fields, tags = record["name"], record["fields"], section(record, "tags")
    if type(name) is not str or type(fields) is not dict or len(record) > 3 + ("tags" in record):
        return None
    series = keys.series(name, tags)
    return [
        Reading(
            "Telegraf JSON",
            fields,
            series,
            record["timestamp"],
            {"name": name, "tags": tags, **tags},
            counters(name),
        )
    ]


SHAPES = [Shape(frozenset({"name", "fields", "timestamp"}), read)]
