"""Decodes test inputs into plain values."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from streamer.batch import Messages
from streamer.formats import MessageDecoder, read
from streamer.settings.input import Input
from streamer.transport.reader import FileReader

BROKER_TIME = "2030-01-01T00:00:00"


class Point(NamedTuple):
    offset: int
    time: str | None
    key: str
    values: dict
    counters: set
    kept: dict


class Decoded(NamedTuple):
    points: list
    rejects: list

    @classmethod
    def of(cls, batches):
        points = [_point(batch, row) for batch in batches for row in range(len(batch))]
        return cls(points, [reject for batch in batches for reject in batch.rejects])

    def each(self, field):
        return [getattr(point, field) for point in self.points]

    @property
    def values(self):
        return self.each("values")

    @property
    def reasons(self):
        return [(reject.offset, reject.reason) for reject in self.rejects]


def _point(batch, row):
    present = [
        (place, name) for place, name in enumerate(batch.names(row)) if not np.isnan(batch.values[row, place])
    ]
    time = batch.times[row].item()
    kept = {} if batch.kept is None else batch.kept.row(row, named=True)
    return Point(
        int(batch.offsets[row]),
        time and time.isoformat(),
        batch.key(row),
        {name: float(batch.values[row, place]) for place, name in present},
        {name for place, name in present if batch.counters is not None and batch.counters[row, place]},
        {name: json.loads(cell) for name, cell in kept.items() if cell is not None},
    )


def as_bytes(record):
    if isinstance(record, bytes) or record is None:
        return record
    return (record if isinstance(record, str) else json.dumps(record)).encode()


def jsonl(*records):
    return b"".join(as_bytes(record) + b"\n" for record in records)


def file_batches(data, read_bytes=None, **settings):
    """With `read_bytes`, the file arrives in pieces of that size, as through a slow pipe."""
    real_read = FileReader.read
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(FileReader, "read", lambda reader, size: real_read(reader, read_bytes or size)),
    ):
        (path := Path(folder, "input")).write_bytes(as_bytes(data))
        return list(read(Input(source=str(path), **settings)))


def from_file(data, read_bytes=None, **settings):
    return Decoded.of(file_batches(data, read_bytes, **settings))


def from_pipe(data, read_bytes=None, **settings):
    def as_pipe(reader, *arguments):
        real_start(reader, *arguments)
        reader.regular = False

    real_start = FileReader.__init__
    with mock.patch.object(FileReader, "__init__", as_pipe):
        return from_file(data, read_bytes, **settings)


def marks(record):
    """Each feature's entry in `Batch.counters`."""
    (batch,) = MessageDecoder(Input()).decode(messages([record]))
    found = np.zeros(batch.values.shape) if batch.counters is None else batch.counters
    return dict(zip(batch.features, found.max(axis=0).tolist(), strict=True))


def messages(records, keys=None, first=0):
    count = len(records)
    times = np.full(count, np.datetime64(BROKER_TIME, "us"))
    return Messages(
        3, np.arange(first, first + count), list(map(as_bytes, records)), keys or [None] * count, times
    )


def from_topic(*records, keys=None, **settings):
    return Decoded.of(MessageDecoder(Input(**settings)).decode(messages(records, keys)))
