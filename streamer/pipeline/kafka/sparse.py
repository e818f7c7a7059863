"""Points with only the values that they have, so that joining and sending them costs what the data does."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
import zstandard
from numpy.typing import NDArray

from streamer.batch import Batch, Numbering
from streamer.formats.assembly import batching

ROW = np.dtype(
    [
        ("origin", "<i4"),
        ("offset", "<i8"),
        ("time", "<i8"),
        ("stamp", "<i8"),
        ("key", "<i4"),
        ("width", "<i4"),
    ]
)
CELL = np.dtype([("name", "<i4"), ("value", "<f8"), ("counter", "i1")])

Columns = dict[str, NDArray[Any]]


class _Packed(msgspec.Struct):
    keys: list[str]
    names: list[str]
    rows: dict[str, bytes]
    cells: dict[str, bytes]
    kept: bytes | None  # Arrow IPC.


@dataclass(slots=True)
class SparsePoints:
    """Each row has the next `width` cells. Its `stamp` is when it reached its input partition, `origin`."""

    keys: list[str]
    names: list[str]
    rows: Columns  # The fields of ROW,
    cells: Columns  # and of CELL.
    kept: pl.DataFrame | None

    def __len__(self) -> int:
        return len(self.rows["key"])

    @classmethod
    def of(cls, batch: Batch, stamps: NDArray[np.int64]) -> Self:
        present = ~np.isnan(batch.values)
        places = np.flatnonzero(present)
        rows = {
            "origin": np.full(len(batch), batch.partition, np.int32)
            if batch.origins is None
            else batch.origins,
            "offset": batch.offsets,
            "time": batch.times.astype("<M8[us]").view(np.int64),
            "stamp": stamps,
            "key": batch.key_index,
            "width": present.sum(axis=1, dtype=np.int32),
        }
        marks = np.zeros(len(places), np.int8) if batch.counters is None else batch.counters.take(places)
        cells: Columns = {
            "name": batch.places[present],
            "value": batch.values.take(places),
            "counter": marks,
        }
        return cls(list(batch.keys), list(batch.features), rows, cells, batch.kept)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        keys, names = Numbering(), Numbering()
        rows = _joined([part.rows | {"key": keys.numbers(part.keys)[part.rows["key"]]} for part in parts])
        cells = _joined(
            [part.cells | {"name": names.numbers(part.names)[part.cells["name"]]} for part in parts]
        )
        kept = None
        if any(part.kept is not None for part in parts):
            frames = [pl.DataFrame(height=len(part)) if part.kept is None else part.kept for part in parts]
            kept = pl.concat(frames, how="diagonal")
        return cls(list(keys), list(names), rows, cells, kept)

    def take(self, chosen: NDArray[np.int64]) -> Self:
        rows = {field: column[chosen] for field, column in self.rows.items()}
        shifts = self.rows["width"].cumsum()[chosen] - rows["width"].cumsum()
        places = shifts.repeat(rows["width"])
        places += np.arange(len(places))
        cells = {field: column[places] for field, column in self.cells.items()}
        keys, rows["key"] = _used(self.keys, rows["key"])
        names, cells["name"] = _used(self.names, cells["name"])
        return type(self)(keys, names, rows, cells, None if self.kept is None else self.kept[chosen])

    def batches(self, home: int, *, packed: bool = False) -> Iterator[Batch]:
        rows, cells, start = self.rows, self.cells, 0
        heads = batching.Heads(rows["offset"], rows["time"].view("M8[us]"), self.keys, rows["key"], self.kept)
        owners = np.arange(len(self)).repeat(rows["width"])
        values = batching.Values(self.names, cells["name"], owners, cells["value"], cells["counter"])
        for batch in batching.batches(heads, values, packed=packed):
            batch.partition, batch.origins = home, rows["origin"][start : (start := start + len(batch))]
            yield batch

    def pack(self) -> bytes:
        rows, cells = (
            {field: column.astype(kinds[field], copy=False).tobytes() for field, column in columns.items()}
            for columns, kinds in ((self.rows, ROW), (self.cells, CELL))
        )
        kept = None if self.kept is None else self.kept.write_ipc(None).getvalue()
        return zstandard.compress(
            msgspec.msgpack.encode(_Packed(self.keys, self.names, rows, cells, kept)), 1
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Raises ValueError for anything that `pack` did not make."""
        try:
            packed = msgspec.msgpack.decode(zstandard.decompress(data), type=_Packed)
        except zstandard.ZstdError as error:
            raise ValueError(error) from None
        rows, cells = (
            {field: np.frombuffer(column, kinds[field]) for field, column in columns.items()}
            for columns, kinds in ((packed.rows, ROW), (packed.cells, CELL))
        )
        kept = None if packed.kept is None else pl.read_ipc(io.BytesIO(packed.kept))
        return cls(packed.keys, packed.names, rows, cells, kept)


def _joined(parts: list[Columns]) -> Columns:
    return {field: np.concatenate([part[field] for part in parts]) for field in parts[0]}


def _used(names: list[str], index: NDArray[np.integer]) -> tuple[list[str], NDArray[np.int32]]:
    """The names that `index` points at, and the index into those."""
    used = np.zeros(len(names), np.bool_)
    used[index] = True
    return [names[place] for place in used.nonzero()[0].tolist()], (used.cumsum(dtype=np.int32) - 1)[index]
