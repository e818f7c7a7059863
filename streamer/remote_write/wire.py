"""The body of a request: four small protobuf messages, compressed."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import snappy
from numpy.typing import NDArray

HEADERS = {
    "Content-Encoding": "snappy",
    "Content-Type": "application/x-protobuf",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}
# A time is always a varint of six bytes, as it is from 1971 to 2109. So samples have one size.
_SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("tag", "S1"), ("time", "u1", 6)])
_SHIFTS, _MORE = np.arange(0, 42, 7), np.array([128] * 5 + [0])


def label_fields(labels: Mapping[str, str]) -> bytes:
    """The start of a TimeSeries. Labels are sorted, and empty ones left out, as receivers demand."""
    pairs = ((name.encode(), value.encode(errors="replace")) for name, value in sorted(labels.items()))
    return b"".join(_field(1, _field(1, name) + _field(2, value)) for name, value in pairs if value)


def request(series: NDArray[np.object_], times_ms: NDArray[np.int64], values: NDArray[np.float64]) -> bytes:
    """`series` holds each sample's `label_fields`. A series' samples are together, and in order."""
    samples = np.empty(len(values), _SAMPLE)
    samples["head"], samples["value"], samples["tag"] = b"\x12\x10\x09", values, b"\x10"
    samples["time"] = (times_ms[:, None] >> _SHIFTS) & 127 | _MORE
    packed, size = samples.tobytes(), _SAMPLE.itemsize
    edges = [0, *(np.flatnonzero(series[1:] != series[:-1]) + 1).tolist(), len(values)]
    return snappy.compress(
        b"".join(_field(1, series[a] + packed[a * size : b * size]) for a, b in pairwise(edges))
    )


def _field(number: int, content: bytes) -> bytes:
    head, length = [number << 3 | 2], len(content)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + content
