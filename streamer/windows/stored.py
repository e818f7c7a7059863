"""The stored form of open windows: MessagePack, with tables as columns by name."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamer.errors import StreamerError

VERSION = 1

Columns = dict[str, bytes]  # Little-endian, eight bytes to a row.


class _Versioned(msgspec.Struct):
    version: int


class StoredWindows(_Versioned):
    width: int
    timezone: str
    measures: list[str]
    names: list[str | None]  # Of the keys; None for a free place.
    operands: list[str]
    stream: Columns
    keys: Columns
    gone: Columns
    slots: Columns
    cells: Columns
    distinct: bytes


def decode(state: bytes) -> StoredWindows:
    try:
        if msgspec.msgpack.decode(state, type=_Versioned).version > VERSION:
            raise StreamerError("the open windows were saved by a newer streamer; upgrade this one")
        return msgspec.msgpack.decode(state, type=StoredWindows)
    except msgspec.DecodeError as error:
        raise StreamerError(f"the open windows are damaged: {error}") from None


def columns(table: NDArray) -> Columns:
    return {name: table[name].tobytes() for name in table.dtype.names or ()}


def table(stored: Columns, kind: np.dtype) -> NDArray:
    return np.rec.fromarrays(
        [np.frombuffer(stored[name], kind[name]) for name in kind.names or ()], kind
    ).view(kind, np.ndarray)
