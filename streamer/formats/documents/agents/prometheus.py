"""prometheus-kafka-adapter: `{"timestamp", "value": "0.73", "name", "labels": {}}`."""

from streamer.formats import keys
from streamer.formats.documents.agents.reading import Document, Reading, Shape

COUNTERS = ("*_total", "*_count", "*_sum", "*_bucket")


def read(record: Document) -> list[Reading] | None:
    name, labels = record["name"], record["labels"]
    if type(name) is not str or type(labels) is not dict or len(record) > 4:
        return None
    labels = {label: value for label, value in labels.items() if label != "__name__"}
    values, tags = {name: record["value"]}, {"name": name, "labels": labels, **labels}
    return [
        Reading("Prometheus JSON", values, keys.series(name, labels), record["timestamp"], tags, COUNTERS)
    ]


SHAPES = [Shape(frozenset({"name", "labels", "value", "timestamp"}), read)]
