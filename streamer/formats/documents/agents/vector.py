"""Vector's metric events: `{"name", "namespace", "tags": {}, "timestamp", "kind", "gauge": {"value"}}`."""

from streamer.formats import keys
from streamer.formats.documents.agents.reading import Document, Reading, Shape, section

TYPES = ("gauge", "counter", "aggregated_histogram", "aggregated_summary", "distribution", "set")


def read(record: Document) -> list[Reading] | None:
    kind = next((kind for kind in TYPES if kind in record), None)
    if kind is None or type(record["name"]) is not str or record["kind"] not in ("absolute", "incremental"):
        return None
    name = f"{record['namespace']}_{record['name']}" if record.get("namespace") else record["name"]
    metric, tags = section(record, kind), section(record, "tags")
    if kind in ("gauge", "counter"):
        values = {name: metric.get("value")}
    elif kind == "set":
        values = {name: len(members) if type(members := metric.get("values")) is list else None}
    else:
        totals = _totals(metric) if kind == "distribution" else metric
        values = {f"{name}_count": totals.get("count"), f"{name}_sum": totals.get("sum")}
    counters = ("*",) if record["kind"] == "absolute" and kind not in ("gauge", "set") else ()
    series = keys.series(name, tags)
    return [
        Reading(
            "Vector JSON",
            values,
            series,
            record.get("timestamp"),
            {"name": name, "tags": tags, **tags},
            counters,
        )
    ]


def _totals(distribution: Document) -> Document:
    try:
        samples = [(float(sample["value"]), float(sample["rate"])) for sample in distribution["samples"]]
    except (KeyError, TypeError, ValueError, OverflowError):
        return {}
    return {"count": sum(rate for _, rate in samples), "sum": sum(value * rate for value, rate in samples)}


SHAPES = [Shape(frozenset({"name", "kind"}), read)]
