"""Points on their way to their keys' home partition: columns, already decoded, many to a message."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.pipeline.kafka.checkpoint import Seen
from streamer.rows import take

VERSION = 1


class _Columns(msgspec.Struct):
    keys: list[str]
    features: tuple[str, ...]
    origins: bytes
    offsets: bytes
    times: bytes
    key_index: bytes
    values: bytes
    counters: bytes | None
    kept: bytes | None  # Arrow IPC.


class _Block(msgspec.Struct):
    version: int
    epochs: dict[int, int]  # Of each input partition.
    batches: list[_Columns]


def origins(batch: Batch) -> NDArray[np.int32]:
    return np.full(len(batch), batch.partition, np.int32) if batch.origins is None else batch.origins


def pack(batches: Sequence[Batch], epochs: Mapping[int, int]) -> bytes:
    columns = [
        _Columns(
            list(batch.keys),
            batch.features,
            origins(batch).astype("<i4").tobytes(),
            batch.offsets.astype("<i8").tobytes(),
            batch.times.astype("<M8[us]").tobytes(),
            batch.key_index.astype("<i4").tobytes(),
            batch.values.astype("<f8", copy=False).tobytes(),
            None if batch.counters is None else batch.counters.tobytes(),
            None if batch.kept is None else batch.kept.write_ipc(None, compression="lz4").getvalue(),
        )
        for batch in batches
    ]
    return msgspec.msgpack.encode(_Block(VERSION, dict(epochs), columns))


def unpack(message: bytes, home: int, seen: Seen) -> list[Batch]:
    """The block's points that `seen` does not cover; it then covers them.

    Without transactions, a process that crashes forwards some points twice.
    Raises ValueError if the message is no block.
    """
    block = msgspec.msgpack.decode(message, type=_Block)
    if block.version > VERSION:
        raise StreamerError("points were routed here by a newer streamer; upgrade this one")
    batches, reached = [], dict(seen)
    for batch in (_batch(columns, home) for columns in block.batches):
        fresh, sources = np.ones(len(batch), np.bool_), origins(batch)
        for origin in np.unique(sources).tolist():
            epoch, rows = block.epochs[origin], sources == origin
            if origin in seen and epoch == seen[origin][0]:
                fresh[rows] = batch.offsets[rows] >= seen[origin][1]
            reached[origin] = max(reached.get(origin, (0, 0)), (epoch, int(batch.offsets[rows].max()) + 1))
        batches.append(batch if fresh.all() else take(batch, np.flatnonzero(fresh)))
    seen.update(reached)
    return batches


def _batch(columns: _Columns, home: int) -> Batch:
    def array(data: bytes, kind: str) -> NDArray:
        return np.frombuffer(data, kind).copy()  # The kernels are compiled for writable arrays.

    offsets = array(columns.offsets, "<i8")
    shape = len(offsets), len(columns.features)
    return Batch(
        offsets=offsets,
        times=array(columns.times, "<M8[us]"),
        keys=columns.keys,
        key_index=array(columns.key_index, "<i4"),
        features=columns.features,
        values=array(columns.values, "<f8").reshape(shape),
        counters=None if columns.counters is None else array(columns.counters, "?").reshape(shape),
        kept=None if columns.kept is None else pl.read_ipc(io.BytesIO(columns.kept)),
        partition=home,
        origins=array(columns.origins, "<i4"),
    )
