"""Reads and decodes the next batch while this one is scored."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from streamer.batch import Batch
from streamer.formats import read
from streamer.settings.input import Input

DEPTH = 2  # Batches that may wait. Past it, a slow sink slows the reading.
IDLE_SECONDS = 0.2


class Arrival(NamedTuple):
    batch: Batch
    time: float  # Monotonic.
    progress: float | None


class Prefetch:
    """The source's batches, read by a thread of their own, with None for each short silence.

    It ends with the source, or once `stop` is set and all that was read has been yielded.
    If the source failed, `error` says why.
    """

    def __init__(self, settings: Input, stop: threading.Event) -> None:
        self.error: BaseException | None = None
        self._queue: queue.Queue[Arrival | None] = queue.Queue(DEPTH)
        self._stop = stop
        self._thread = threading.Thread(target=self._read, args=(settings,), name="reader", daemon=True)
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

    def close(self) -> None:
        """End the thread, which must not be inside a decoder when the interpreter exits."""
        self._stop.set()
        while self._thread.is_alive():
            while not self._queue.empty():
                self._queue.get()
            self._thread.join(0.01)

    def _read(self, settings: Input) -> None:
        try:
            batches = read(settings, self._stop)
            for batch in batches:
                self._queue.put(Arrival(batch, time.monotonic(), batches.progress))
        except BaseException as error:
            self.error = error
        self._queue.put(None)
