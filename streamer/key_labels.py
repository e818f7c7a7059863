"""A key's parts by name. `formats/keys.py` joins them."""

import re
from collections.abc import Iterable, Mapping, Sequence

_PART = re.compile(r",((?:\\.|[^\\,=])*)(?:=((?:\\.|[^\\,])*))?", re.DOTALL)


def key_labels(key: str, fields: Sequence[str]) -> dict[str, str]:
    """`fields` is the `input.key` setting. Empty for a key that has no named parts.

    In an agent's key, `name` is always the measurement, so a tag of that name is `key_name`.
    """
    if len(fields) == 1:
        return {fields[0]: key}
    parts = [(_unescaped(found[1]), found[2]) for found in _PART.finditer("," + key)]
    if fields:
        return dict(zip(fields, (name for name, _ in parts), strict=False))
    tags = {"key_name" if tag == "name" else tag: _unescaped(v) for tag, v in parts[1:] if v is not None}
    return {"name": parts[0][0], **tags} if tags else {}


def _unescaped(part: str) -> str:
    return re.sub(r"\\(.)", r"\1", part, flags=re.DOTALL)


def with_parts(
    labels: Mapping[str, str], parts: Mapping[str, str], reserved: Iterable[str] = ()
) -> dict[str, str]:
    """Prometheus labels, none empty. A part whose name is taken or illegal gets `key_` before it."""
    found, taken = dict(labels), {*labels, *reserved}
    for part, value in parts.items():
        label = re.sub(r"\W", "_", part, flags=re.ASCII)
        if (label, value) != ("key", labels["key"]):
            while not label[:1].isalpha() or label in taken:
                label = "key_" + label
            found[label] = value
            taken.add(label)
    return {label: value for label, value in found.items() if value}
