"""Puts a home's points in order of time, whichever partitions and processes they came through.

A point waits until every input partition's watermark has passed its stamp by the lateness. What is
released depends on the blocks alone, never on a clock, so a replay releases the same.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamer.pipeline.kafka.blocks import EARLIEST, Block
from streamer.pipeline.kafka.sparse import SparsePoints

BACKLOG_LATENESS = 60_000_000  # Waiting costs nothing in a backlog, whose stamps are producers' own.
RESERVE = 25_000  # The most points that wait for the lateness alone.
MAX_HELD = 500_000  # Past this, the oldest wait for nothing.
MAX_RELEASED = 20_000  # By one block, whose results must fit in one transaction.
OVERSHOOT = 1.25  # A release waits for this much more, so that it is not made for each block.


class _Progress(msgspec.Struct):
    watermarks: dict[int, int] = {}
    behind: set[int] = set()
    newest: int = EARLIEST
    partitions: int = 1
    lateness: int = 0


class Merge:
    def __init__(self, stored: bytes | None = None) -> None:
        self._progress, points = _Progress(), b""
        if stored:
            self._progress, points = msgspec.msgpack.decode(stored, type=tuple[_Progress, bytes])
        self._hold([SparsePoints.unpack(points)] if points else [])

    @property
    def held(self) -> int:
        return len(self._stamps)

    @property
    def behind(self) -> bool:
        """Whether any input partition is working through a backlog."""
        return bool(self._progress.behind)

    @property
    def slowest(self) -> int:
        """The input partition that the others wait for."""
        return min(range(self._progress.partitions), key=self.watermark)

    def watermark(self, origin: int) -> int:
        return self._progress.watermarks.get(origin, EARLIEST)

    def awaits(self, origin: int) -> bool:
        """Whether this home, or any other, needs another block from that input partition."""
        progress = self._progress
        passed = self.watermark(origin) > progress.newest + OVERSHOOT * progress.lateness
        return not passed or origin in progress.behind or self._due() > 0

    def add(self, block: Block, parts: list[SparsePoints]) -> list[SparsePoints]:
        """Take in a block, and return the points to score now."""
        if block.version == 1:  # Its sender did all the ordering there was.
            return parts
        if block.watermarks:
            progress = self._progress
            progress.watermarks |= block.watermarks
            progress.behind = (progress.behind - block.watermarks.keys()) | set(block.behind)
            progress.newest = max(progress.newest, block.newest)
            progress.partitions, progress.lateness = block.partitions, block.lateness
        if parts:
            self._hold(self._parts + parts)
        return [self._release(due)] if (due := self._due()) > 0 else []

    def dump(self) -> bytes:
        if not (self._parts or self._progress.watermarks):
            return b""
        points = SparsePoints.join(self._parts).pack() if self._parts else b""
        return msgspec.msgpack.encode((self._progress, points))

    def _hold(self, parts: list[SparsePoints]) -> None:
        self._parts = parts
        self._stamps = np.concatenate([np.zeros(0, np.int64), *(part.rows["stamp"] for part in parts)])

    def _due(self) -> int:
        """How many of the oldest points have waited long enough."""
        if not self.held:
            return 0
        stamps, watermark = self._stamps, self.watermark(self.slowest)
        lateness = max(self._progress.lateness, BACKLOG_LATENESS * self.behind)
        passed, due = int((stamps < watermark).sum()), 0
        if stamps.min() < watermark - int(OVERSHOOT * lateness):
            due = int((stamps < watermark - lateness).sum())
        if passed > OVERSHOOT * RESERVE:
            due = max(due, passed - RESERVE)
        return max(due, MAX_RELEASED * (self.held > MAX_HELD))

    def _release(self, due: int) -> SparsePoints:
        """The oldest points, with all that precede them in their series and that the watermark has passed."""
        points = SparsePoints.join(self._parts)
        rows, order = points.rows, time_order(points)
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        oldest = np.lexsort((rows["time"], rows["stamp"]))[:due]
        last = np.full(len(points.keys), -1)
        np.maximum.at(last, rows["key"][oldest], rank[oldest])
        chosen = (rank <= last[rows["key"]]) & (rows["stamp"] < self.watermark(self.slowest))
        chosen[oldest] = True
        leaving = order[chosen[order]][:MAX_RELEASED]
        staying = np.delete(np.arange(len(points)), leaving)
        self._hold([points.take(staying)] if len(staying) else [])
        return points.take(leaving)


def time_order(points: SparsePoints) -> NDArray[np.int64]:
    """But a series from one partition keeps its own order, as it would if it were not routed."""
    keys, origins, stamps, times = (points.rows[field] for field in ("key", "origin", "stamp", "time"))
    some_origin = np.zeros(len(points.keys), np.int32)
    some_origin[keys] = origins
    spread = np.zeros(len(points.keys), np.bool_)
    spread[keys[origins != some_origin[keys]]] = True
    order = np.lexsort((stamps, times))
    # Each such series fills the places that its times earned it with its points as they arrived.
    places = np.flatnonzero(~spread[keys[order]])
    rows = np.flatnonzero(~spread[keys])
    order[places[keys[order[places]].argsort(kind="stable")]] = rows[keys[rows].argsort(kind="stable")]
    return order
