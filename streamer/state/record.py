"""One key's model as bytes: versioned, checksummed, and the same in every store."""

import functools
import struct
import zlib
from typing import Any, NamedTuple

import lz4.block
import msgspec
import numpy as np
from numpy.typing import NDArray

from streamer.errors import StreamerError

MAGIC = b"STRM"
VERSION = 2
PREFIX = struct.Struct("<4sIH")  # Magic, CRC-32 of the key and of all that follows, version.
CHECKED_FROM = 8

Shape = dict[str, Any]


class Record(NamedTuple):
    shape: Shape  # The settings that the model was built for.
    features: tuple[str, ...]
    model: NDArray  # One row of a structure, whose fields are matched to today's by name.


_SHAPE = dict[str, int | str | tuple[int | str, ...]]
_decoder = msgspec.msgpack.Decoder(tuple[_SHAPE, tuple[str, ...], bytes, bytes])
_version1_decoder = msgspec.msgpack.Decoder(tuple[_SHAPE, tuple[str, ...], tuple[bytes, ...]])


def encode(record: Record, key: str) -> bytes:
    shape, features, model = record
    body = shape, features, _described(model.dtype), lz4.block.compress(model.view(np.uint8))
    checked = struct.pack("<H", VERSION) + msgspec.msgpack.encode(body)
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
    if version == 1:
        return _migrated(*_version1_decoder.decode(view[PREFIX.size :]))
    shape, features, fields, model = _decoder.decode(view[PREFIX.size :])
    return Record(shape, features, np.frombuffer(lz4.block.decompress(model), _structure(fields)))


def _migrated(shape: Shape, features: tuple[str, ...], arrays: tuple[bytes, ...]) -> Record:
    from streamer.state.version1 import migrate

    sizes = shape["model.clusters"], shape["model.map_rows"] * shape["model.map_columns"]
    return Record(shape, features, migrate(arrays, len(features), *sizes, shape["model.periods_seconds"]))


@functools.lru_cache(maxsize=256)
def _described(structure: np.dtype) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(structure.descr))


@functools.lru_cache(maxsize=256)
def _structure(description: bytes) -> np.dtype:
    return np.lib.format.descr_to_dtype(msgspec.msgpack.decode(zlib.decompress(description)))


def _checksum(key: str, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(key.encode()))
