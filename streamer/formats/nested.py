"""Nested objects to columns named by dotted paths, a field at a time rather than a point at a time."""

import math
import operator
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from streamer.formats.points import Column, Fault, Rows, groups, pick, too_many_fields

MAX_DEPTH = 32
MAX_NAME_CHARACTERS = 1024
TOO_DEEP = Fault("too_deep", f"the record is nested over {MAX_DEPTH} levels deep")
LONG_NAME = Fault("too_large", f"a field's name is over {MAX_NAME_CHARACTERS:,} characters long")

Field = tuple[str, Rows, list[Any]]


def split(objects: list[dict[str, Any]], rows: Rows) -> list[Field]:
    """Each name in `objects`, with the rows that have it and their values."""
    names = _joined(objects)
    values = _joined(map(dict.values, objects))
    first = list(objects[0]) if objects else []
    if names == first * len(objects) and min(map(len, objects), default=0) == len(first):
        return [(name, rows, values[place :: len(first)]) for place, name in enumerate(first)]
    owners = np.repeat(rows, list(map(len, objects)))
    return [(name, owners[places], pick(values, places)) for name, places in groups(names)]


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
        return split(objects, rows)

    def add(self, fields: list[Field], prefix: str = "", depth: int = 1) -> None:
        for name, all_rows, all_values in fields:
            path = prefix + name
            if len(path) > MAX_NAME_CHARACTERS:
                self._refuse(all_rows, LONG_NAME)
                continue
            for kind, rows, values in _by_type(all_rows, all_values):
                if kind not in (dict, list):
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


def _by_type(rows: Rows, values: list[Any]) -> Iterator[tuple[type, Rows, list[Any]]]:
    kinds = list(map(type, values))
    if kinds.count(kinds[0]) == len(kinds):
        yield kinds[0], rows, values
    else:
        for kind, places in groups(kinds):
            yield kind, rows[places], pick(values, places)


def _column(name: str, rows: Rows, kind: type, values: list[Any]) -> Column:
    text = None
    if kind is str:
        text = pl.Series(values, dtype=pl.String)
        numbers = text.cast(pl.Float64, strict=False).to_numpy()
    elif kind in (float, int):
        try:
            numbers = np.frombuffer(struct.pack(f"{len(values)}d", *values))
        except (struct.error, OverflowError):
            numbers = np.array([value if abs(value) < 1e308 else math.nan for value in values], np.float64)
    else:
        numbers = np.full(len(values), np.nan)
        if kind is bool:
            text = pl.Series(values, dtype=pl.Boolean).cast(pl.String)
    return Column(name, rows, numbers, lambda: values, text)
