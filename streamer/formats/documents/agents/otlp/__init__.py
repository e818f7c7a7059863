"""OpenTelemetry metrics, as protobuf and as JSON."""

import re

from streamer.formats.documents.agents.otlp import json
from streamer.formats.documents.agents.shape import Reading, Shape, having
from streamer.settings.input import Input

# A resource's metrics (field 1) and their length, then the resource (1) or its scopes (2).
PROTOBUF_START = re.compile(rb"\n[\x80-\xff]{0,4}[\0-\x7f][\n\x12](?=[\s\S]{0,300}?[\x11\x12\x19\x1a])")


def shapes(_: Input) -> list[Shape]:
    return [Shape(having(resourceMetrics=list), json.read), Shape(PROTOBUF_START, _read_protobuf)]


def _read_protobuf(raw: bytes) -> list[Reading]:
    from streamer.formats.documents.agents.otlp import protobuf  # Its library is slow to load.

    return protobuf.read(raw)
