"""Encodes and writes one batch while the next is scored."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from streamer.batch import Results
from streamer.pipeline.dispatch import Dispatcher
from streamer.status import Status


class Delivery:
    """Feeds the sinks from a thread of their own, one batch at a time. Its errors surface in the caller."""

    def __init__(self, dispatcher: Dispatcher, status: Status) -> None:
        self._dispatcher, self._status = dispatcher, status
        self._thread = ThreadPoolExecutor(1, "writer")
        self._pending = self._thread.submit(lambda: None)

    def send(self, results: Results, read_time: float) -> None:
        self.wait()
        self._status.read_time = read_time
        self._pending = self._thread.submit(self._dispatcher.deliver, results)

    def wait(self) -> None:
        self._pending.result()

    def flush(self) -> None:
        self.wait()
        with suppress(BrokenPipeError):  # A reader such as `head` has had all that it wants.
            self._dispatcher.flush()

    def close(self) -> None:
        self._thread.shutdown()
