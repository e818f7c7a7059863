"""How a series is named: `web-1`, `web-1,eth0` or `net,host=web-1,interface=eth0`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

_PART = re.compile(r",((?:\\.|[^\\,=])*)(?:=((?:\\.|[^\\,])*))?", re.DOTALL)


def text(value: Any) -> str:
    """A field's value as a key, or a part of one. 7, 7.0 and " 7" name the same series."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    return msgspec.json.encode(value).decode().removesuffix(".0")


def joined(parts: Sequence[str]) -> str:
    """The key for the values of the key fields; empty if they all are."""
    if len(parts) == 1:
        return parts[0]
    return ",".join(map(_escaped, parts)) if any(parts) else ""


def series(name: str, tags: Mapping[str, Any]) -> str:
    """The key for a measurement and its tags, in whatever order they come."""
    pairs = (f"{_escaped(tag)}={_escaped(text(tags[tag]))}" for tag in sorted(tags))
    return ",".join([_escaped(name), *pairs])


def labels(key: str, fields: Sequence[str]) -> dict[str, str]:
    """A key's parts by name, given the `input.key` setting. Empty for a key that has no named parts."""
    if len(fields) == 1:
        return {fields[0]: key}
    parts = [(_unescaped(found[1]), found[2]) for found in _PART.finditer("," + key)]
    if fields:
        return dict(zip(fields, (name for name, _ in parts), strict=False))
    tags = {name: _unescaped(value) for name, value in parts[1:] if value is not None}
    return {"measurement" if "name" in tags else "name": parts[0][0], **tags} if tags else {}


def _escaped(part: str) -> str:
    return part.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")


def _unescaped(part: str) -> str:
    return re.sub(r"\\(.)", r"\1", part, flags=re.DOTALL)
