"""Records that describe themselves (JSON, Influx line protocol, Avro) to points."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from streamer.formats import agents, influx, names
from streamer.formats.agents.reading import Reading
from streamer.formats.nested import TOO_DEEP, Field, Flattener
from streamer.formats.points import STATED_TIME, Fault, Points, oversized
from streamer.settings.input import AGENT_FORMATS, Input

MAX_POINTS = 100_000  # In one record.
BATCH_FIELDS = ("metrics", "points", "records", "readings", "events", "rows", "items", "samples", "data")

_JSON = msgspec.json.Decoder()
_LENIENT_JSON = msgspec.json.Decoder(float_hook=float)
# Python and JavaScript write these, though JSON has no such numbers.
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-?Infinity|NaN')
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)


class DocumentParser:
    """Each record is recognised on its own, so that its points never depend on the records before it."""

    def __init__(self, settings: Input) -> None:
        self._settings = settings
        self._named = {*settings.key, *settings.keep}
        self._shapes = agents.shapes(settings.format)
        self._avro: Callable[[bytes], Any] | None = None

    def parse(self, raws: Sequence[bytes]) -> Points:
        faults = oversized(raws, self._settings.max_record_bytes)
        points = Points("JSON", raws, np.arange(len(raws)), [], faults)
        documents = self._decode(points)
        if faults:
            points.records = np.delete(points.records, list(faults))
            documents = [document for document in documents if type(document) is not Fault]
        if set(map(type, documents)) <= {dict} and self._settings.format not in AGENT_FORMATS:
            flattener = self._flattener(len(documents))
            fields = flattener.split(documents, np.arange(len(documents)))
            if not self._need_unpacking(fields):
                flattener.add(fields)
                return _filled(points, flattener)
        return self._unpacked(points, documents)

    def _decode(self, points: Points) -> list[Any]:
        """A document or a Fault for each record."""
        raws = points.raws
        if points.faults:
            raws = [b"" if record in points.faults else raw for record, raw in enumerate(raws)]
        documents: list[Any] = []
        decoded = map(influx.parse if self._settings.format == "influx" else _JSON.decode, raws)
        while len(documents) < len(raws):
            try:
                documents.extend(decoded)  # What came before a failure stays, and the map goes on after it.
            except (Fault, *_UNREADABLE):
                record = len(documents)
                try:
                    documents.append(points.faults.get(record) or self._other(raws[record], points))
                except Fault as fault:
                    documents.append(points.faults.setdefault(record, fault.with_traceback(None)))
        return documents

    def _other(self, raw: bytes, points: Points) -> Any:
        """A record that is not one strict JSON value."""
        expected = self._settings.format
        if raw.startswith(b"\0") and expected in (None, "avro", "debezium"):
            if self._avro is None:
                from streamer.formats.avro import AvroDecoder

                self._avro = AvroDecoder(self._settings.schema_registry).decode
            points.format = "Avro"
            return self._avro(raw)
        if expected == "influx" or (expected is None and influx.LIKELY.match(raw)):
            return influx.parse(raw)
        try:
            finite = _NOT_FINITE.sub(lambda found: found[1] or b"null", raw.removeprefix(b"\xef\xbb\xbf"))
            several = _LENIENT_JSON.decode_lines(finite)
        except RecursionError:
            raise Fault(TOO_DEEP.reason, TOO_DEEP.detail) from None
        except _UNREADABLE as error:
            raise Fault("malformed", str(error)) from None
        if len(several) > 1 and not all(type(document) is dict for document in several):
            raise Fault("malformed", "JSON is malformed: trailing characters")
        return several[0] if len(several) == 1 else several

    def _need_unpacking(self, fields: list[Field]) -> bool:
        """Whether any record may be in an agent's format, or hold several points."""
        present = {name for name, _, _ in fields}
        if any(shape.fields <= present for shape in self._shapes):
            return True
        arrays = (values for _, _, values in fields if list in set(map(type, values)))
        return any(_holds_objects(value) for values in arrays for value in values)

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
            flattener.add([(STATED_TIME, rows, times)])
            flattener.columns[:] = [column._replace(metadata=True) for column in flattener.columns]
        flattener.add(flattener.split(values, rows))
        return _filled(points, flattener)

    def _readings(self, document: Any) -> list[Reading]:
        if type(document) is list and document and type(document[0]) is Reading:
            return document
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
            if not (batches := [name for name, value in document.items() if _is_batch(name, value)]):
                return [document]
            beside = {name: value for name, value in document.items() if name != batches[0]}
            document = document[batches[0]]
        elif not _holds_objects(document):
            return [] if document == [] else [{"value": document}]
        if len(document) > MAX_POINTS or len(document) * len(beside) > 10 * MAX_POINTS:
            raise Fault("too_large", f"the record holds {len(document):,} points; send fewer at a time")
        if not all(type(item) is dict for item in document):
            raise Fault("malformed", "an array mixes objects with other values")
        return [beside | item for item in document] if beside else document

    def _flattener(self, count: int) -> Flattener:
        return Flattener(count, self._settings.max_fields, self._named.__contains__)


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
