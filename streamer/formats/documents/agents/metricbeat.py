"""Metricbeat: the numbers sit under the module's name, amid much else that describes the agent."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import msgspec

from streamer.formats import keys
from streamer.formats.documents.agents import prometheus
from streamer.formats.documents.agents.shape import Document, Reading, Shape, having, remembered
from streamer.formats.points import AgentSeries, Counters
from streamer.settings.input import Input

# What tells one series of a metricset from another, among the module's own fields.
OWN_IDENTITY = ("name", "id", "mount_point", "device_name", "interface", "service_name", "instance")
OTHER_IDENTITY = frozenset({"name", "id", "replica", "vhost", "db", "object", "namespace"})
SELF_NAMING = ("system", "docker", "kubernetes")  # Their process, container or pod is the thing measured.
_AMOUNTS = ("bytes", "packets", "errors", "dropped")
_DIRECTIONS = ("rx", "tx", "inbound", "outbound", "net.input", "net.output")
COUNTERS = Counters(
    suspected=(
        *("*.ticks", "*.cpu.usage.core.ns", "*.pagefaults", "*.majorpagefaults", "*.uptime.duration.ms"),
        *("system.network.*", "system.network_summary.*", "system.process.cpu.total.value"),
        *("system.diskio.read.*", "system.diskio.write.*", "system.diskio.io.time"),
        *("docker.diskio.*.bytes", "docker.diskio.*.ops", "docker.diskio.*_time"),
        *(f"*.{direction}.{amount}" for direction in _DIRECTIONS for amount in _AMOUNTS),
        *("*.bytes.sent", "*.bytes.received", "*.total_accesses", "*.total_kbytes", "*.commands_processed"),
        *("*.keyspace.hits", "*.keyspace.misses", "*.connections.received", "kafka.*.offset.newest"),
        *("nginx.stubstatus.accepts", "nginx.stubstatus.handled", "nginx.stubstatus.requests"),
        *("kafka.consumergroup.offset", "postgresql.database.rows.*", "postgresql.database.transactions.*"),
        *("system.memory.page_stats.pg*", "system.memory.swap.in.*", "system.memory.swap.out.*"),
        *("*.cgroup.*.ns", "*.cgroup.*.percpu.*", "*.cgroup.blkio.total.*", "*page_faults", "*.pages_[io]*"),
        *(f"mysql.status.{name}" for name in ("aborted.*", "command.*", "connections", "created.*")),
        *(f"mysql.status.{name}" for name in ("handler.*", "opened_tables", "que*", "*requests", "*.reads")),
        *(f"mysql.status.{name}" for name in ("binlog.cache.*", "threads.created", "innodb.rows.*")),
        *(
            f"haproxy.stat.{name}"
            for name in ("*.bytes", "*.total", "*.errors", "*.denied", "response.http.*")
        ),
        "rabbitmq.queue.disk.*",
        *(f"prometheus.metrics.{pattern}" for pattern in prometheus.TOTALS),
    )
)


class _Named(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The few fields of one of the objects beside the module's that say whose the numbers are."""

    name: str | None = None
    module: str | None = None
    address: str | None = None
    pid: int | None = None


class _Kubernetes(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    namespace: str | None = None
    node: _Named = _Named()
    pod: _Named = _Named()
    container: _Named = _Named()


class _Whose(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    metricset: _Named
    event: _Named = _Named()
    host: _Named = _Named()
    service: _Named = _Named()
    container: _Named = _Named()
    process: _Named = _Named()
    kubernetes: _Kubernetes = _Kubernetes()


_decode_whose = msgspec.json.Decoder(_Whose).decode
_encode = msgspec.json.Encoder().encode


def shapes(settings: Input) -> list[Shape]:
    return [
        Shape(having(metricset=dict), partial(read, bool(settings.key or settings.keep or settings.time)))
    ]


def read(described: bool, raw: bytes) -> list[Reading]:
    """With `described`, the settings may name any field of the record."""
    whose = _decode_whose(raw)
    module, metricset = whose.event.module or whose.metricset.module, whose.metricset.name
    if not module or not metricset or module == "@timestamp":
        raise msgspec.ValidationError("no metricset")
    time, values = msgspec.structs.astuple(_decoder_of(module)(raw))
    values = values or {}
    labels = values.pop("labels", None) or values.pop("dimensions", None)
    own = values.get(metricset)
    named = list(map(own.get, OWN_IDENTITY)) if type(own) is dict else []
    others: Document = {}
    if not (
        module in SELF_NAMING and (whose.process.pid or whose.container.name or whose.kubernetes.pod.name)
    ):
        _identity(values, "", others)
    series = _series(_encode((whose, named, others, labels)))
    if described:
        rest = msgspec.json.decode(raw)
        series = replace(series, tags={name: value for name, value in rest.items() if name != module})
    return [(series, time, (module,), (values,))]


@lru_cache(maxsize=256)
def _decoder_of(module: str) -> Any:
    fields: Any = [("time", Any), ("values", Document | None, None)]
    try:
        record = msgspec.defstruct(
            "Record", fields, rename={"time": "@timestamp", "values": module}, gc=False
        )
    except ValueError:
        raise msgspec.ValidationError("no module's name") from None
    return msgspec.json.Decoder(record).decode


def _identity(values: Document, prefix: str, found: Document) -> None:
    """Names and ids up to three levels in, such as a Kafka topic's and its partition's."""
    for name, value in values.items():
        if name in OTHER_IDENTITY:
            found[prefix + name] = value
        elif type(value) is dict and prefix.count(".") < 2:
            _identity(value, f"{prefix}{name}.", found)


@remembered
def _series(written: bytes) -> AgentSeries:
    whose, named, others, labels = msgspec.json.decode(written, type=tuple[_Whose, list, Document, Any])
    module, cluster = whose.event.module or whose.metricset.module, whose.kubernetes
    tags = {
        "host.name": whose.host.name,
        "service.address": whose.service.address,
        "container.name": whose.container.name,
        "process.name": whose.process.name,
        "process.pid": whose.process.pid,
        "kubernetes.namespace": cluster.namespace,
        **{f"kubernetes.{kind}.name": getattr(cluster, kind).name for kind in ("node", "pod", "container")},
    }
    tags |= {path: value for path, value in others.items() if not tags.get(f"{module}.{path}")}
    own = zip(OWN_IDENTITY, named, strict=False)
    tags |= {f"{whose.metricset.name}.{name}": value for name, value in own if value is not None}
    tags = {path: value for path, value in tags.items() if type(value) in (str, int)}
    tags |= labels if type(labels) is dict else {}
    return AgentSeries("Metricbeat JSON", keys.series(f"{module}.{whose.metricset.name}", tags), {}, COUNTERS)
