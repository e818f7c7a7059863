"""Parquet files to points."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl

from streamer.errors import StreamerError
from streamer.formats.points import Column, Points, too_many_fields
from streamer.settings.input import Input

MAGIC = b"PAR1"
CELLS_PER_READ = 2**20


class ParquetParser:
    def __init__(self, file: IO[bytes], settings: Input) -> None:
        self.progress = 0.0
        self._file = file
        self._rows = np.arange(0)
        self._max_fields = settings.max_fields

    def __iter__(self) -> Iterator[Points]:
        try:
            scan = pl.scan_parquet(self._file)
            total, done = scan.select(pl.len()).collect().item(), 0
            rows = min(max(CELLS_PER_READ // max(len(scan.collect_schema()), 1), 1), 2**14)
            for frame in scan.collect_batches(chunk_size=rows):
                self._rows = np.arange(len(frame))
                columns = [column for series in frame for column in self._columns(series.name, series)]
                if len(columns) > self._max_fields:
                    raise StreamerError(too_many_fields(self._max_fields).detail)
                done += len(frame)
                self.progress = done / max(total, 1)
                if len(frame):
                    yield Points("Parquet", _Rows(frame), self._rows, columns)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise StreamerError(f"the input is not a sound Parquet file: {error}".splitlines()[0]) from None

    def _columns(self, name: str, series: pl.Series) -> Iterator[Column]:
        kind, rows = series.dtype, self._rows
        if isinstance(kind, pl.Struct):
            for field in series.struct.unnest():
                yield from self._columns(f"{name}.{field.name}", field)
        elif isinstance(kind, pl.List | pl.Array):
            lists = series.arr.to_list() if isinstance(kind, pl.Array) else series
            for place in range(min(max(lists.list.len().fill_null(0), default=0), self._max_fields + 1)):
                yield from self._columns(f"{name}.{place}", lists.list.get(place, null_on_oob=True))
        elif kind.is_numeric():
            yield Column(name, rows, series.cast(pl.Float64).to_numpy(), series.to_list)
        elif isinstance(kind, pl.Duration):
            yield from self._columns(name, series.dt.total_microseconds() / 1e6)
        elif isinstance(kind, pl.Datetime):
            numbers = np.full(len(rows), np.nan)
            yield Column(
                name, rows, numbers, lambda: series.dt.to_string("iso:strict").to_list(), times=series
            )
        elif kind != pl.Binary:
            text = series.cast(pl.String)
            cells = series.to_list if kind == pl.Boolean else text.to_list
            yield Column(name, rows, text.cast(pl.Float64, strict=False).to_numpy(), cells, text)


class _Rows(Sequence[bytes]):
    """A frame's rows as JSON, made only for the few that are rejected."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, row: Any) -> Any:
        return msgspec.json.encode(self._frame.row(row, named=True), enc_hook=str)
