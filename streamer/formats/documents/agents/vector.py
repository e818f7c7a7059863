"""Vector's metric events: `{"name", "namespace", "tags": {}, "timestamp", "kind", "gauge": {"value"}}`.

Its `native_json` codec wraps each in `{"metric": {}}`.
"""

from typing import Any, Literal

import msgspec

from streamer.formats import keys
from streamer.formats.documents.agents.shape import (
    NO_TAGS,
    Document,
    Reading,
    Shape,
    having,
    remembered,
    section,
    tags_in,
)
from streamer.formats.points import ALL_COUNTERS, NO_COUNTERS, AgentSeries
from streamer.settings.input import Input


class _Event(msgspec.Struct, gc=False):
    name: str
    kind: Literal["absolute", "incremental"]
    namespace: str | None = None
    tags: msgspec.Raw = NO_TAGS
    timestamp: Any = None
    gauge: Document | None = None
    counter: Document | None = None
    set: Document | None = None
    aggregated_histogram: Document | None = None
    aggregated_summary: Document | None = None
    distribution: Document | None = None
    sketch: Document | None = None


class _Native(msgspec.Struct, gc=False):
    metric: _Event


_decode, _decode_native = msgspec.json.Decoder(_Event).decode, msgspec.json.Decoder(_Native).decode


def shapes(_: Input) -> list[Shape]:
    return [
        Shape(having(name=str, kind=str), lambda raw: _read(_decode(raw))),
        Shape(having(metric=dict), lambda raw: _read(_decode_native(raw).metric)),
    ]


def _read(event: _Event) -> list[Reading]:
    cumulative = event.kind == "absolute" and event.gauge is None and event.set is None
    name, series = _series(event.namespace, event.name, bytes(event.tags), cumulative)
    if single := event.gauge or event.counter:
        return [(series, event.timestamp, (name,), (single.get("value"),))]
    if event.set:
        size = len(members) if type(members := event.set.get("values")) is list else None
        return [(series, event.timestamp, (name,), (size,))]
    totals = map(_totals(event).get, ("count", "sum"))
    return [(series, event.timestamp, (f"{name}_count", f"{name}_sum"), totals)]


def _totals(event: _Event) -> Document:
    if event.sketch:
        return section(section(event.sketch, "sketch"), "AgentDDSketch")
    if aggregated := event.aggregated_histogram or event.aggregated_summary:
        return aggregated
    if not event.distribution:
        raise msgspec.ValidationError("no metric")
    try:
        samples = [(float(each["value"]), float(each["rate"])) for each in event.distribution["samples"]]
    except (KeyError, TypeError, ValueError, OverflowError):
        return {}
    return {"count": sum(rate for _, rate in samples), "sum": sum(value * rate for value, rate in samples)}


@remembered
def _series(
    namespace: str | None, name: str, written_tags: bytes, cumulative: bool
) -> tuple[str, AgentSeries]:
    name, tags = f"{namespace}_{name}" if namespace else name, tags_in(written_tags)
    described, counters = {"name": name, "tags": tags, **tags}, ALL_COUNTERS if cumulative else NO_COUNTERS
    return name, AgentSeries("Vector JSON", keys.series(name, tags), described, counters)
