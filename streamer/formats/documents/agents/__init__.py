"""The JSON that monitoring agents write. Each format brings its own key, time and counters."""

from streamer.formats.documents.agents import collectd, debezium, metricbeat, prometheus, telegraf, vector
from streamer.formats.documents.agents.reading import Shape

SHAPES = {
    "telegraf": telegraf.SHAPES,
    "prometheus": prometheus.SHAPES,
    "vector": vector.SHAPES,
    "collectd": collectd.SHAPES,
    "metricbeat": metricbeat.SHAPES,
    "debezium": debezium.SHAPES,
}


def shapes(format: str | None) -> list[Shape]:
    """Those to look for, given the `input.format` setting."""
    return [shape for name, its in SHAPES.items() for shape in its if format in (None, "avro", name)]
