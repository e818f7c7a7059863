"""OTLP's data points to readings, whichever way they were written."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import msgspec

from streamer.formats import keys
from streamer.formats.documents.agents.otlp.histograms import Cumulative, Distribution, statistics
from streamer.formats.documents.agents.shape import Document, Reading, remembered
from streamer.formats.points import ALL_COUNTERS, BUCKETS, NO_COUNTERS, AgentSeries, Counters

DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
NO_RECORDED_VALUE = 1
# Attributes of a resource that tell no two apart, and that would start new models at each upgrade.
DESCRIPTIVE: tuple[str, ...] = (
    "telemetry.",
    "os.",
    "process.runtime.",
    "process.command",
    "process.executable.path",
)
DESCRIPTIVE += ("host.arch", "host.ip", "host.mac", "host.cpu.")

_COUNT = Counters(("*_count",))


@dataclass(frozen=True, eq=False)
class Dialect:
    format: str
    identity: Callable[[Any], Hashable]  # Of a message's attributes, without parsing them.
    attributes: Callable[[Any], Document]  # From that identity.


@dataclass(frozen=True, eq=False)
class _Origin:
    dialect: Dialect
    resource: Document
    scope: str


def read(request: Any, dialect: Dialect) -> list[Reading]:
    readings: list[Reading] = []
    for owned in request.resource_metrics:
        resource = dialect.identity(owned.resource.attributes)
        for scoped in owned.scope_metrics:
            origin = _origin(dialect, resource, scoped.scope.name)
            for metric in scoped.metrics[:]:  # Protobuf's own lists are slow to loop over.
                if kind := metric.WhichOneof("data"):
                    _add(readings, origin, metric.name, kind, getattr(metric, kind))
    return readings


def _add(readings: list[Reading], origin: _Origin, name: str, kind: str, data: Any) -> None:
    single, delta, counters = True, False, NO_COUNTERS
    if kind != "gauge":
        single, delta = kind == "sum", kind != "summary" and data.aggregation_temporality in DELTA
        if not delta:
            counters = (ALL_COUNTERS if data.is_monotonic else NO_COUNTERS) if single else _COUNT
    identity = origin.dialect.identity
    for point in data.data_points[:]:
        names, series = _series(origin, name, identity(point.attributes), counters)
        time = point.time_unix_nano or None
        if point.flags & NO_RECORDED_VALUE:
            readings.append((series, time, names, (None,)))
        elif single:
            value = point.as_double or point.as_int
            readings.append((series, time, names, (_rate(value, point) if delta else value,)))
        else:
            values = _distribution(name, kind, point, series, delta)
            readings.append((series, time, values, values.values()))


def _distribution(name: str, kind: str, point: Any, series: AgentSeries, delta: bool) -> Document:
    values: Document = {f"{name}_count": _rate(point.count, point) if delta else point.count}
    if kind == "summary":
        return values | {f"{name}_p{each.quantile * 100:g}": each.value for each in point.quantile_values}
    histogram = Distribution.of(point, kind)
    if not delta:  # Its statistics are of all that it ever counted, until a stage takes its last reading off.
        values[BUCKETS] = msgspec.msgpack.encode(Cumulative(series.key, name, histogram))
    return values | {f"{name}_{what}": value for what, value in statistics(histogram).items()}


def _rate(amount: float, point: Any) -> float:
    """Per second, as a cumulative sum's is. With no start, the amount itself."""
    start = point.start_time_unix_nano
    return amount * 1e9 / span if start and (span := point.time_unix_nano - start) > 0 else amount


@remembered
def _origin(dialect: Dialect, resource: Hashable, scope: str) -> _Origin:
    return _Origin(dialect, dialect.attributes(resource), scope)


@remembered
def _series(
    origin: _Origin, name: str, attributes: Hashable, counters: Counters
) -> tuple[tuple[str], AgentSeries]:
    own = origin.dialect.attributes(attributes) | ({"otel.scope.name": origin.scope} if origin.scope else {})
    tags = {tag: value for tag, value in origin.resource.items() if not tag.startswith(DESCRIPTIVE)} | own
    described = {"name": name, **origin.resource, **own}
    return (name,), AgentSeries(origin.dialect.format, keys.series(name, tags), described, counters)
