"""OTLP's protobuf, by OpenTelemetry's own definitions."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2

from streamer.formats.documents.agents.otlp import metrics
from streamer.formats.documents.agents.shape import Document, Reading
from streamer.formats.points import Fault


def _request_type() -> Any:
    """`MetricsData`, but with attributes left as bytes: they are parsed once for a series."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, metrics_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for field in (field for message in file.message_type for field in message.field):
            if field.name == "attributes":
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        pool.Add(file)
    return message_factory.GetMessageClass(
        pool.FindMessageTypeByName(metrics_pb2.MetricsData.DESCRIPTOR.full_name)
    )


def _attributes(written: tuple[bytes, ...]) -> Document:
    pairs = map(common_pb2.KeyValue.FromString, written)
    return {pair.key: next(iter(json_format.MessageToDict(pair.value).values()), None) for pair in pairs}


_REQUEST = _request_type()
_DIALECT = metrics.Dialect("OTLP protobuf", lambda attributes: tuple(attributes[:]), _attributes)


def read(raw: bytes) -> list[Reading]:
    try:
        return metrics.read(_REQUEST.FromString(raw), _DIALECT)
    except DecodeError:
        raise Fault("malformed", "the record is not OTLP metrics in protobuf") from None
