"""Typed columns, from Parquet or from Python, to points."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from streamer.errors import StreamerError
from streamer.formats.points import Column, Parsed, Rows, too_many_fields


def points_of(frame: pl.DataFrame, format: str, max_fields: int) -> Parsed:
    rows = np.arange(len(frame))
    columns = [column for series in frame for column in columns_of(series.name, series, rows, max_fields)]
    if len(columns) > max_fields:
        raise StreamerError(too_many_fields(max_fields).detail)
    return Parsed(format, _Rows(frame), rows, columns)


def columns_of(name: str, series: pl.Series, rows: Rows, max_fields: int) -> Iterator[Column]:
    kind = series.dtype
    if isinstance(kind, pl.Struct):
        for field in series.struct.unnest():
            yield from columns_of(f"{name}.{field.name}", field, rows, max_fields)
    elif isinstance(kind, pl.List | pl.Array):
        lists = series.arr.to_list() if isinstance(kind, pl.Array) else series
        for place in range(min(max(lists.list.len().fill_null(0), default=0), max_fields + 1)):
            yield from columns_of(
                f"{name}.{place}", lists.list.get(place, null_on_oob=True), rows, max_fields
            )
    elif kind.is_numeric():
        numbers = series.cast(pl.Float64)
        yield Column(name, rows, numbers.to_numpy(), (series if kind.is_integer() else numbers).to_list)
    elif isinstance(kind, pl.Duration):
        yield from columns_of(name, series.dt.total_microseconds() / 1e6, rows, max_fields)
    elif isinstance(kind, pl.Datetime):
        nothing = np.broadcast_to(np.nan, len(rows))
        yield Column(name, rows, nothing, lambda: series.dt.to_string("iso:strict").to_list(), times=series)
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
