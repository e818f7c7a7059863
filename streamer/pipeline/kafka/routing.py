"""Sends each series to one partition, its home, wherever its producer put it."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamer.batch import Batch, Messages, Reject
from streamer.pipeline.kafka.blocks import Block, pack
from streamer.pipeline.kafka.merge import MAX_RELEASED
from streamer.pipeline.kafka.sparse import SparsePoints
from streamer.transport.kafka.address import partition_of

BLOCK_BYTES = 512 << 10  # Only one message's points make a larger block. Some clusters take little more.


def strays(batch: Batch, messages: Messages, homes: int) -> bool:
    """Whether any point is away from its home, or there by chance: its message is not keyed by its series."""
    if any(partition_of(key, homes) != batch.partition for key in batch.keys):
        return True
    series: set[bytes | None] = {key.encode() for key in batch.keys}
    if homes == 1 or series.issuperset(messages.keys):
        return False
    places = messages.offsets.searchsorted(batch.offsets).tolist()
    return not series.issuperset(messages.keys[place] for place in places)


def route(
    parts: Sequence[SparsePoints], news: Block, homes: int, room: int
) -> Iterator[tuple[int, bytes | Reject]]:
    """(home, block) for all the points, or (input partition, reject) for a message that fits in no block.

    Every home gets `news`, with its last points or alone.
    """
    if not parts:
        yield from ((home, pack(news)) for home in range(homes))
        return
    points = SparsePoints.join(parts)
    home_of = np.array([partition_of(key, homes) for key in points.keys], np.int32)[points.rows["key"]]
    for home in range(homes):
        yield from _blocks(home, points.take(np.flatnonzero(home_of == home)), news, room)


def _blocks(home: int, points: SparsePoints, news: Block, room: int) -> Iterator[tuple[int, bytes | Reject]]:
    """Each input partition's messages fill the blocks in order, which is what lets the home spot repeats."""

    def packed() -> bytes:
        return pack(replace(news, points=points.pack()) if len(points) else news)

    if len(points) <= MAX_RELEASED and len(block := packed()) <= min(room, BLOCK_BYTES):
        yield home, block
        return
    width = max(news.epochs) + 1
    places: NDArray[np.int64] = points.rows["offset"] * width + points.rows["origin"]
    messages = np.unique(places)
    if len(messages) > 1:
        early = places < messages[len(messages) // 2]
        yield from _blocks(home, points.take(np.flatnonzero(early)), Block(epochs=news.epochs), room)
        yield from _blocks(home, points.take(np.flatnonzero(~early)), news, room)
    elif len(block := packed()) <= room or not len(points):
        yield home, block
    else:
        offset, origin = divmod(int(messages[0]), width)
        detail = f"its points take {len(block)} bytes; raise the route topic's max.message.bytes"
        yield origin, Reject(offset, "too_large", detail, b"")
        yield home, pack(news)
