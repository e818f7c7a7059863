"""Records to points, unpacking those that hold several or are in an agent's format."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from streamer.formats.documents import agents, arrays, logfmt, syntax
from streamer.formats.documents.agents.shape import Document, Reading, Shape
from streamer.formats.documents.avro import AvroDecoder
from streamer.formats.documents.nested import TOO_DEEP, Flattener, by_type, chained, typed
from streamer.formats.points import PLAIN, STATED_TIME, Fault, Parsed, oversized, pick
from streamer.settings.input import AGENT_FORMATS, Input

SAMPLE = 8  # Records that show what a batch's others are likely to be.

Reader = Callable[[bytes], list[Reading]]


class _Readings(list[Reading]):
    """In place of the document of a record that is not JSON."""


class DocumentParser:
    """Each record is recognised on its own, so that its points never depend on the records around it.

    A sample only decides which reader is tried first. With `only`, every record has that shape.
    """

    def __init__(self, settings: Input, only: Shape | None = None, *, messages: bool = False) -> None:
        self._settings, self._only = settings, logfmt.LINE if settings.format == "logfmt" else only
        self._named = {*settings.key, *settings.keep, *settings.number_fields, *settings.text_fields}
        shapes = agents.shapes(settings) + [logfmt.MESSAGE] * (messages and not settings.format)
        self._json_shapes = [
            (shape.marks, shape.read) for shape in shapes if isinstance(shape.marks, frozenset)
        ]
        self._other_shapes = [
            (shape.marks, shape.read) for shape in shapes if isinstance(shape.marks, re.Pattern)
        ]
        self._strict = settings.format in (*AGENT_FORMATS, "influx")
        self.avro = AvroDecoder(settings.schema_registry)

    def parse(self, raws: Sequence[bytes]) -> Parsed:
        faults = oversized(raws, self._settings.max_record_bytes)
        points = Parsed("JSON", raws, np.arange(len(raws)), [], faults)
        if faults:
            raws = [b"?" if record in faults else raw for record, raw in enumerate(raws)]
        if self._only:
            return self._of_readings(points, syntax.each(self._only.read, self._only.read, raws, faults))
        reader, names = self._likely(raws)
        if reader:
            found = syntax.each(reader, lambda raw: self._readings(self._document(raw, points)), raws, faults)
            return self._of_readings(points, found)
        decode = syntax.template(names) if names else syntax.decode_json
        documents = syntax.each(decode, lambda raw: self._document(raw, points), raws, faults)
        if not self._strict and self._flatten_plain(points, documents):
            return points
        return self._of_readings(points, syntax.each(self._readings, self._readings, documents, faults))

    def _likely(self, raws: Sequence[bytes]) -> tuple[Reader | None, tuple[str, ...]]:
        """The reader that most of a sample wants, or else the names that nearly all of it has."""
        sample = raws[:: len(raws) // SAMPLE + 1]
        votes = Counter(map(self._guess, sample))
        guess, count = votes.most_common(1)[0] if votes else (None, 0)
        if callable(guess):  # A struct passes over the fields that it lacks, and so over bad bytes in them.
            return guess if _is_text(raws) or not sample[0].startswith((b"{", b"[")) else None, ()
        return None, guess if guess and len(raws) > 2 * SAMPLE and count >= len(sample) - 1 else ()

    def _guess(self, raw: bytes) -> Reader | tuple[str, ...] | None:
        try:
            document = syntax.decode_json(raw)
        except syntax.UNREADABLE:
            return next((read for start, read in self._other_shapes if start.match(raw)), None)
        first = document[0] if type(document) is list and document else document
        if type(first) is not dict:
            return None
        return next(self._readers(first), None) or tuple(first) * (first is document)

    def _readers(self, document: Document) -> Iterator[Reader]:
        fields = set(zip(document, map(type, document.values()), strict=True))
        return (read for marks, read in self._json_shapes if marks <= fields)

    def _document(self, raw: bytes, points: Parsed) -> Any:
        if raw[:1] in (b"\0", b"\1") and self._settings.format in (None, "avro", "debezium"):
            points.format = "Avro"
            return self.avro.decode(raw)
        faults = []
        for start, read in self._other_shapes:
            if start.match(raw) or self._settings.format == "influx":
                try:
                    return _Readings(read(raw))
                except Fault as fault:
                    faults.append(fault)
        try:
            return syntax.lenient_json(raw)
        except Fault as fault:
            raise (faults or [fault])[0] from None

    def _readings(self, document: Any) -> list[Reading]:
        if type(document) is _Readings:
            return document
        if isinstance(document, msgspec.Struct):
            document = dict(
                zip(document.__struct_encode_fields__, msgspec.structs.astuple(document), strict=True)
            )
        many = type(document) is list and document and all(type(item) is dict for item in document)
        if many and len(document) <= arrays.MAX_POINTS:
            return chained(map(self._readings, document))
        if type(document) is dict and (found := self._of_agent(document)) is not None:
            return found
        readings: list[Reading] = []
        for item in arrays.points_in(document, self._settings.max_record_bytes):
            if item is document or (found := self._of_agent(item)) is None:
                if self._strict:
                    raise Fault("malformed", f"the record is not in the {self._settings.format} format")
                found = [(PLAIN, None, item, item.values())]
            readings += found
        return readings

    def _of_agent(self, document: Document) -> list[Reading] | None:
        for read in self._readers(document):
            try:
                with suppress(msgspec.ValidationError):
                    return read(msgspec.json.encode(document))
            except RecursionError:
                raise TOO_DEEP.with_traceback(None) from None
        return None

    def _flatten_plain(self, points: Parsed, documents: list[Any]) -> bool:
        """False if any record may be other than one object that is one point."""
        records = np.delete(points.records, list(points.faults))
        documents = pick(documents, records) if points.faults else documents
        flattener = self._flattener(len(documents))
        fields = []
        for kind, rows, alike in by_type(np.arange(len(documents)), documents):
            if kind is not dict and not issubclass(kind, msgspec.Struct):
                return False
            fields += flattener.split(alike, rows) if kind is dict else flattener.split_alike(alike, rows)
        present = {(field.name, field.kind) for field in fields}
        if any(marks <= present for marks, _ in self._json_shapes):
            return False
        flattener.add(fields)
        if any(arrays.holds_points(path, array) for path, its in flattener.arrays for array in its):
            return False
        points.records = records
        flattener.fill(points)
        return True

    def _of_readings(self, points: Parsed, found: list[Any]) -> Parsed:
        """`found` has each record's readings."""
        for record in points.faults:
            found[record] = ()
        counts = np.fromiter(map(len, found), np.intp, len(found))
        for record in np.flatnonzero(counts == 0).tolist():
            points.faults.setdefault(record, Fault("no_numbers", "the record holds no point"))
        points.records = points.records.repeat(counts)
        if not (cells := chained(chained(found))):
            return points
        series, times, names, values = (cells[part::4] for part in range(4))
        rows, flattener = np.arange(len(values)), self._flattener(len(values))
        points.format = next((one.format for one in series if one.format), points.format)
        if any(one.key for one in series):
            points.series = series
            if self._named or self._settings.time:
                tags = [one.tags for one in series]
                flattener.add(flattener.split(tags, rows, scatter=False), scatter=False)
            flattener.add(typed(STATED_TIME, rows, times))
            flattener.columns[:] = [column._replace(metadata=True) for column in flattener.columns]
        flattener.add(flattener.split_named(names, values, rows))
        flattener.fill(points)
        return points

    def _flattener(self, count: int) -> Flattener:
        return Flattener(count, self._settings.max_fields, self._named.__contains__)


def _is_text(raws: Sequence[bytes]) -> bool:
    if not all(map(bytes.isascii, raws)):
        try:
            b"\n".join(raws).decode()
        except UnicodeError:
            return False
    return True
