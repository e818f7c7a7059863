"""Debezium's change events, and Kafka Connect's `{"schema", "payload"}` around them or any other row."""

import base64
from typing import Any

from streamer.formats import keys
from streamer.formats.documents.agents.reading import Document, Reading, Shape, section
from streamer.formats.points import Fault

CHANGE = frozenset({"op", "source", "after"})


def read_change(record: Document) -> list[Reading] | None:
    """The key is the table: the Kafka key is the row's, and in a table of readings each row is new."""
    source = section(record, "source")
    if not source:
        return None
    if type(record["after"]) is not dict:
        raise Fault("tombstone", "the change leaves no row")
    table = ".".join(keys.text(source[part]) for part in ("db", "schema", "table") if source.get(part))
    row = {name: _unscaled(value) for name, value in record["after"].items()}
    row["source.ts_ms"] = source.get("ts_ms", record.get("ts_ms"))  # For a row with no time of its own.
    return [Reading("Debezium", row, table or "table", None, {"op": record["op"], "source": source})]


def read_envelope(record: Document) -> list[Reading] | None:
    schema, payload = section(record, "schema"), record["payload"]
    if payload is None:
        raise Fault("tombstone", "the message has no payload")
    if type(payload) is not dict or not (record["schema"] is None or "type" in schema):
        return None
    if not payload.keys() >= CHANGE:
        return [Reading("", _typed(payload, schema))]
    if after := section(payload, "after"):
        payload = payload | {"after": _typed(after, _fields(schema).get("after", {}))}
    return read_change(payload)


def _fields(schema: Document) -> dict[str, Document]:
    fields = schema["fields"] if type(schema.get("fields")) is list else []
    return {keys.text(field.get("field")): field for field in fields if type(field) is dict}


def _typed(row: Document, schema: Document) -> Document:
    """The row, with the decimals and dates that only its schema explains made plain."""
    row = dict(row)
    for name, field in _fields(schema).items():
        kind, value = keys.text(field.get("name")), row.get(name)
        if kind.endswith(".Decimal") and type(value) is str:
            row[name] = _unscaled({"scale": section(field, "parameters").get("scale"), "value": value})
        elif kind.endswith(".Date") and type(value) is int:
            row[name] = value * 86_400
    return row


def _unscaled(value: Any) -> Any:
    """A decimal comes as the base64 of a whole number, with the count of its decimal places."""
    if type(value) is not dict or value.keys() != {"scale", "value"}:
        return value
    try:
        digits = int.from_bytes(base64.b64decode(value["value"], validate=True), signed=True)
        return float(f"{digits}e{-int(value['scale'])}")
    except (TypeError, ValueError, OverflowError):
        return value


SHAPES = [Shape(CHANGE, read_change), Shape(frozenset({"schema", "payload"}), read_envelope)]
