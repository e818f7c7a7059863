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
from streamer.state import structure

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
_decoder = msgspec.msgpack.Decoder(tuple[tuple[str, ...], bytes, bytes])
_description_decoder = msgspec.msgpack.Decoder(tuple[_SHAPE, list])
_version1_decoder = msgspec.msgpack.Decoder(tuple[_SHAPE, tuple[str, ...], tuple[bytes, ...]])


def encode(record: Record, key: str) -> bytes:
    shape, features, model = record
    settings, packed = tuple(shape.items()), lz4.block.compress(model.view(np.uint8))
    description = _describe(settings, model.dtype)
    if len(packed) < len(description):  # The key has hardly been seen.
        description = _describe(settings, structure.in_use(model))
    checked = struct.pack("<H", VERSION) + msgspec.msgpack.encode((features, description, packed))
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
    features, description, packed = _decoder.decode(view[PREFIX.size :])
    shape, fields = _described(description)
    return Record(shape, features, np.frombuffer(lz4.block.decompress(packed), fields))


def _migrated(shape: Shape, features: tuple[str, ...], arrays: tuple[bytes, ...]) -> Record:
    from streamer.state.version1 import migrate

    sizes = shape["model.clusters"], shape["model.map_rows"] * shape["model.map_columns"]
    return Record(shape, features, migrate(arrays, len(features), *sizes, shape["model.periods_seconds"]))


@functools.lru_cache(maxsize=1024)
def _describe(settings: tuple[tuple[str, Any], ...], fields: np.dtype) -> bytes:
    return zlib.compress(msgspec.msgpack.encode((dict(settings), fields.descr)))


@functools.lru_cache(maxsize=1024)
def _described(description: bytes) -> tuple[Shape, np.dtype]:
    shape, fields = _description_decoder.decode(zlib.decompress(description))
    return shape, np.lib.format.descr_to_dtype(fields)


def _checksum(key: str, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(key.encode()))
