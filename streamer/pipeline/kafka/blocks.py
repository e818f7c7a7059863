"""The messages of the route topic: decoded points for one home partition, and their sender's watermarks."""

import io

import msgspec
import numpy as np
import polars as pl

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.pipeline.kafka.checkpoint import Seen
from streamer.pipeline.kafka.sparse import SparsePoints

VERSION = 2
EARLIEST = -(1 << 62)  # Before any stamp, with room for subtraction.


class _Dense(msgspec.Struct):
    """Points as version 1 wrote them."""

    keys: list[str]
    features: tuple[str, ...]
    origins: bytes
    offsets: bytes
    times: bytes
    key_index: bytes
    values: bytes
    counters: bytes | None
    kept: bytes | None  # Arrow IPC.


class Block(msgspec.Struct):
    """Times are in microseconds. The lateness travels with the points, so that a replay has the same."""

    version: int = VERSION
    epochs: dict[int, int] = {}  # Of each input partition.
    batches: list[_Dense] = []  # Empty since version 2. Without it, 0.1.0 would skip the block as foreign.
    points: bytes = b""  # `SparsePoints`, packed.
    watermarks: dict[int, int] = {}  # By input partition: no earlier stamp is still to come.
    behind: list[int] = []  # Those of them that are working through a backlog.
    newest: int = EARLIEST  # The latest stamp just forwarded, to any home.
    partitions: int = 0  # Of the input.
    lateness: int = 0


class _Head(msgspec.Struct):
    version: int


def pack(block: Block) -> bytes:
    return msgspec.msgpack.encode(block)


def unpack(message: bytes, seen: Seen) -> tuple[Block, list[SparsePoints]]:
    """The block, and those of its points that `seen` does not cover; it then covers them.

    Without transactions, a process that crashes forwards some points twice.
    Raises ValueError if the message is no block.
    """
    if msgspec.msgpack.decode(message, type=_Head).version > VERSION:
        raise StreamerError("points were routed here by a newer streamer; upgrade this one")
    block = msgspec.msgpack.decode(message, type=Block)
    parts = [SparsePoints.unpack(block.points)] if block.points else list(map(_from_dense, block.batches))
    unseen, reached = [], dict(seen)
    for part in parts:
        fresh, origins, offsets = np.ones(len(part), np.bool_), part.rows["origin"], part.rows["offset"]
        for origin in np.unique(origins).tolist():
            epoch, rows = block.epochs[origin], origins == origin
            if origin in seen and epoch == seen[origin][0]:
                fresh[rows] = offsets[rows] >= seen[origin][1]
            reached[origin] = max(reached.get(origin, (0, 0)), (epoch, int(offsets[rows].max()) + 1))
        if fresh.any():
            unseen.append(part if fresh.all() else part.take(np.flatnonzero(fresh)))
    seen.update(reached)
    return block, unseen


def _from_dense(dense: _Dense) -> SparsePoints:
    offsets = np.frombuffer(dense.offsets, "<i8").copy()
    shape = len(offsets), len(dense.features)
    batch = Batch(
        offsets=offsets,
        times=np.frombuffer(dense.times, "<M8[us]"),
        keys=dense.keys,
        key_index=np.frombuffer(dense.key_index, "<i4"),
        features=dense.features,
        values=np.frombuffer(dense.values, "<f8").reshape(shape),
        counters=None if dense.counters is None else np.frombuffer(dense.counters, "i1").reshape(shape),
        kept=None if dense.kept is None else pl.read_ipc(io.BytesIO(dense.kept)),
        origins=np.frombuffer(dense.origins, "<i4").copy(),
    )
    return SparsePoints.of(batch, np.full(len(batch), EARLIEST))
