"""Reads a file or stdin as its bytes arrive, through gzip where it is compressed."""

import codecs
import fcntl
import io
import os
import select
import stat
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from streamer.errors import StreamerError
from streamer.transport import STANDARD

GZIP_MAGIC = b"\x1f\x8b"
PIPE_BYTES = 2**20
STOP_CHECK_SECONDS = 0.1


class Reader:
    """Gives UTF-8, whatever the input's `encoding`."""

    def __init__(self, source: str, encoding: str, stop: threading.Event) -> None:
        self._name = "stdin" if source == STANDARD else source
        try:
            self._file = (
                io.FileIO(0, closefd=False)
                if source == STANDARD
                else io.FileIO(Path(source).expanduser(), opener=_at_once)
            )
        except OSError as error:
            raise StreamerError(f"cannot read {self._name}: {error.strerror}") from None
        self._regular = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        with suppress(OSError, AttributeError):  # A wider pipe makes for larger batches; only Linux has it.
            fcntl.fcntl(self._file, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._stop = stop
        self._decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)("replace")
        self._gzip: zlib._Decompress | None = None
        self._packed = b""
        self._started = False
        self.progress: float | None = 0.0 if self._regular else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def stopped(self) -> bool:
        return self._stop.is_set()

    def read(self, size: int) -> bytes:
        """Wait for some bytes, and return about `size` at most. Empty at the end, or once stopped."""
        while (data := self._unpacked(size)) and self._decoder:
            try:
                if text := self._decoder.decode(data):
                    return text.encode(errors="replace")
            except UnicodeError as error:
                raise StreamerError(f"{self._name} does not fit input.encoding: {error}") from None
        return data

    def whole(self, head: bytes) -> IO[bytes]:
        """All of the input, of which `head` has been read, as a file that can seek."""
        if self._regular and not self._gzip:
            self._file.seek(0)
            return self._file
        return io.BytesIO(b"".join([head, *iter(lambda: self._unpacked(PIPE_BYTES), b"")]))

    def _unpacked(self, size: int) -> bytes:
        if not self._started:
            self._started, data = True, self._available(size)
            if data == GZIP_MAGIC[:1]:
                data += self._available(size)
            if not data.startswith(GZIP_MAGIC):
                return data
            self._gzip, self._packed = zlib.decompressobj(wbits=31), data
        if self._gzip is None:
            return self._available(size)
        while not self.stopped:
            if self._gzip.eof and (rest := self._packed.lstrip(b"\0")):  # Files joined by cat.
                self._gzip, self._packed = zlib.decompressobj(wbits=31), rest
            try:
                data = b"" if self._gzip.eof else self._gzip.decompress(self._packed, size)
            except zlib.error as error:
                raise StreamerError(f"{self._name} is a damaged gzip file: {error}") from None
            self._packed = self._gzip.unused_data if self._gzip.eof else self._gzip.unconsumed_tail
            if data:
                return data
            if not self._packed.strip(b"\0") or not self._gzip.eof:
                self._packed = self._available(size)
                if not self._packed:
                    if not (self._gzip.eof or self.stopped):
                        raise StreamerError(f"{self._name} is a gzip file that was cut short")
                    break
        return b""

    def _available(self, size: int) -> bytes:
        try:
            while not self.stopped:
                if select.select([self._file], [], [], STOP_CHECK_SECONDS)[0]:
                    data = os.read(self._file.fileno(), size)
                    if self._regular:
                        self.progress = min(
                            self._file.tell() / max(os.fstat(self._file.fileno()).st_size, 1), 1.0
                        )
                    return data
        except OSError as error:
            raise StreamerError(f"cannot read {self._name}: {error.strerror}") from None
        return b""


def _at_once(path: str, flags: int) -> int:
    """Opening a named pipe must not wait for its writer, or nothing could stop the wait."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor
