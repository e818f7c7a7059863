"""Records to points, unpacking those that hold several or are in an agent's format."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from streamer.formats import names
from streamer.formats.documents import agents
from streamer.formats.documents.agents.reading import Reading
from streamer.formats.documents.nested import Field, Flattener, typed
from streamer.formats.documents.syntax import Syntax
from streamer.formats.points import STATED_TIME, Fault, Points, groups, oversized, pick
from streamer.settings.input import AGENT_FORMATS, Input

MAX_POINTS = 100_000  # In one record.
BATCH_FIELDS = ("metrics", "points", "records", "readings", "events", "rows", "samples", "data")


class DocumentParser:
    """Each record is recognised on its own, so that its points never depend on the records before it."""

    def __init__(self, settings: Input) -> None:
        self._settings = settings
        self._named = {*settings.key, *settings.keep}
        self._shapes = agents.shapes(settings.format)
        self._syntax = Syntax(settings)

    def parse(self, raws: Sequence[bytes]) -> Points:
        points = Points(
            "JSON", raws, np.arange(len(raws)), [], oversized(raws, self._settings.max_record_bytes)
        )
        documents = self._syntax.decode(points)
        if points.faults:
            points.records = np.delete(points.records, list(points.faults))
            documents = pick(documents, points.records)
        flattener = self._flattener(len(documents))
        fields = self._plain_fields(documents, flattener)
        self._syntax.expect(_common_names(fields or [], len(documents)))
        if fields is None:
            return self._unpacked(points, documents)
        flattener.add(fields)
        return _filled(points, flattener)

    def _plain_fields(self, documents: list[Any], flattener: Flattener) -> list[Field] | None:
        """None if any record may be other than one object that is one point."""
        fields: list[Field] = []
        for kind, rows in groups(list(map(type, documents))):
            alike = documents if len(rows) == len(documents) else pick(documents, rows)
            if kind is dict:
                fields += flattener.split(alike, rows)
            elif issubclass(kind, msgspec.Struct):
                fields += flattener.split_alike(alike, rows)
            else:
                return None
        present = {field.name for field in fields}
        if self._settings.format in AGENT_FORMATS or any(shape.fields <= present for shape in self._shapes):
            return None
        arrays = (field for field in fields if field.kind is list)
        return (
            None
            if any(_is_batch(name, value) for name, _, _, values in arrays for value in values)
            else fields
        )

    def _unpacked(self, points: Points, documents: list[Any]) -> Points:
        readings: list[Reading] = []
        records: list[int] = []
        for record, document in zip(points.records.tolist(), documents, strict=True):
            try:
                found = self._readings(document)
            except Fault as fault:
                points.faults[record] = fault.with_traceback(None)
            else:
                readings += found
                records += [record] * len(found)
        points.records = np.array(records, np.intp)
        if not readings:
            return points
        formats, values, series, times, tags, counters = map(list, zip(*readings, strict=True))
        rows = np.arange(len(readings))
        flattener = self._flattener(len(readings))
        if any(series):
            points.format, points.series, points.counters = next(filter(None, formats)), series, counters
            if self._named or self._settings.time:
                flattener.add(flattener.split(tags, rows))
            flattener.add(typed(STATED_TIME, rows, times))
            flattener.columns[:] = [column._replace(metadata=True) for column in flattener.columns]
        flattener.add(flattener.split(values, rows))
        return _filled(points, flattener)

    def _readings(self, document: Any) -> list[Reading]:
        if type(document) is list and document and type(document[0]) is Reading:
            return document
        if isinstance(document, msgspec.Struct):
            document = dict(
                zip(document.__struct_encode_fields__, msgspec.structs.astuple(document), strict=True)
            )
        readings = []
        for item in self._objects(document):
            for shape in self._shapes:
                if shape.fields <= item.keys() and (found := shape.read(item)) is not None:
                    readings += found
                    break
            else:
                if self._settings.format in AGENT_FORMATS:
                    raise Fault("malformed", f"the record is not in the {self._settings.format} format")
                readings.append(Reading("", item))
        if not readings:
            raise Fault("no_numbers", "the record holds no point")
        return readings

    def _objects(self, document: Any) -> list[dict[str, Any]]:
        """One object for each point. Those in an array inherit the fields beside it."""
        beside: dict[str, Any] = {}
        if type(document) is dict:
            arrays = document.items() if list in map(type, document.values()) else ()
            if not (batches := [name for name, value in arrays if _is_batch(name, value)]):
                return [document]
            beside = {name: value for name, value in document.items() if name != batches[0]}
            document = document[batches[0]]
        elif not _holds_objects(document):
            return [] if document == [] else [{"value": document}]
        inherited = len(msgspec.json.encode(beside)) if beside else 0
        if len(document) > MAX_POINTS or len(document) * inherited > 4 * self._settings.max_record_bytes:
            raise Fault("too_large", f"the record holds {len(document):,} points; send fewer at a time")
        if not all(type(item) is dict for item in document):
            raise Fault("malformed", "an array mixes objects with other values")
        return [beside | item for item in document] if beside else document

    def _flattener(self, count: int) -> Flattener:
        return Flattener(count, self._settings.max_fields, self._named.__contains__)


def _common_names(fields: list[Field], count: int) -> list[str]:
    """The names that nine points in ten have, if as many have no others."""
    counts: Counter[str] = Counter()
    for field in fields:
        counts[field.name] += len(field.rows)
    strays = sum(min(present, count - present) for present in counts.values())
    return (
        [name for name, present in counts.items() if 2 * present > count] if count > 10 * (strays + 1) else []
    )


def _holds_objects(value: Any) -> bool:
    return type(value) is list and bool(value) and type(value[0]) is dict


def _is_batch(name: str, value: Any) -> bool:
    """Whether a field holds points of its own, rather than the parts of one."""
    return _holds_objects(value) and (name in BATCH_FIELDS or any(map(names.time_rank, value[0])))


def _filled(points: Points, flattener: Flattener) -> Points:
    points.columns = flattener.columns
    for row, fault in flattener.faults.items():
        points.faults.setdefault(int(points.records[row]), fault)
    return points
