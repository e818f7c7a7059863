"""OTLP's JSON, in structs with the fields that its protobuf classes have."""

from typing import Any

import msgspec

from streamer.formats.documents.agents.otlp import metrics
from streamer.formats.documents.agents.shape import NO_TAGS, Document, Reading
from streamer.formats.points import Fault

_KINDS = ("gauge", "sum", "histogram", "exponential_histogram", "summary")


class _Message(msgspec.Struct, rename="camel", gc=False):
    pass


class _Buckets(_Message):
    offset: int = 0
    bucket_counts: tuple[int, ...] = ()


class _Quantile(_Message):
    quantile: float = 0.0
    value: float = 0.0


class _Number(_Message):
    attributes: msgspec.Raw = NO_TAGS
    start_time_unix_nano: int = 0
    time_unix_nano: int = 0
    flags: int = 0
    as_double: float = 0.0
    as_int: int = 0


class _Distribution(_Number):
    count: int = 0
    sum: float = 0.0
    bucket_counts: tuple[int, ...] = ()
    explicit_bounds: tuple[float, ...] = ()
    scale: int = 0
    zero_count: int = 0
    positive: _Buckets = msgspec.field(default_factory=_Buckets)
    negative: _Buckets = msgspec.field(default_factory=_Buckets)
    quantile_values: tuple[_Quantile, ...] = ()


class _Numbers(_Message):
    data_points: tuple[_Number, ...] = ()
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Distributions(_Message):
    data_points: tuple[_Distribution, ...] = ()
    aggregation_temporality: int | str = 0


class _Metric(_Message):
    name: str = ""
    gauge: _Numbers | None = None
    sum: _Numbers | None = None
    histogram: _Distributions | None = None
    exponential_histogram: _Distributions | None = None
    summary: _Distributions | None = None

    def WhichOneof(self, _: str) -> str | None:
        for kind in _KINDS:
            if getattr(self, kind):
                return kind
        return None


class _Owner(_Message):
    name: str = ""
    attributes: msgspec.Raw = NO_TAGS


class _ScopeMetrics(_Message):
    scope: _Owner = msgspec.field(default_factory=_Owner)
    metrics: tuple[_Metric, ...] = ()


class _ResourceMetrics(_Message):
    resource: _Owner = msgspec.field(default_factory=_Owner)
    scope_metrics: tuple[_ScopeMetrics, ...] = ()


class _Request(_Message):
    resource_metrics: list[_ResourceMetrics]


class _Attribute(_Message):
    key: str = ""
    value: Document = msgspec.field(default_factory=dict)


_decode = msgspec.json.Decoder(_Request, strict=False).decode  # Its 64-bit numbers are text.
_decode_attributes = msgspec.json.Decoder(list[_Attribute] | None).decode


def attributes(written: bytes) -> Document:
    return {each.key: _plain(each.value) for each in _decode_attributes(written) or ()}


def _plain(value: Document) -> Any:
    return next(iter(value.values()), None)


_DIALECT = metrics.Dialect("OTLP JSON", bytes, attributes)


def read(raw: bytes) -> list[Reading]:
    try:
        return metrics.read(_decode(raw), _DIALECT)
    except msgspec.ValidationError as error:
        raise Fault("malformed", f"the record is not OTLP metrics: {error}") from None
