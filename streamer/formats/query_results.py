"""The answers of Prometheus's query API, as columns."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.formats import keys

NAMELESS = "value"  # Functions and arithmetic drop a series' name.
TOTALS = ("*_total", "*_count", "*_sum", "*_bucket")  # How counters are named, by convention.

_NOTHING = msgspec.Raw(b"[]")
_PAIRS_TO_LINES = bytes.maketrans(b"]", b"\n"), b'[" \t\r\n'
_COLUMNS = pl.Schema({"comma": pl.String, "time": pl.Float64, "value": pl.Float64})


class _Result(msgspec.Struct, gc=False):
    metric: dict[str, str]
    values: msgspec.Raw = _NOTHING
    value: msgspec.Raw = _NOTHING
    histograms: msgspec.Raw = _NOTHING
    histogram: msgspec.Raw = _NOTHING


class _Data(msgspec.Struct, rename="camel"):
    result_type: Literal["matrix", "vector"]
    result: list[_Result] | None


class _Response(msgspec.Struct, rename="camel"):
    status: Literal["success"]
    data: _Data
    warnings: list[str] | None = None
    infos: list[str] | None = None
    is_partial: bool = False  # VictoriaMetrics'.


_decode = msgspec.json.Decoder(_Response).decode


class Answer(NamedTuple):
    """Samples run series by series."""

    metrics: list[dict[str, str]]  # Each series' labels.
    series: NDArray[np.int32]  # Each sample's place in `metrics`.
    seconds: NDArray[np.float64]
    values: NDArray[np.float64]
    histograms: list[int]  # The series that had native histograms, which are not among the samples.
    remarks: list[str]
    partial: bool


def decode(raw: bytes) -> Answer:
    """Raises ValueError if it is anything but a successful answer."""
    response = _decode(raw)
    results = response.data.result or []
    # Weeks of history are millions of [time,"value"] pairs, so they are read as CSV and never as objects.
    pairs = [each.value if each.values is _NOTHING else memoryview(each.values)[1:-1] for each in results]
    texts = [bytes(some).translate(*_PAIRS_TO_LINES).strip() for some in pairs]
    counts = [text.count(b"\n") + 1 if text else 0 for text in texts]
    lines = b"".join(b",%b\n" % text for text in texts if text)
    try:
        table = pl.read_csv(lines, has_header=False, schema=_COLUMNS) if lines else _COLUMNS.to_frame()
    except pl.exceptions.PolarsError:
        raise msgspec.ValidationError("a sample is not a time and a number") from None
    if table["time"].null_count() or len(table) != sum(counts):
        raise msgspec.ValidationError("a sample has no time")
    return Answer(
        metrics=[each.metric for each in results],
        series=np.repeat(np.arange(len(results), dtype=np.int32), counts),
        seconds=table["time"].to_numpy(),
        values=table["value"].to_numpy(),
        histograms=[n for n, each in enumerate(results) if len(each.histograms) + len(each.histogram) > 4],
        remarks=[*(response.warnings or ()), *(response.infos or ())],
        partial=response.is_partial,
    )


def identify(metric: Mapping[str, str], name: str = "") -> tuple[str, str]:
    """A series' feature and key. A `name` replaces its own, as that of a recording rule does."""
    labels = dict(metric)
    own = labels.pop("__name__", NAMELESS)
    return name or own, keys.series(name or own, labels)
