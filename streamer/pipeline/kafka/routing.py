"""Sends each series to one partition, its home, wherever its producer put it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch, Reject
from streamer.pipeline.kafka.blocks import origins, pack
from streamer.rows import take
from streamer.transport.kafka.address import partition_of

MAX_BLOCK_POINTS = 20_000  # A block's results must fit in one transaction.


def strays(batch: Batch, homes: int) -> bool:
    """Whether any point is away from its home."""
    return bool((_homes(batch, homes) != batch.partition).any())


def route(
    batches: Sequence[Batch], homes: int, epochs: Mapping[int, int], room: int
) -> Iterator[tuple[int, bytes | Reject]]:
    """(home, block) for all the points, or (input partition, reject) for a message that fits in no block."""
    by_home: dict[int, list[Batch]] = {}
    for related in _related([batch for batch in batches if len(batch)]):
        batch = _concatenate(related)
        order = _series_order(batch)
        home = _homes(batch, homes)[order]
        for number in np.unique(home).tolist():
            by_home.setdefault(number, []).append(take(batch, order[home == number]))
    for number, some in by_home.items():
        yield from _blocks(number, some, epochs, room)


def _homes(batch: Batch, homes: int) -> NDArray[np.int32]:
    return np.array([partition_of(key, homes) for key in batch.keys], np.int32)[batch.key_index]


def _related(batches: list[Batch]) -> list[list[Batch]]:
    """Batches that share a key, in order. The others stay apart, since their columns may be unlike."""
    groups: list[tuple[set[str], list[int]]] = []
    for number, batch in enumerate(batches):
        keys, members, apart = set(batch.keys), [number], []
        for group in groups:
            if group[0].isdisjoint(batch.keys):
                apart.append(group)
            else:
                keys, members = keys | group[0], members + group[1]
        groups = [*apart, (keys, members)]
    return [[batches[number] for number in sorted(members)] for _, members in groups]


def _concatenate(batches: list[Batch]) -> Batch:
    keys: dict[str, int] = {}
    features = {
        name: column for column, name in enumerate(dict.fromkeys(n for b in batches for n in b.features))
    }
    values = np.full((sum(map(len, batches)), len(features)), np.nan)
    counters = (
        np.zeros(values.shape, np.bool_) if any(batch.counters is not None for batch in batches) else None
    )
    key_index, start = [], 0
    for batch in batches:
        cells = slice(start, start := start + len(batch)), [features[name] for name in batch.features]
        values[cells] = batch.values
        if counters is not None and batch.counters is not None:
            counters[cells] = batch.counters
        key_index.append(np.array([keys.setdefault(key, len(keys)) for key in batch.keys])[batch.key_index])
    kept = None
    if any(batch.kept is not None for batch in batches):
        frames = [pl.DataFrame(height=len(batch)) if batch.kept is None else batch.kept for batch in batches]
        kept = pl.concat(frames, how="diagonal")
    return Batch(
        offsets=np.concatenate([batch.offsets for batch in batches]),
        times=np.concatenate([batch.times for batch in batches]),
        keys=list(keys),
        key_index=np.concatenate(key_index).astype(np.int32),
        features=tuple(features),
        values=values,
        counters=counters,
        kept=kept,
        origins=np.concatenate([origins(batch) for batch in batches]),
    )


def _series_order(batch: Batch) -> NDArray[np.int64]:
    """A series from one partition keeps its order. One that is spread over several has only its times."""
    sources = origins(batch)
    some_source = np.zeros(len(batch.keys), np.int32)
    some_source[batch.key_index] = sources
    spread = np.zeros(len(batch.keys), np.bool_)
    spread[batch.key_index[sources != some_source[batch.key_index]]] = True
    return np.argsort(np.where(spread[batch.key_index], batch.times.astype(np.int64), 0), kind="stable")


def _blocks(
    home: int, batches: list[Batch], epochs: Mapping[int, int], room: int
) -> Iterator[tuple[int, bytes | Reject]]:
    """Each input partition's messages fill the blocks in order, which is what lets the home spot repeats."""
    few = sum(map(len, batches)) <= MAX_BLOCK_POINTS
    if few and len(block := pack(batches, epochs)) <= room:
        yield home, block
        return
    width = max(epochs) + 1
    places = [batch.offsets * width + origins(batch) for batch in batches]
    messages = np.unique(np.concatenate(places))
    if len(messages) > 1:
        early = [place < messages[len(messages) // 2] for place in places]
        for half in (early, [~mask for mask in early]):
            some = [take(batch, np.flatnonzero(mask)) for batch, mask in zip(batches, half, strict=True)]
            yield from _blocks(home, [batch for batch in some if len(batch)], epochs, room)
    elif len(block := pack(batches, epochs)) <= room:
        yield home, block
    else:
        offset, origin = divmod(int(messages[0]), width)
        detail = f"its points take {len(block)} bytes; raise the route topic's max.message.bytes"
        yield origin, Reject(offset, "too_large", detail, b"")
