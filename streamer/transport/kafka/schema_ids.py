"""Confluent's serializers may put a schema's id in a header, as the bytes that would else lead the data."""

from collections.abc import Sequence
from typing import Any

Parts = Sequence[bytes | None]


def framed(values: Parts, keys: Parts, headers: Sequence[Any]) -> tuple[Parts, Parts]:
    """The values and the keys, each after its id. `headers` has each message's pairs, or None."""
    if not any(headers):
        return values, keys
    named = [dict(pairs or ()) for pairs in headers]
    return _after("__value_schema_id", values, named), _after("__key_schema_id", keys, named)


def _after(header: str, parts: Parts, named: list[dict[str, bytes | None]]) -> Parts:
    pairs = zip(parts, named, strict=True)
    return [part if part is None else (its.get(header) or b"") + part for part, its in pairs]
