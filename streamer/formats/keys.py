"""How a series is named: `web-1`, `web-1,eth0` or `net,host=web-1,interface=eth0`."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec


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


def _escaped(part: str) -> str:
    return part.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
