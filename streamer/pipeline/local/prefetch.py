"""Reads and decodes the next batch while this one is scored."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from streamer.batch import Batch
from streamer.sources import Source

DEPTH = 2  # Batches that may wait. Past it, a slow sink slows the reading.
IDLE_SECONDS = 0.2


class Arrival(NamedTuple):
    batch: Batch
    time: float  # Monotonic.
    position: bytes
    progress: float | None


class Prefetch:
    """The source's batches, read by a thread of their own, with None for each short silence.

    It ends with the source, or once `stop` is set and all that was read has been yielded.
    If the source failed, `error` says why.
    """

    def __init__(self, source: Source, stop: threading.Event) -> None:
        self.error: BaseException | None = None
        self._queue: queue.Queue[Arrival | None] = queue.Queue(DEPTH)
        self._stop = stop
        self._thread = threading.Thread(target=self._read, args=(source,), name="reader", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Arrival | None]:
        while True:
            try:
                arrival = self._queue.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                yield None
            else:
                if arrival is None:
                    return
                yield arrival

    @property
    def waiting(self) -> bool:
        return not self._queue.empty()

    def close(self) -> None:
        """End the thread, which must not be inside a decoder when the interpreter exits."""
        self._stop.set()
        while self._thread.is_alive():
            while not self._queue.empty():
                self._queue.get()
            self._thread.join(0.01)

    def _read(self, source: Source) -> None:
        try:
            for batch in source.read(self._stop, follow=True):
                self._queue.put(Arrival(batch, time.monotonic(), source.position, source.progress))
        except BaseException as error:
            self.error = error
        self._queue.put(None)
