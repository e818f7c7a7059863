"""Debezium's change events, and Kafka Connect's `{"schema", "payload"}` around them or any other row."""

import base64
from dataclasses import replace
from functools import lru_cache, partial
from types import NoneType
from typing import Any

import msgspec

from streamer.formats import keys, names
from streamer.formats.documents.agents.shape import Document, Reading, Shape, having, remembered, section
from streamer.formats.points import PLAIN, AgentSeries, Fault
from streamer.settings.input import Input

DAY_MICROSECONDS = 86_400 * 10**6
_MICROSECONDS = {"Time": 1e3, "MicroTime": 1, "NanoTime": 1e-3}  # In the unit of each type for a time of day.
_MONGO_WRAPPERS = {"$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"}


class _Source(msgspec.Struct, gc=False):
    db: str | None = None
    schema: str | None = None
    table: str | None = None
    collection: str | None = None
    ts_ms: int | None = None


class _Change(msgspec.Struct, gc=False):
    op: str
    source: _Source
    after: Document | str | msgspec.UnsetType | None = msgspec.UNSET  # MongoDB's is JSON in a string.
    ts_ms: int | None = None
    update: Document | None = msgspec.field(name="updateDescription", default=None)


class _Envelope(msgspec.Struct, gc=False):
    schema: msgspec.Raw
    payload: msgspec.Raw


_decode, _decode_envelope = msgspec.json.Decoder(_Change).decode, msgspec.json.Decoder(_Envelope).decode
_decode_row = msgspec.json.Decoder(Document | None).decode

Types = tuple[tuple[str, str, Any], ...]  # A field's name, its logical type, and a decimal's scale.


def shapes(settings: Input) -> list[Shape]:
    described = bool(settings.key or settings.keep or settings.time)
    enveloped = partial(read_envelope, described)
    return [
        Shape(having(op=str, source=dict), partial(read_change, described, ())),
        *(Shape(having(schema=a, payload=b), enveloped) for a in (dict, NoneType) for b in (dict, NoneType)),
    ]


def read_change(described: bool, types: Types, raw: bytes) -> list[Reading]:
    """The key is the table: the Kafka key is the row's, and in a table of readings each row is new."""
    change = _decode(raw)
    if change.after is msgspec.UNSET and change.op not in ("t", "m"):  # A truncation or a message has none.
        raise msgspec.ValidationError("no change")
    source, row = change.source, change.after or (change.update and change.update.get("updatedFields"))
    if type(row) is str:
        row = _from_mongo(row)
    if type(row) is not dict:
        raise Fault("tombstone", "the change leaves no row")
    when = source.ts_ms or change.ts_ms
    _explain(row, types)
    for name in _clock_names(tuple(row)):
        if _is_time_of_day(row[name], when):
            row[name] = _clock(row[name])
    series = _series(source.db, source.schema, source.table or source.collection)
    if described:
        series = replace(series, tags={"op": change.op, "source": msgspec.json.decode(raw)["source"]})
    if change.op == "u" and when:  # The row's own times may be those of its creation.
        return [(series, when, row, row.values())]
    row["source.ts_ms"] = when  # For a row with no time of its own.
    return [(series, None, row, row.values())]


def read_envelope(described: bool, raw: bytes) -> list[Reading]:
    envelope = _decode_envelope(raw)
    payload, (own_types, row_types) = bytes(envelope.payload), _types(bytes(envelope.schema))
    try:
        return read_change(described, row_types, payload)
    except msgspec.ValidationError:
        if (row := _decode_row(payload)) is None:
            raise Fault("tombstone", "the message has no payload") from None
        _explain(row, own_types)
        return [(PLAIN, None, row, row.values())]


@remembered
def _series(*path: str | None) -> AgentSeries:
    return AgentSeries("Debezium", ".".join(filter(None, path)) or "table", {})


@lru_cache(maxsize=256)
def _types(written: bytes) -> tuple[Types, Types]:
    """Those of the payload's fields, and of the row in its `after`."""
    schema = _decode_row(written)
    if schema is not None and "type" not in schema:
        raise msgspec.ValidationError("no schema")
    fields = _fields(schema or {})
    own, row = (
        tuple(
            (name, keys.text(field["name"]).rpartition(".")[2], section(field, "parameters").get("scale"))
            for name, field in some.items()
            if "name" in field
        )
        for some in (fields, _fields(fields.get("after", {})))
    )
    return own, row


def _fields(schema: Document) -> dict[str, Document]:
    fields = schema["fields"] if type(schema.get("fields")) is list else []
    return {keys.text(field.get("field")): field for field in fields if type(field) is dict}


def _explain(row: Document, types: Types) -> None:
    """Make plain the decimals, dates and times of day, some of which only the schema explains."""
    for name, kind, scale in types:
        value = row.get(name)
        if kind == "Decimal" and type(value) is str:
            row[name] = {"scale": scale, "value": value}
        elif kind == "Date" and type(value) is int:
            row[name] = value * 86_400
        elif kind in _MICROSECONDS and type(value) is int and 0 <= value < 2**63:
            row[name] = _clock(int(value * _MICROSECONDS[kind]))
    if dict in map(type, row.values()):
        row.update({name: _unscaled(value) for name, value in row.items() if type(value) is dict})


@lru_cache(maxsize=1024)
def _clock_names(row_names: tuple[str, ...]) -> list[str]:
    return [name for name in row_names if names.may_be_a_duration(name) and names.time_rank(name)]


def _is_time_of_day(value: Any, when: int | None) -> bool:
    """With no schema, a TIME column's microseconds look like an epoch, but a round one or one yet to come."""
    if type(value) is not int or not 0 < value < DAY_MICROSECONDS:
        return False
    return value % 10**6 == 0 or (when is not None and value * 1000 > when + 86_400_000)


def _clock(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, 10**6)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"


def _unscaled(value: Document) -> Any:
    """A decimal comes as the base64 of a whole number, with the count of its decimal places."""
    if value.keys() != {"scale", "value"}:
        return value
    try:
        digits = int.from_bytes(base64.b64decode(value["value"], validate=True), signed=True)
        return float(f"{digits}e{-int(value['scale'])}")
    except (TypeError, ValueError, OverflowError):
        return value


def _from_mongo(text: str) -> Any:
    try:
        return _unwrapped(msgspec.json.decode(text))
    except (msgspec.DecodeError, RecursionError):
        raise Fault("malformed", "the change's document is not JSON") from None


def _unwrapped(value: Any) -> Any:
    """Extended JSON without its wrappers, such as `{"$numberLong": "7"}`."""
    if type(value) is not dict:
        return list(map(_unwrapped, value)) if type(value) is list else value
    if len(value) == 1 and value.keys() <= _MONGO_WRAPPERS:
        return _unwrapped(*value.values())
    return {name: _unwrapped(part) for name, part in value.items()}
