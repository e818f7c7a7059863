"""Nested objects to columns named by dotted paths, a field at a time rather than a point at a time."""

import operator
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from streamer.formats.points import Column, Fault, Rows, groups, pick, too_many_fields

MAX_DEPTH = 32
MAX_NAME_CHARACTERS = 1024
TOO_DEEP = Fault("too_deep", f"the record is nested over {MAX_DEPTH} levels deep")
LONG_NAME = Fault("too_large", f"a field's name is over {MAX_NAME_CHARACTERS:,} characters long")

_LISTS_OF = {float: list[float], int: list[float], str: list[str]}


class Field(NamedTuple):
    """The values of one type under one name. Whole numbers and fractions count as one type."""

    name: str
    rows: Rows
    kind: type
    values: list[Any]


def typed(name: str, rows: Rows, values: list[Any]) -> list[Field]:
    if (kind := type(values[0])) in _LISTS_OF:
        with suppress(msgspec.ValidationError):
            msgspec.convert(values, _LISTS_OF[kind])
            return [Field(name, rows, kind, values)]
    kinds = groups(list(map(type, values)))
    return [Field(name, rows[places], kind, pick(values, places)) for kind, places in kinds]


def transposed(names: Sequence[str], rows: Rows, values: Iterable[Iterable[Any]]) -> list[Field]:
    """The fields of points that all have the same `names`, from each one's values."""
    cells = _joined(values)
    columns = (typed(name, rows, cells[place :: len(names)]) for place, name in enumerate(names))
    return _joined(columns) if cells else []


def _split(objects: list[dict[str, Any]], rows: Rows) -> list[Field]:
    names, first = _joined(objects), list(objects[0])
    if names == first * len(objects):
        return transposed(first, rows, map(dict.values, objects))
    values = _joined(map(dict.values, objects))
    owners = np.repeat(rows, list(map(len, objects)))
    return _joined(typed(name, owners[places], pick(values, places)) for name, places in groups(names))


class Flattener:
    """Collects the columns of `count` points, and the faults of those that pass a limit.

    An object or array whose path is `wanted` also gives a column that holds it whole.
    """

    def __init__(self, count: int, max_fields: int, wanted: Callable[[str], bool]) -> None:
        self.columns: list[Column] = []
        self.faults: dict[int, Fault] = {}  # By row.
        self._sizes = np.zeros(count, np.intp)
        self._max_fields = max_fields
        self._wanted = wanted

    def split(self, objects: list[Any], rows: Rows) -> list[Field]:
        """The fields of objects, or of arrays by position, without the points that have too many."""
        self._sizes[rows] += np.fromiter(map(len, objects), np.intp, len(objects))
        if (over := self._sizes[rows] > self._max_fields).any():
            self._refuse(rows[over], too_many_fields(self._max_fields))
            objects, rows = pick(objects, np.flatnonzero(~over)), rows[~over]
        if objects and type(objects[0]) is list:
            positions = list(map(str, range(max(map(len, objects)))))
            objects = [dict(zip(positions, items, strict=False)) for items in objects]
        return _split(objects, rows) if objects else []

    def split_alike(self, records: list[msgspec.Struct], rows: Rows) -> list[Field]:
        """The fields of records that fit one template."""
        names = records[0].__struct_encode_fields__ if records else ()
        self._sizes[rows] += len(names)
        return transposed(names, rows, map(msgspec.structs.astuple, records))

    def add(self, fields: list[Field], prefix: str = "", depth: int = 1) -> None:
        for name, rows, kind, values in fields:
            path = prefix + name
            if len(path) > MAX_NAME_CHARACTERS:
                self._refuse(rows, LONG_NAME)
            elif kind not in (dict, list):
                self.columns.append(_column(path, rows, kind, values))
            elif depth == MAX_DEPTH:
                self._refuse(rows, TOO_DEEP)
            else:
                if self._wanted(path):
                    self.columns.append(_column(path, rows, kind, values)._replace(metadata=True))
                self.add(self.split(values, rows), f"{path}.", depth + 1)

    def _refuse(self, rows: Rows, fault: Fault) -> None:
        self.faults.update(dict.fromkeys(rows.tolist(), fault))


def _joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(operator.iadd, parts, [])


def _column(name: str, rows: Rows, kind: type, values: list[Any]) -> Column:
    text = None
    if kind is str:
        text = pl.Series(values, dtype=pl.String)
        numbers = text.cast(pl.Float64, strict=False).to_numpy()
    elif kind in (float, int):
        try:
            numbers = np.frombuffer(struct.pack(f"{len(values)}d", *values))
        except (struct.error, OverflowError):
            numbers = np.array([float(str(value)) for value in values])  # Too large, and so infinite.
    else:
        numbers = np.full(len(values), np.nan)
        if kind is bool:
            text = pl.Series(values, dtype=pl.Boolean).cast(pl.String)
    return Column(name, rows, numbers, lambda: values, text)
