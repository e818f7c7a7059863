"""Sinks that write JSON Lines to stdout or to a file."""

import errno
import fcntl
import logging
import mmap
import os
import re
import select
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamer.batch import Results
from streamer.errors import StreamerError
from streamer.sink import Sink
from streamer.transport import STANDARD

log = logging.getLogger(__name__)

Encoder = Callable[[Results], bytes]
STDOUT = 1
OTHER_SUFFIXES = (".csv", ".tsv", ".parquet", ".gz")
# How a line of results or a dead letter starts. A file that starts otherwise is someone's data.
OWN_LINE = re.compile(rb'\{("partition":\d+,)?"offset":\d+,.*"(score|reason)":')


class LineSink(Sink):
    """Writes each batch at once, unbuffered.

    `shared` is for a destination that other processes write too. `stop` is set when the
    reader of a pipe goes away, as `head` does. If lines were lost that way, `flush` raises BrokenPipeError.
    """

    def __init__(
        self, place: str, encode: Encoder, stop: threading.Event, *, append: bool, shared: bool
    ) -> None:
        self._name = "stdout" if place == STANDARD else place
        self._encode, self._stop, self._shared = encode, stop, shared
        self._replace = self._broken = False
        with self._explained():
            path = Path(place).expanduser()
            self._handle = os.dup(STDOUT) if place == STANDARD else self._open(path)
            mode = os.fstat(self._handle).st_mode
            self._is_file = stat.S_ISREG(mode)
            if self._is_file and place != STANDARD and not place.startswith(("/dev/std", "/dev/fd/")):
                with self._locked():
                    self._adopt(path, append)
        if stat.S_ISFIFO(mode) and place == STANDARD:
            threading.Thread(target=self._watch, daemon=True).start()

    def write(self, results: Results) -> None:
        data = memoryview(self._encode(results))
        with self._explained(), self._locked():
            if self._replace and (data or len(results.batch)):  # A run that scores nothing destroys nothing.
                os.ftruncate(self._handle, 0)
                self._replace = False
            while data:
                try:
                    data = data[os.write(self._handle, data) :]
                except BlockingIOError:  # A full pipe.
                    select.select([], [self._handle], [])

    def flush(self) -> None:
        if self._broken:
            raise BrokenPipeError
        if self._is_file:
            with self._explained():
                os.fsync(self._handle)

    def close(self) -> None:
        with self._explained():
            os.close(self._handle)

    def _open(self, path: Path) -> int:
        """A named pipe has to wait for its reader, but not past a signal."""
        if path.suffix in OTHER_SUFFIXES:
            log.warning("%s will hold plain JSON Lines, whatever its name", path)
        while True:
            try:
                return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o666)
            except OSError as error:
                if error.errno != errno.ENXIO or not path.is_fifo() or self._stop.wait(0.05):
                    raise

    def _adopt(self, path: Path, append: bool) -> None:
        """Make an existing file ready for more lines, or refuse it."""
        if not path.stat().st_size:
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            whole = text.rfind(b"\n") + 1
            if not OWN_LINE.match(text[: 1 << 16]):
                remedy = "delete it or name another file"
                raise StreamerError(f"{path} holds something other than streamer's output; {remedy}")
        self._replace = not append
        log.info("%s the earlier output in %s", "adding to" if append else "replacing", path)
        if append:
            os.ftruncate(self._handle, whole)  # A kill or a full disk may have left half a line.

    def _watch(self) -> None:
        """Notice that the reader has gone even while there is nothing to write."""
        poller = select.poll()
        poller.register(STDOUT, select.POLLERR)
        if any(event & (select.POLLERR | select.POLLHUP) for _, event in poller.poll()):
            self._stop.set()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self._shared:
            with suppress(OSError):  # Not every system can lock a pipe.
                fcntl.lockf(self._handle, fcntl.LOCK_EX)
        try:
            yield
        finally:
            if self._shared:
                with suppress(OSError):
                    fcntl.lockf(self._handle, fcntl.LOCK_UN)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            self._broken = True
            self._stop.set()
        except OSError as error:
            remedy = "name a file that this user can write, on a disk with room"
            raise StreamerError(f"cannot write to {self._name}: {error.strerror}; {remedy}") from None
