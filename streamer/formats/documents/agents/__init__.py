"""What monitoring agents write. Each format brings its own key, time and counters."""

from collections.abc import Callable

from streamer.formats.documents.agents import (
    collectd,
    debezium,
    influx,
    metricbeat,
    otlp,
    prometheus,
    telegraf,
    vector,
)
from streamer.formats.documents.agents.shape import Shape
from streamer.settings.input import Input

SHAPES: dict[str, Callable[[Input], list[Shape]]] = {
    "telegraf": telegraf.shapes,
    "prometheus": prometheus.shapes,
    "vector": vector.shapes,
    "collectd": collectd.shapes,
    "metricbeat": metricbeat.shapes,
    "debezium": debezium.shapes,
    "otlp": otlp.shapes,
    "influx": influx.shapes,
}


def shapes(settings: Input) -> list[Shape]:
    """Those to look for, given `input.format`."""
    named = settings.format
    return [shape for name, its in SHAPES.items() if named in (None, "avro", name) for shape in its(settings)]
