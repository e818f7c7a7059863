"""Nested objects to columns named by dotted paths, a field at a time rather than a point at a time."""

import operator
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Numbering, groups
from streamer.formats.points import Column, Fault, Parsed, Rows, Scatter, pick, too_many_fields

FEW_NAMES = 4  # Up to so many, fields that only some points have still get a column each.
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
    if (kind := type(values[0])) in _LISTS_OF and _all_are(kind, values):
        return [Field(name, rows, kind, values)]
    return [Field(name, its_rows, kind, its) for kind, its_rows, its in by_type(rows, values)]


def by_type(rows: Rows, values: list[Any]) -> Iterator[tuple[type, Rows, list[Any]]]:
    kinds = list(map(type, values))
    if kinds and kinds.count(kinds[0]) == len(kinds):
        yield kinds[0], rows, values
    else:
        distinct, places = Numbering.of(kinds)
        yield from ((distinct[at], rows[its], pick(values, its)) for at, its in groups(places))


def chained(parts: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(operator.iadd, parts, [])


class Flattener:
    """Collects the columns of `count` points, and the faults of those that pass a limit.

    An object or array whose path is `wanted` also gives a column that holds it whole.
    """

    def __init__(self, count: int, max_fields: int, wanted: Callable[[str], bool]) -> None:
        self.columns: list[Column] = []
        self.arrays: list[tuple[str, list[Any]]] = []  # Those that were met, by path.
        self._scatters: list[Scatter] = []
        self._faults: dict[int, Fault] = {}  # By row.
        self._sizes = np.zeros(count, np.intp)
        self._max_fields = max_fields
        self._wanted = wanted

    def split(self, objects: list[Any], rows: Rows, prefix: str = "", *, scatter: bool = True) -> list[Field]:
        """The fields of objects, or of arrays by position."""
        if objects and type(objects[0]) is list:
            positions = list(map(str, range(min(max(map(len, objects)), self._max_fields + 1))))
            names = [positions[: len(items)] for items in objects]
            return self.split_named(names, objects, rows, prefix, scatter=scatter)
        return self.split_named(objects, map(dict.values, objects), rows, prefix, scatter=scatter)

    def split_named(
        self, named: list[Any], given: Iterable[Any], rows: Rows, prefix: str = "", *, scatter: bool = True
    ) -> list[Field]:
        """The fields of points, from each one's names and values, without the points that have too many.

        With `scatter`, the numbers of points that have many names between them are taken at once instead.
        """
        sizes = np.fromiter(map(len, named), np.intp, len(named))
        self._sizes[rows] += sizes
        if (over := self._sizes[rows] > self._max_fields).any():
            self._refuse(rows[over], too_many_fields(self._max_fields))
            named, given = list(compress(named, ~over)), compress(given, ~over)
            rows, sizes = rows[~over], sizes[~over]
        if not (names := chained(named)):
            return []
        values = chained(given)
        if (sizes == sizes[0]).all() and names == names[: sizes[0]] * len(named):
            return _transposed(names[: sizes[0]], rows, values)
        (distinct, places), owners = Numbering.of(names), rows.repeat(sizes)
        if (
            scatter
            and len(distinct) > FEW_NAMES
            and len(prefix) + max(map(len, distinct)) <= MAX_NAME_CHARACTERS
        ):
            left = self._scatter(
                [prefix + name for name in distinct] if prefix else distinct, places, owners, values
            )
            places, owners, values = places[left], owners[left], pick(values, left)
        return chained(typed(distinct[at], owners[its], pick(values, its)) for at, its in groups(places))

    def split_alike(self, records: list[msgspec.Struct], rows: Rows) -> list[Field]:
        """The fields of records that fit one template."""
        names = records[0].__struct_encode_fields__ if records else ()
        self._sizes[rows] += len(names)
        if len(names) > self._max_fields:
            self._refuse(rows, too_many_fields(self._max_fields))
        return _transposed(names, rows, chained(map(msgspec.structs.astuple, records)))

    def add(self, fields: list[Field], prefix: str = "", depth: int = 1, *, scatter: bool = True) -> None:
        for name, rows, kind, values in fields:
            path = prefix + name
            if len(path) > MAX_NAME_CHARACTERS:
                self._refuse(rows, LONG_NAME)
            elif kind not in (dict, list):
                self.columns.append(column_of(path, rows, kind, values))
            elif depth == MAX_DEPTH:
                self._refuse(rows, TOO_DEEP)
            else:
                if kind is list:
                    self.arrays.append((path, values))
                if self._wanted(path):
                    self.columns.append(column_of(path, rows, kind, values)._replace(metadata=True))
                inner = self.split(values, rows, f"{path}.", scatter=scatter)
                self.add(inner, f"{path}.", depth + 1, scatter=scatter)

    def fill(self, points: Parsed) -> None:
        points.columns, points.scatters = self.columns, self._scatters
        for row, fault in self._faults.items():
            points.faults.setdefault(int(points.records[row]), fault)

    def _scatter(self, names: list[str], places: NDArray[np.int32], rows: Rows, values: list[Any]) -> Rows:
        """Take the numbers, and return where the other values are."""
        left = np.arange(0)
        if not _all_are(float, values):
            numeric = np.fromiter(map({int, float}.__contains__, map(type, values)), np.bool_, len(values))
            left, taken = np.flatnonzero(~numeric), np.flatnonzero(numeric)
            used, new_places = np.unique(places[taken], return_inverse=True)
            names, places = pick(names, used), new_places.astype(np.int32)
            rows, values = rows[taken], pick(values, taken)
        self._scatters.append(Scatter(names, places, rows, _floats(values), values))
        return left

    def _refuse(self, rows: Rows, fault: Fault) -> None:
        self._faults.update(dict.fromkeys(rows.tolist(), fault))


def column_of(name: str, rows: Rows, kind: type, values: list[Any]) -> Column:
    text = None
    if kind is str:
        text = pl.Series(values, dtype=pl.String)
        numbers = text.cast(pl.Float64, strict=False).to_numpy()
    elif kind in (float, int):
        numbers = _floats(values)
    else:
        numbers = np.full(len(values), np.nan)
        if kind is bool:
            text = pl.Series(values, dtype=pl.Boolean).cast(pl.String)
    return Column(name, rows, numbers, lambda: values, text)


def _transposed(names: Sequence[str], rows: Rows, cells: list[Any]) -> list[Field]:
    """The fields of points that all have the same `names`, from their values end to end."""
    return chained(typed(name, rows, cells[place :: len(names)]) for place, name in enumerate(names))


def _all_are(kind: type, values: list[Any]) -> bool:
    try:
        msgspec.convert(values, _LISTS_OF[kind])
    except msgspec.ValidationError:
        return False
    return True


def _floats(values: list[Any]) -> NDArray[np.float64]:
    try:
        return np.frombuffer(struct.pack(f"{len(values)}d", *values))
    except (struct.error, OverflowError):
        return np.array([float(str(value)) for value in values])  # Too large, and so infinite.
