"""Prometheus: prometheus-kafka-adapter's JSON, the results of queries, and the text that exporters serve."""

import re
from functools import partial
from typing import Any

import msgspec

from streamer.formats import keys, query_results
from streamer.formats.documents.agents.shape import Document, Reading, Shape, having, remembered, tags_in
from streamer.formats.points import ALL_COUNTERS, NO_COUNTERS, Counters, Fault, Series, as_text
from streamer.formats.query_results import TOTALS
from streamer.settings.input import Input

TEXT_START = re.compile(rb'\s*+(?:# (?:HELP|TYPE) [\w:"]|[A-Za-z_:][\w:]*+\{(?:\w+="|\}))')
MAX_TYPES = 2**17

_COUNTERS = {b"counter": ALL_COUNTERS, b"gauge": NO_COUNTERS, None: Counters((), TOTALS)}
_COUNTERS |= dict.fromkeys([b"histogram", b"summary"], Counters(TOTALS))
_LINE = re.compile(rb'\s*+([\w:]*+\s*+\{(?:[^"}]++|"(?:[^"\\]++|\\.)*+")*+\}|[\w:]++\b)([^#]*+)')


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
    name, series = _sample_series(sample.name, bytes(sample.labels))
    try:
        return [(series, sample.timestamp, {name: float(sample.value)})]  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return [(series, sample.timestamp, {name: sample.value})]


def read_response(raw: bytes) -> list[Reading]:
    answer = query_results.decode(raw)
    named = [_sample_series("", msgspec.json.encode(metric)) for metric in answer.metrics]
    samples = zip(answer.series.tolist(), answer.seconds.tolist(), answer.values.tolist(), strict=True)
    return [(named[series][1], time, {named[series][0]: value}) for series, time, value in samples]


def read_text(types: dict[bytes, bytes], raw: bytes) -> list[Reading]:
    """`types` has those that were declared so far, by metric."""
    readings: list[Reading] = []
    for line in raw.split(b"\n"):
        if found := _LINE.match(line):
            head, rest = found.groups()
            try:
                value, time = figures if len(figures := rest.split()) == 2 else (*figures, None)
                metric, family = _metric(head)
                name, series = _text_series(head, types.get(metric) or types.get(family))
                readings.append((series, time and float(time), {name: float(value)}))  # type: ignore[arg-type]
                continue
            except ValueError:
                pass
        words = line.split()
        if words and not words[0].startswith(b"#"):
            raise Fault("malformed", "the record is not in Prometheus's text format")
        if len(words) == 4 and words[1] == b"TYPE" and len(types) < MAX_TYPES:
            types[words[2]] = words[3]
    return readings


@remembered
def _sample_series(name: str, written_labels: bytes) -> tuple[str, Series]:
    labels = tags_in(written_labels)
    own_name = keys.text(labels.pop("__name__", query_results.NAMELESS))
    return _series("Prometheus JSON", name or own_name, labels, _COUNTERS[None])


@remembered
def _metric(head: bytes) -> tuple[bytes, bytes]:
    """A line's metric, and the family whose type it may have."""
    name = head.partition(b"{")[0].strip()
    return name, re.sub(rb"_(total|count|sum|bucket)$", b"", name)


@remembered
def _text_series(head: bytes, kind: bytes | None) -> tuple[str, Series]:
    from prometheus_client.parser import text_string_to_metric_families

    try:
        (family,) = text_string_to_metric_families(f"{as_text(head)} 0\n")
        name, labels, *_ = family.samples[0]
    except IndexError:
        raise ValueError from None
    return _series("Prometheus text", name, labels, _COUNTERS.get(kind, _COUNTERS[None]))


def _series(format: str, name: str, labels: Document, counters: Counters) -> tuple[str, Series]:
    described = {"name": name, "labels": labels, **labels}
    return name, Series(format, keys.series(name, labels), described, counters)
