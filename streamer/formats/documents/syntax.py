"""Each record's bytes to a document, by the syntax that the record itself shows."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from streamer.formats.documents import influx
from streamer.formats.documents.nested import TOO_DEEP
from streamer.formats.points import Fault, Points
from streamer.settings.input import Input

_JSON = msgspec.json.Decoder()
_LENIENT_JSON = msgspec.json.Decoder(float_hook=float)
# Python and JavaScript write these, though JSON has no such numbers.
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-?Infinity|NaN')
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)


class Syntax:
    def __init__(self, settings: Input) -> None:
        self._settings = settings
        self._usual = influx.parse if settings.format == "influx" else _JSON.decode
        self._expected: Callable[[bytes], Any] = self._usual
        self._avro: Callable[[bytes], Any] | None = None

    def expect(self, names: Sequence[str]) -> None:
        """From now on an object with just these names comes as a struct, at half the cost of a dict."""
        self._expected = self._usual
        if names:
            with suppress(ValueError):  # A struct cannot have every name that JSON can.
                self._expected = _template(tuple(names)).decode

    def decode(self, points: Points) -> list[Any]:
        """A document for each record, or None for one that has a fault."""
        raws, faults = points.raws, points.faults
        if faults:
            raws = [b"?" if record in faults else raw for record, raw in enumerate(raws)]
        documents: list[Any] = []
        decoded = map(self._expected, raws)
        while len(documents) < len(raws):
            try:
                documents.extend(decoded)  # What came before a failure stays, and the map goes on after it.
            except (Fault, *_UNREADABLE):
                record = len(documents)
                try:
                    documents.append(None if record in faults else self._unexpected(raws[record], points))
                except Fault as fault:
                    faults[record] = Fault(fault.reason, fault.detail)
                    documents.append(None)
        return documents

    def _unexpected(self, raw: bytes, points: Points) -> Any:
        named = self._settings.format
        if raw.startswith(b"\0") and named in (None, "avro", "debezium"):
            if self._avro is None:
                from streamer.formats.documents.avro import AvroDecoder

                self._avro = AvroDecoder(self._settings.schema_registry).decode
            points.format = "Avro"
            return self._avro(raw)
        if named == "influx" or (named is None and influx.LIKELY.match(raw)):
            return influx.parse(raw)
        if b"NaN" in raw or b"Infinity" in raw:
            raw = _NOT_FINITE.sub(lambda found: found[1] or b"null", raw)
        try:
            several = _LENIENT_JSON.decode_lines(raw.removeprefix(b"\xef\xbb\xbf"))
        except RecursionError:
            raise TOO_DEEP.with_traceback(None) from None
        except _UNREADABLE as error:
            raise Fault("malformed", f"not JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
        if len(several) > 1 and not all(type(document) is dict for document in several):
            raise Fault("malformed", "not JSON: trailing characters")
        return several[0] if len(several) == 1 else several


@lru_cache(maxsize=16)
def _template(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    slots = {f"field_{place}": name for place, name in enumerate(names)}
    record = msgspec.defstruct("Record", list(slots), rename=slots, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record)
