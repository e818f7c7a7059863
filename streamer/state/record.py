"""One key's model as bytes: versioned, checksummed, and the same in every store."""

import struct
import zlib
from typing import NamedTuple

import msgspec

from streamer.errors import StreamerError

MAGIC = b"STRM"
VERSION = 1
PREFIX = struct.Struct("<4sIH")  # Magic, CRC-32 of the key and of all that follows, version.
CHECKED_FROM = 8

Shape = dict[str, int | str | tuple[int | str, ...]]


class Record(NamedTuple):
    shape: Shape  # The settings that the arrays were built for.
    features: tuple[str, ...]
    arrays: tuple[bytes, ...]


_decoder = msgspec.msgpack.Decoder(Record)


def encode(record: Record, key: str) -> bytes:
    checked = struct.pack("<H", VERSION) + msgspec.msgpack.encode(record)
    return MAGIC + struct.pack("<I", _checksum(key, checked)) + checked


def decode(data: bytes, key: str) -> Record:
    view = memoryview(data)
    magic, checksum, version = PREFIX.unpack_from(view) if len(view) >= PREFIX.size else (b"", 0, 0)
    if magic != MAGIC or checksum != _checksum(key, view[CHECKED_FROM:]):
        raise StreamerError(
            f"the stored model of key {key!r} is damaged; restore the state from a backup, or start a new one"
        )
    if version > VERSION:
        raise StreamerError(
            f"the stored model of key {key!r} has format version {version}, "
            f"newer than this release's {VERSION}; upgrade streamer"
        )
    return _decoder.decode(view[PREFIX.size :])


def _checksum(key: str, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(key.encode()))
