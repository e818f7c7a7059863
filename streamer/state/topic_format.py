"""How a named value is laid out in a compacted topic. docs/kafka.md describes the bytes."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import zstandard

PLAIN, COMPRESSED = 1, 2  # The format's versions.
FIELDS = struct.Struct("<BBIqq")  # Version, slot, earlier parts, epoch, offset.
HEAD_BYTES = FIELDS.size + 4  # With a CRC-32.
PART = b"part/"
WORTHWHILE = 0.9  # A value is compressed if that leaves less than this share of it.


class Stamp(NamedTuple):
    """A value reflects all that precedes `offset` in the log that its partition scored during `epoch`."""

    epoch: int
    offset: int


class Entry(NamedTuple):
    """One version of a value, as it was found."""

    name: bytes
    at: int  # The offset of its first message.
    stamp: Stamp = Stamp(0, 0)
    slot: int = 0
    value: bytes | None = None  # None if it was deleted or has a fault.
    fault: str | None = None
    parts: int = 0  # The most that any version is known to have had.


def split(name: bytes, value: bytes, stamp: Stamp, slot: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Messages with at most `size` bytes of the value each. The last one, the head, makes them count.

    Successive versions alternate between two slots, so a write that is cut short spoils no part
    of the version before it, even after compaction.
    """
    version = PLAIN
    if len(packed := zstandard.compress(value, 1)) < WORTHWHILE * len(value):
        version, value = COMPRESSED, packed
    parts = max(0, len(value) - 1) // size
    for number in range(parts):
        yield _part_key(name, slot, number), value[number * size : (number + 1) * size]
    fields = FIELDS.pack(version, slot, parts, *stamp)
    yield name, _head(name, fields, value) + value[parts * size :]


def keys_of(entry: Entry) -> list[bytes]:
    """Of all the messages that the value's versions may have left, the head first."""
    return [entry.name, *(_part_key(entry.name, slot, n) for slot in (0, 1) for n in range(entry.parts))]


class Joiner:
    """Joins a partition's messages, read in order, into entries."""

    def __init__(self) -> None:
        self._parts: dict[bytes, tuple[int, bytes]] = {}

    def feed(self, at: int, key: bytes, message: bytes | None) -> Entry | None:
        if key.startswith(PART):
            self._parts[key] = at, message or b""
            return None
        if message is None:
            return Entry(key, at)
        if len(message) < HEAD_BYTES:
            return Entry(key, at, fault="is damaged")
        version, slot, count, epoch, offset = FIELDS.unpack_from(message)
        if version > COMPRESSED:
            return Entry(key, at, fault=f"has format {version}, from a newer streamer, or is damaged")
        numbers = range(min(count, len(self._parts)))
        parts = [self._parts.pop(_part_key(key, slot, number), (at, b"")) for number in numbers]
        for number in itertools.count():  # Those in the other slot are of no more use.
            if not self._parts.pop(_part_key(key, 1 - slot, number), None):
                break
        value, stamp = b"".join([*(part for _, part in parts), message[HEAD_BYTES:]]), Stamp(epoch, offset)
        if not message.startswith(_head(key, message[: FIELDS.size], value)):
            return Entry(key, at, fault="is damaged")
        if version == COMPRESSED:
            value = zstandard.decompress(value)
        return Entry(key, parts[0][0] if parts else at, stamp, slot, value, parts=count)


def _part_key(name: bytes, slot: int, number: int) -> bytes:
    return b"%s%d/%d/%s" % (PART, slot, number, name)


def _head(name: bytes, fields: bytes, value: bytes) -> bytes:
    return fields + zlib.crc32(value, zlib.crc32(name + fields)).to_bytes(4, "little")
