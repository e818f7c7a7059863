"""A regular file of results: who may write it, and where a run goes on in it."""

import errno
import fcntl
import os
import re
import struct
import zlib
from pathlib import Path
from typing import Literal

from streamer.errors import StreamerError

# A run that may cut the file short has it alone. Those that share it only add lines.
Use = Literal["replace", "resume", "share"]

WRITING, OCCUPIED = 0, 1  # The bytes that are locked during a write, and during a run.
# How a line of results or a dead letter starts. A file that starts otherwise is someone's data.
OWN_LINE = re.compile(rb'\{("partition":\d+,)?"offset":\d+,.*"(score|reason)":')
MARK = struct.Struct("<QI")  # The file's size, and the CRC-32 of its last bytes.
READ_BYTES = 1 << 16


class OutputFile:
    """`writer` is open for writing. The process loses its locks on closing any handle of the file."""

    def __init__(self, path: Path, writer: int) -> None:
        self.name = os.path.realpath(path)
        self._path, self._writer, self._reader = path, writer, os.open(path, os.O_RDONLY)

    def occupy(self, *, alone: bool) -> None:
        handle, kind = (self._writer, fcntl.LOCK_EX) if alone else (self._reader, fcntl.LOCK_SH)
        try:
            fcntl.lockf(handle, kind | fcntl.LOCK_NB, 1, OCCUPIED)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):  # Else this file system has no locks.
                remedy = "stop that one, or name another file"
                raise StreamerError(f"{self._path} is being written by another run; {remedy}") from None

    def holds_output(self) -> bool:
        """False if it is empty. Raises if it holds anything else."""
        start = os.pread(self._reader, READ_BYTES, 0)
        if start and not OWN_LINE.match(start):
            remedy = "delete it or name another file"
            raise StreamerError(f"{self._path} holds something other than streamer's output; {remedy}")
        return bool(start)

    def trim(self) -> None:
        """Drop the half line that a kill or a full disk may have left."""
        end = self._size()
        while (tail := self._before(end)) and b"\n" not in tail:
            end -= len(tail)
        os.ftruncate(self._writer, end - len(tail) + tail.rfind(b"\n") + 1)

    def mark(self) -> bytes:
        return MARK.pack(size := self._size(), zlib.crc32(self._before(size)))

    def rewind(self, mark: bytes) -> None:
        """A file that has been replaced or edited since the mark is left as it is."""
        size, checksum = MARK.unpack(mark)
        if size < self._size() and zlib.crc32(self._before(size)) == checksum:
            os.ftruncate(self._writer, size)

    def close(self) -> None:
        os.close(self._reader)

    def _size(self) -> int:
        return os.fstat(self._reader).st_size

    def _before(self, end: int) -> bytes:
        return os.pread(self._reader, min(end, READ_BYTES), max(0, end - READ_BYTES))
