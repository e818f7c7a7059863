"""Finds the points of a JSON document that holds many, wherever in it they are."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from streamer.formats import names
from streamer.formats.documents.agents.shape import Document
from streamer.formats.documents.nested import MAX_DEPTH, TOO_DEEP
from streamer.formats.points import Fault
from streamer.formats.times import DATE

MAX_POINTS = 100_000  # In one record.
BATCH_FIELDS = ("metrics", "points", "records", "readings", "events", "rows", "samples", "data")
HEADER_FIELDS = ("columns", "column_names", "labels", "fields", "header", "headers")
ARRAY_FIELD = "array"  # Added to the points of a document that has several arrays of them: which it was.

_DATE = re.compile(DATE)

Path = tuple[str, ...]


def holds_points(path: str, value: list[Any], depth: int = 0) -> bool:
    """Whether an array has points or their times, rather than one point's parts. Its first item tells."""
    if not value or depth > MAX_DEPTH:
        return False
    if type(first := value[0]) is list:
        return len(first) > 1 and (_is_time(first[0]) or _ends_in_time(value))
    if type(first) is not dict:
        return (
            len(value) > 1
            and _is_time(first)
            and bool(names.time_rank(path) or (path.endswith(("times", "dates")) and type(first) is str))
        )
    if path in BATCH_FIELDS or _is_timed(first, nested="." in path):
        return True
    return any(_arrays(first, (path,), depth + 1))


def points_in(document: Any, max_bytes: int) -> list[Document]:
    """One object for each point. Those in an array inherit the fields around it."""
    if type(document) is dict:
        return _unpacked(document, max_bytes, 0)
    if type(document) is list and (not document or type(document[0]) is dict or holds_points("", document)):
        return _of_array(document, max_bytes, 0)
    return [{"value": document}]


def _unpacked(document: Document, max_bytes: int, depth: int) -> list[Document]:
    if depth > MAX_DEPTH:
        raise TOO_DEEP.with_traceback(None)
    if not (arrays := dict(_arrays(document, (), depth))):
        return [document]
    found, taken = {}, set(arrays)
    for path, array in arrays.items():
        if type(array[0]) in (dict, list):
            found[path] = _headed(document, path, array) or _of_array(array, max_bytes, depth + 1)
        elif not any(other[:-1] == path[:-1] for other in found):
            columns = _columns_beside(document, path, len(array))
            taken.update((*path[:-1], name) for name in columns)
            found[path] = [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
    around = _without(document, taken)
    count = sum(map(len, found.values()))
    _check_size(count, len(msgspec.json.encode(around)) if around else 0, max_bytes)
    points = []
    for path, its in found.items():
        timed = bool(its) and _is_timed(its[0], nested=False)
        inherited = {
            name: value for name, value in around.items() if not (timed and _names_time(name, value))
        }
        if len(found) > 1:
            name = ".".join(path)
            its = [{ARRAY_FIELD: name, name: point} for point in its]
        points += [inherited | point for point in its] if inherited else its
    return points


def _of_array(array: list[Any], max_bytes: int, depth: int) -> list[Document]:
    _check_size(len(array), 0, max_bytes)
    if all(type(item) is dict for item in array):
        points = [point for item in array for point in _unpacked(item, max_bytes, depth)]
        _check_size(len(points), 0, max_bytes)
        return points
    if all(type(item) is list and len(item) > 1 for item in array):
        array = [item[::-1] for item in array] if _ends_in_time(array) else array
        return [{"timestamp": time, "value": rest if rest[1:] else rest[0]} for time, *rest in array]
    raise Fault("malformed", "an array mixes points with other values")


def _ends_in_time(pairs: list[Any]) -> bool:
    """Whether each pair is a value and then its time, as Graphite has them. A value may pass for a time."""
    ends = (pairs[0], pairs[-1])
    if not all(type(pair) is list and len(pair) == 2 and _is_time(pair[1]) for pair in ends):
        return False
    return not all(_is_time(pair[0]) for pair in ends)


def _arrays(document: Document, path: Path, depth: int) -> Iterator[tuple[Path, list[Any]]]:
    for name, value in document.items():
        if type(value) is list and holds_points(".".join((*path, name)), value, depth):
            yield (*path, name), value
        elif type(value) is dict and depth < MAX_DEPTH:
            yield from _arrays(value, (*path, name), depth + 1)


def _headed(document: Document, path: Path, rows: list[Any]) -> list[Document]:
    """Rows under the names that an array beside them has, as in InfluxDB's answers; or none."""
    if type(rows[0]) is list:
        for name, header in _columns_beside(document, path, width := len(rows[0])).items():
            named = name in HEADER_FIELDS and {*map(type, header)} == {str} and len({*header}) == width
            if named and all(type(row) is list and len(row) == width for row in rows):
                return [dict(zip(header, row, strict=True)) for row in rows]
    return []


def _columns_beside(document: Document, path: Path, length: int) -> dict[str, list[Any]]:
    for name in path[:-1]:
        document = document[name]
    return {name: value for name, value in document.items() if type(value) is list and len(value) == length}


def _without(document: Document, paths: set[Path]) -> Document:
    inner: dict[str, set[Path]] = {}
    for name, *rest in paths:
        inner.setdefault(name, set()).add(tuple(rest))
    return {
        name: _without(value, inner[name]) if name in inner else value
        for name, value in document.items()
        if () not in inner.get(name, ())
    }


def _is_timed(item: Document, *, nested: bool) -> bool:
    """Further in, only a measurement makes a timed object a point; a history of states is none."""
    fields = [*item.items(), *(pair for part in item.values() if type(part) is dict for pair in part.items())]
    others = [value for name, value in fields if not _names_time(name, value)]
    return len(others) < len(fields) and (not nested or any(map(_is_measurement, others)))


def _names_time(name: str, value: Any) -> bool:
    if names.time_rank(name):
        return _is_time(value) or not names.may_be_a_duration(name) or names.words(name) in ("t", "time")
    return type(value) is str and _is_time(value) and not names.dates_something_else(name)


def _is_time(value: Any) -> bool:
    if type(value) is str:
        return bool(_DATE.match(value))
    return type(value) in (int, float) and any(
        1e9 <= value // unit < 4e9 for unit in (1, 10**3, 10**6, 10**9)
    )


def _is_measurement(value: Any) -> bool:
    return value is None or type(value) in (int, float) or (type(value) is str and value[-1:].isdigit())


def _check_size(count: int, inherited_bytes: int, max_bytes: int) -> None:
    if count > MAX_POINTS or count * inherited_bytes > 4 * max_bytes:
        raise Fault("too_large", f"the record holds {count:,} points; send fewer at a time")
