"""How far each file has been scored. A file is known by its bytes, so it may be renamed, and may grow."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch
from streamer.rows import only

MAX_FILES = 1000  # The bookmarks of older ones are dropped.
READ_BYTES = 1 << 20


class Reach(msgspec.Struct):
    """What is done: the first `count` to be read among those whose offsets are below `end`.

    Neither number would do alone. A sorted file's offsets do not rise, and new rows may sort among the old.
    """

    count: int = 0
    end: int = 0

    def add(self, offsets: NDArray[np.int64]) -> None:
        self.count += len(offsets)
        self.end = max(self.end, int(offsets.max(initial=-1)) + 1)

    def spend(self, offsets: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of the next offsets are new. The others are taken off the count."""
        done = offsets < self.end
        done &= done.cumsum() <= self.count
        self.count -= int(done.sum())
        return ~done


class Bookmark(msgspec.Struct):
    size: int = 0  # Of the file when it was last opened.
    digest: bytes = b""  # Of those bytes.
    points: Reach = msgspec.field(default_factory=Reach)
    rejects: Reach = msgspec.field(default_factory=Reach)

    def unread(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Each batch without what is done. The bookmark moves past a batch before it is yielded."""
        points, rejects = (Reach(each.count, each.end) for each in (self.points, self.rejects))
        for batch in batches:
            if points.count:
                batch = only(batch, points.spend(batch.offsets))
            bad = np.array([reject.offset for reject in batch.rejects], np.int64)
            new = rejects.spend(bad)
            self.points.add(batch.offsets)
            self.rejects.add(bad[new])
            yield replace(batch, rejects=[batch.rejects[place] for place in np.flatnonzero(new).tolist()])


class Bookmarks:
    """Those of an earlier `dump`, with the `current` one for the open file `handle`."""

    def __init__(self, stored: bytes, handle: int) -> None:
        known = msgspec.msgpack.decode(stored, type=list[Bookmark]) if stored else []
        size = os.fstat(handle).st_size
        digests = dict(_digests(handle, {size, *(each.size for each in known if each.size < size)}))
        starts = [each for each in known if digests.get(each.size) == each.digest]
        self.current = max(starts, key=lambda each: each.size, default=Bookmark())
        self.is_last = bool(known) and self.current is known[-1]  # Whether the last run read this file.
        others = [each for each in known if each is not self.current][-MAX_FILES:]
        self._others = [msgspec.Raw(msgspec.msgpack.encode(each)) for each in others]
        self.current.size, self.current.digest = size, digests[size]

    def dump(self) -> bytes:
        return msgspec.msgpack.encode([*self._others, self.current])


def _digests(handle: int, sizes: set[int]) -> Iterator[tuple[int, bytes]]:
    """The digest of the file's start, at each of these sizes."""
    digest, done = hashlib.sha256(), 0
    for size in sorted(sizes):
        while data := os.pread(handle, min(READ_BYTES, size - done), done):
            digest.update(data)
            done += len(data)
        yield size, digest.digest()
