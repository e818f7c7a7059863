"""Metricbeat: the numbers sit under the module's name, amid much else that describes the agent."""

from typing import Any

from streamer.formats import keys
from streamer.formats.documents.agents.reading import Document, Reading, Shape, section

# What tells one series of a metricset from another: beside the module's fields, and among them.
IDENTITY = (
    "host.name",
    "service.address",
    "container.name",
    "process.name",
    "process.pid",
    "kubernetes.namespace",
    "kubernetes.node.name",
    "kubernetes.pod.name",
    "kubernetes.container.name",
)
OWN_IDENTITY = ("name", "id", "mount_point", "device_name", "interface")
COUNTERS = (
    "*.ticks",
    "system.network.*",
    "system.diskio.read.*",
    "system.diskio.write.*",
    "system.diskio.io.time",
    "system.process.cpu.total.value",
    "system.uptime.duration.ms",
    "prometheus.metrics.*_total",
    "prometheus.metrics.*_count",
    "prometheus.metrics.*_sum",
    "prometheus.metrics.*_bucket",
)


def read(record: Document) -> list[Reading] | None:
    metricset = section(record, "metricset").get("name")
    module = section(record, "event").get("module") or section(record, "metricset").get("module")
    if type(module) is not str or type(metricset) is not str:
        return None
    values = dict(section(record, module))
    tags = {path: value for path in IDENTITY if (value := _at(record, path)) is not None}
    own = section(values, metricset)
    tags |= {f"{metricset}.{name}": own[name] for name in OWN_IDENTITY if type(own.get(name)) in (str, int)}
    tags |= section(values, "labels")
    values.pop("labels", None)
    series = keys.series(f"{module}.{metricset}", tags)
    rest = {name: value for name, value in record.items() if name != module}
    return [Reading("Metricbeat JSON", {module: values}, series, record["@timestamp"], rest, COUNTERS)]


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if type(value) is dict else None
    return value


SHAPES = [Shape(frozenset({"@timestamp", "metricset"}), read)]
