"""Prometheus: prometheus-kafka-adapter's JSON, the results of queries, and the text that exporters serve."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from streamer.formats import keys, query_results
from streamer.formats.documents.agents.shape import Document, Reading, Shape, having, remembered, tags_in
from streamer.formats.points import ALL_COUNTERS, NO_COUNTERS, AgentSeries, Counters, Fault, as_text
from streamer.formats.query_results import TOTALS
from streamer.settings.input import Input

TEXT_START = re.compile(rb'\s*+(?:# (?:HELP|TYPE) [\w:"]|[A-Za-z_:][\w:]*+\{(?:\w+="|\}))')
MAX_TYPES = 2**17

_COUNTERS = {b"counter": ALL_COUNTERS, b"gauge": NO_COUNTERS, None: Counters((), TOTALS)}
_COUNTERS |= dict.fromkeys([b"histogram", b"summary"], Counters(TOTALS))
_EXEMPLAR = re.compile(rb' # \{(?:[^"}]++|"(?:[^"\\]++|\\.)*+")*+\} [^"}]*+$')


class _Sample(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    name: str
    labels: msgspec.Raw
    value: str | float | None
    timestamp: Any


_decode_sample = msgspec.json.Decoder(_Sample).decode


def shapes(_: Input) -> list[Shape]:
    return [
        Shape(having(name=str, labels=dict), read_sample),
        Shape(having(status=str, data=dict), read_response),
        Shape(TEXT_START, lambda raw: read_text({}, raw)),
    ]


def file_shape() -> Shape:
    """For text that comes a line at a time, so that each `# TYPE` holds for the lines after it."""
    return Shape(re.compile(b""), partial(read_text, {}))


def read_sample(raw: bytes) -> list[Reading]:
    sample = _decode_sample(raw)
    names, series = _sample_series(sample.name, bytes(sample.labels))
    try:
        return [(series, sample.timestamp, names, (float(sample.value),))]  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return [(series, sample.timestamp, names, (sample.value,))]


def read_response(raw: bytes) -> list[Reading]:
    answer = query_results.decode(raw)
    named = [_sample_series("", msgspec.json.encode(metric)) for metric in answer.metrics]
    samples = zip(answer.series.tolist(), answer.seconds.tolist(), answer.values.tolist(), strict=True)
    return [(named[series][1], time, named[series][0], (value,)) for series, time, value in samples]


def read_text(types: dict[bytes, bytes], raw: bytes) -> list[Reading]:
    """`types` has those that were declared so far, by metric."""
    readings: list[Reading] = []
    for line in raw.split(b"\n"):
        if not (line := line.strip()) or line[0] == 35:  # A comment.
            if len(words := line.split()) == 4 and words[1] == b"TYPE" and len(types) < MAX_TYPES:
                types[words[2]] = words[3]
            continue
        if 35 in line:
            line = _EXEMPLAR.sub(b"", line)
        try:
            end = line.rfind(b"}") + 1 or len(line.split()[0])
            names, metric, family, by_type = _text_series(line[:end])
            value, time = figures if len(figures := line[end:].split()) == 2 else (*figures, None)
            series = (types and by_type.get(types.get(metric) or types.get(family))) or by_type[None]
            readings.append((series, time and float(time), names, (float(value),)))  # type: ignore[arg-type]
        except (ValueError, IndexError):
            raise Fault("malformed", "the record is not in Prometheus's text format") from None
    return readings


@remembered
def _sample_series(name: str, written_labels: bytes) -> tuple[tuple[str], AgentSeries]:
    labels = tags_in(written_labels)
    own_name = keys.text(labels.pop("__name__", query_results.NAMELESS))
    return _series("Prometheus JSON", name or own_name, labels)


@remembered
def _text_series(head: bytes) -> tuple[tuple[str], bytes, bytes, dict[bytes | None, AgentSeries]]:
    """The metric's name, those that its type may be declared under, and the series as each type."""
    from prometheus_client.parser import text_string_to_metric_families

    (parsed,) = text_string_to_metric_families(f"{as_text(head)} 0\n")
    names, series = _series("Prometheus text", *parsed.samples[0][:2])
    metric = head.partition(b"{")[0].strip()
    by_type = {kind: replace(series, counters=counters) for kind, counters in _COUNTERS.items()}
    return names, metric, re.sub(rb"_(total|count|sum|bucket)$", b"", metric), by_type


def _series(format: str, name: str, labels: Document) -> tuple[tuple[str], AgentSeries]:
    described = {"name": name, "labels": labels, **labels}
    return (name,), AgentSeries(format, keys.series(name, labels), described, _COUNTERS[None])
