"""Turns what the user wrote into typed settings, or into a message that says what to write."""

import csv
import difflib
import math
import re
import tomllib
from collections.abc import Iterable
from typing import Any, NamedTuple, get_args, get_origin

import msgspec
from msgspec import inspect

from streamer.errors import StreamerError
from streamer.settings import Settings, measures
from streamer.settings.section import Section

SECRET = re.compile(r"password|secret|token|credential|properties|headers|webhook|slack|alertmanager|url")
UNSPLIT = {"prometheus.query"}  # Lists whose items have commas and braces of their own.


class Given(NamedTuple):
    """Text from a flag or a variable, whose type is not known yet."""

    value: str | bool | tuple[str, ...]  # A tuple holds a flag's repeats.
    origin: str


def convert(kind: Any, value: Any, name: str, origin: str) -> Any:
    """`value` as a `kind`. `name` is the setting's dotted path, and `origin` is where it was written."""
    shape = _shape(inspect.type_info(kind))
    if isinstance(value, Given) and name in UNSPLIT:
        value, origin = list(value.value) if isinstance(value.value, tuple) else value.value, value.origin
    elif isinstance(value, Given):
        value, origin = _parse(value.value, shape, name), value.origin
    parts = get_args(kind)
    if isinstance(value, dict) and _is_section(kind):
        return _section(kind, value, name, origin)
    if isinstance(value, dict) and get_origin(kind) is dict and _is_section(parts[1]):
        return {key: convert(parts[1], item, f"{name}.{key}", origin) for key, item in value.items()}
    if isinstance(value, dict | list) and get_origin(kind) is tuple and _is_section(parts[0]):
        items = value if isinstance(value, list) else [value]
        return tuple(convert(parts[0], item, name, origin) for item in items)

    listed = isinstance(shape, inspect.VarTupleType) and not isinstance(value, list)
    try:
        number = isinstance(value, str) and isinstance(shape, inspect.FloatType)
        result = msgspec.convert([value] if listed else float(value) if number else value, kind, strict=False)
        if not isinstance(result, float) or math.isfinite(result):
            return result
    except (msgspec.ValidationError, ValueError):
        pass
    shown = "not valid" if SECRET.search(name) else repr(value)
    remedy = _misplaced(name) or f"use {_describe(shape)}"
    raise StreamerError(f"{name} is {shown} (from {origin}); {remedy}")


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(word, list(choices), 1, cutoff)), None)


def _section(kind: type[Section], table: dict[str, Any], name: str, origin: str) -> Section:
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    prefix = f"{name}." if name else ""
    values = {}
    for key, value in table.items():
        if key not in fields:
            hint = _hint(key, prefix, fields)
            if isinstance(value, dict) and (named := re.fullmatch(r"(.*\bfeatures|keys)\.(.+)", name)):
                hint = f'quote a name that has dots, as in [{named[1]}."{named[2]}.{key}"]'
            raise StreamerError(f"{prefix}{key} is not a setting (from {origin}); {hint}")
        values[key] = convert(fields[key], value, prefix + key, origin)
    try:
        return kind(**values)
    except ValueError as error:  # A section's own check, whose message starts with the field's name.
        raise StreamerError(f"{prefix}{error}") from None


def _hint(key: str, prefix: str, fields: dict[str, Any]) -> str:
    key = key.lower().replace("-", "_")
    if key not in fields and (remedy := _misplaced(key)):
        return remedy
    longer = next((field for field in fields if field.startswith(f"{key}_")), None)  # The unit was left off.
    if match := longer or nearest(key, fields):
        return f"did you mean {prefix}{match}?"
    return f"use one of {', '.join(fields)}"


def _misplaced(key: str) -> str | None:
    homes = [f"[{table}]" for table, names in tables().items() if key in names]
    return f"put {key} under {' or '.join(homes)}" if homes else None


def tables() -> dict[str, tuple[str, ...]]:
    """The names of the settings in each table that has a fixed name."""
    found = {}
    for field in msgspec.structs.fields(Settings):
        kind = get_args(field.type)[0] if get_origin(field.type) is tuple else field.type
        if _is_section(kind):
            found[field.name] = kind.__struct_fields__
    return found


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _shape(kind: inspect.Type) -> inspect.Type:
    """The type without its `| None`, which neither TOML nor a flag can spell."""
    if isinstance(kind, inspect.UnionType):
        return next(part for part in kind.types if not isinstance(part, inspect.NoneType))
    return kind


def _parse(value: str | bool | tuple[str, ...], shape: inspect.Type, name: str) -> Any:
    if isinstance(value, bool):
        return value
    repeats = (value,) if isinstance(value, str) else value
    if isinstance(shape, inspect.VarTupleType | inspect.DictType | inspect.StructType):
        if repeats[-1].startswith(("[", "{")):
            try:
                return tomllib.loads(f"value = {repeats[-1]}")["value"]
            except tomllib.TOMLDecodeError:
                pass  # A name such as "[kW] load".
        if isinstance(shape, inspect.VarTupleType):
            split = measures.split if name == "input.measures" else _split
            return [item for repeat in repeats for item in split(repeat)]
    return repeats[-1]


def _split(text: str) -> list[str]:
    """Items between commas. An item with a comma of its own is quoted, unless it is a URL."""
    if "://" in text:
        return re.split(r",\s*(?=\w+://)", text)
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def _describe(shape: inspect.Type) -> str:
    match shape:
        case inspect.IntType() | inspect.FloatType():
            limits = {
                "above {}": shape.gt,
                "at least {}": shape.ge,
                "below {}": shape.lt,
                "at most {}": shape.le,
            }
            bounds = " and ".join(form.format(limit) for form, limit in limits.items() if limit is not None)
            noun = "a whole number" if isinstance(shape, inspect.IntType) else "a number"
            return f"{noun} that is {bounds}" if bounds else noun
        case inspect.BoolType():
            return "true or false"
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, shape.values))}"
        case inspect.VarTupleType():
            return f"a list, each item {_describe(_shape(shape.item_type))}"
        case inspect.StrType():
            return "text that is not empty" if shape.min_length else "text in quotes"
        case _:
            return "a table"
