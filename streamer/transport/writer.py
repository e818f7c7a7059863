"""Sinks that write JSON Lines to stdout or to a file."""

import errno
import fcntl
import logging
import os
import select
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from streamer.batch import Results
from streamer.errors import StreamerError
from streamer.sink import Sink
from streamer.transport import STANDARD
from streamer.transport.output_file import WRITING, OutputFile, Use

log = logging.getLogger(__name__)

Encoder = Callable[[Results], bytes]
STDOUT = 1
OTHER_SUFFIXES = (".csv", ".tsv", ".parquet", ".gz")


class LineSink(Sink):
    """Writes each batch at once, unbuffered.

    `shared` is for a destination that other processes write too. `stop` is set when the
    reader of a pipe goes away, as `head` does. If lines were lost that way, `flush` raises BrokenPipeError.
    """

    def __init__(self, place: str, encode: Encoder, stop: threading.Event, *, use: Use, shared: bool) -> None:
        self._name = "stdout" if place == STANDARD else place
        self._encode, self._stop, self._shared = encode, stop, shared
        self._replace = self._broken = False
        self._file: OutputFile | None = None
        self._path, self._use, self._swap = Path(place).expanduser(), use, threading.Lock()
        with self._explained():
            self._handle = os.dup(STDOUT) if place == STANDARD else self._open(self._path)
            mode = os.fstat(self._handle).st_mode
            self._is_file = stat.S_ISREG(mode)
            if self._is_file and place != STANDARD and not place.startswith(("/dev/std", "/dev/fd/")):
                self._adopt(self._path, use)
        if stat.S_ISFIFO(mode) and place == STANDARD:
            threading.Thread(target=self._watch, daemon=True).start()

    def write(self, results: Results) -> None:
        data = memoryview(self._encode(results))
        with self._swap, self._explained(), self._locked():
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
            with self._swap, self._explained():
                os.fsync(self._handle)

    def marks(self) -> dict[str, bytes]:
        with self._swap, self._explained():
            return {self._file.name: self._file.mark()} if self._file else {}

    def rewind(self, marks: Mapping[str, bytes]) -> None:
        if self._file and self._file.name in marks:
            with self._explained():
                self._file.rewind(marks[self._file.name])

    def reopen(self) -> None:
        """If the new file cannot be used, it raises, and the old one goes on being written."""
        if not self._file:
            return
        with self._swap, self._explained():
            if not self._file or (
                self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self._handle))
            ):
                return
            os.fsync(self._handle)
            use: Use = "share" if self._use == "share" else "resume"
            new = LineSink(str(self._path), self._encode, self._stop, use=use, shared=self._shared)
            self._file.close()
            os.close(self._handle)
            self._handle, self._file, self._is_file, self._replace = (
                new._handle,
                new._file,
                new._is_file,
                False,
            )

    def close(self) -> None:
        with self._explained():
            if file := self._file:
                with self._swap:
                    self._file = None
                file.close()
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

    def _adopt(self, path: Path, use: Use) -> None:
        """Make a regular file ready for more lines, or refuse it."""
        self._file, self._shared = OutputFile(path, self._handle), use == "share"
        self._file.occupy(alone=use != "share")
        with self._locked():
            if self._file.holds_output():
                self._replace = use == "replace"
                log.info("%s the earlier output in %s", "replacing" if self._replace else "adding to", path)
                if not self._replace:
                    self._file.trim()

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
                fcntl.lockf(self._handle, fcntl.LOCK_EX, 1, WRITING)
        try:
            yield
        finally:
            if self._shared:
                with suppress(OSError):
                    fcntl.lockf(self._handle, fcntl.LOCK_UN, 1, WRITING)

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
