"""Reads a file or stdin as its bytes arrive, unpacked if it is compressed."""

import bz2
import codecs
import fcntl
import gzip
import io
import lzma
import os
import re
import select
import stat
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from streamer.errors import StreamerError
from streamer.transport import STANDARD

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIPE_BYTES = 2**20
STOP_CHECK_SECONDS = 0.1
COMPRESSIONS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"\x28\xb5\x2f\xfd": ("zstd", zstd.open),
    b"\xfd7zXZ": ("xz", lzma.open),
    **{b"BZh%d1AY" % level: ("bzip2", bz2.open) for level in range(1, 10)},
}

_ADDRESS = re.compile(r"[\w.\-]+:(\d+)(,[\w.\-]+:\d+)*(?P<path>/.*)?")


class FileReader:
    """Gives UTF-8 with no byte order mark, whatever the `encoding`. Bytes that do not fit it pass through."""

    def __init__(self, source: str, encoding: str, stop: threading.Event) -> None:
        self._name = "stdin" if source == STANDARD else source
        try:
            self._file = (
                io.FileIO(0, closefd=False)
                if source == STANDARD
                else io.FileIO(Path(source).expanduser(), opener=_at_once)
            )
        except OSError as error:
            raise StreamerError(f"cannot read {self._name}: {error.strerror}{_hint(source)}") from None
        self.regular = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        with suppress(OSError, AttributeError):  # A wider pipe makes for larger batches; only Linux has it.
            fcntl.fcntl(self._file, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._stop, self._origin = stop, self._file.tell() if self.regular else 0
        self._encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        self.rewind()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def stopped(self) -> bool:
        return self._stop.is_set()

    def rewind(self) -> None:
        """Start a regular file again."""
        if self.regular:
            self._file.seek(self._origin)
        self.progress: float | None = 0.0 if self.regular else None
        self._arrivals = _Arrivals(self._file, self._stop)
        self._decoder = codecs.getincrementaldecoder(self._encoding)("surrogateescape")
        self._compression = ""
        self._unpacked: Callable[[int], bytes] | None = None
        self._failure: Exception | None = None

    def read(self, size: int) -> bytes:
        """Wait for some bytes, and return about `size` at most. Empty at the end, or once stopped."""
        try:
            while True:
                data = self._next(size)
                if (text := self._decoder.decode(data, final=not data)) or not data:
                    return text.encode(errors="surrogateescape")
        except UnicodeError as error:
            raise StreamerError(f"{self._name} does not fit input.encoding: {error}") from None

    def whole(self, head: bytes) -> IO[bytes]:
        """All of the input, of which `head` has been read, as a file that can seek."""
        if self.regular and not self._compression:
            self._file.seek(0)
            return self._file
        return io.BytesIO(b"".join([head, *iter(lambda: self.read(PIPE_BYTES), b"")]))

    def _next(self, size: int) -> bytes:
        parts: list[bytes] = []
        try:
            if self._failure:
                raise self._failure
            self._unpacked = self._unpacked or self._opened()
            while size > 0 and (not parts or self._arrivals.ready()) and (part := self._unpacked(size)):
                parts.append(part)
                size -= len(part)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            self._failure = error  # What came before it is used first.
            if not parts and not self.stopped:
                raise StreamerError(self._complaint(error)) from None
        if self.regular:
            self.progress = min(self._file.tell() / max(os.fstat(self._file.fileno()).st_size, 1), 1.0)
        return b"".join(parts)

    def _opened(self) -> Callable[[int], bytes]:
        while any(magic[:-1].startswith(self._arrivals.held) for magic in COMPRESSIONS):
            if not self._arrivals.hold():
                break
        for magic, (name, unpack) in COMPRESSIONS.items():
            if self._arrivals.held.startswith(magic):
                self._compression = name
                return unpack(self._arrivals).read1
        return self._arrivals.read

    def _complaint(self, error: Exception) -> str:
        if isinstance(error, OSError) and error.strerror:
            return f"cannot read {self._name}: {error.strerror}"
        if isinstance(error, EOFError):
            return f"{self._name} is a {self._compression} file that was cut short"
        return f"{self._name} is a damaged {self._compression} file: {error}"


class _Arrivals(io.RawIOBase):
    """A file's bytes as they come. It ends early once `stop` is set."""

    def __init__(self, file: io.FileIO, stop: threading.Event) -> None:
        self.held = b""  # Looked at, but not yet read.
        self._file, self._stop, self._ended = file, stop, False

    def ready(self, seconds: float = 0) -> bool:
        return bool(self.held or select.select([self._file], [], [], seconds)[0])

    def hold(self) -> bool:
        held, self.held = self.held, b""
        self.held = held + (more := self.read(2**12))
        return bool(more)

    def read(self, size: int = PIPE_BYTES) -> bytes:
        if self.held:
            data, self.held = self.held[:size], self.held[size:]
            return data
        while not (self._stop.is_set() or self._ended):
            if self.ready(STOP_CHECK_SECONDS):
                data = os.read(self._file.fileno(), size)
                self._ended = not data  # A terminal says so only once.
                return data
        return b""


def _hint(source: str) -> str:
    if not (address := _ADDRESS.fullmatch(source)):
        return ""
    if address[1] == "9090":
        return f"; for Prometheus, write http://{source}"
    return f"; for a Kafka topic, write kafka://{source}{'' if address['path'] else '/TOPIC'}"


def _at_once(path: str, flags: int) -> int:
    """Opening a named pipe must not wait for its writer, or nothing could stop the wait."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor
