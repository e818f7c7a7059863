"""Influx line protocol: `pump,id=p7 temp=61.5,rpm=1480i 1767225600000000000`."""

import re
from functools import lru_cache
from typing import Any

from streamer.formats import keys
from streamer.formats.documents.agents.reading import Reading
from streamer.formats.documents.agents.telegraf import counters
from streamer.formats.points import Fault

LIKELY = re.compile(rb'(?:#[^\n]*+\n)*+[^\s{\["](?:[^\s\\]|\\.)*+ ++(?:[^\s,=\\]|\\.)++=[-+.\d"tTfF]')

_BLANK = r"(?:\s++|#[^\n]*+)*+"
_NAME = r"(?:[^ ,=\\\n]++|\\.)++"
_WORD = r"(?:[^ ,\\\n]++|\\.)"
_VALUE = r'"(?:[^"\\]++|\\[\s\S])*+"|[^ ,"\r\n]++'
_FIELD = re.compile(f"({_NAME})=({_VALUE})")
_TAG = re.compile(f",({_NAME})=({_WORD}*+)")
_LINE = re.compile(
    rf"{_BLANK}(?:(?P<name>{_WORD}++)(?P<tags>(?:,{_NAME}={_WORD}*+)*+) ++"
    rf"(?P<fields>(?:{_NAME}=(?:{_VALUE})(?:,(?=\S)|(?=\s|\Z)))++)"
    r"(?: ++(?P<time>-?[0-9]{1,19}))?+[ \t\r]*+(?:\n|\Z)|\Z)"
)
_FLAGS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], True)
_FLAGS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], False)


def parse(raw: bytes) -> list[Reading]:
    """A reading for each line."""
    text = raw.decode(errors="backslashreplace")
    readings, position = [], 0
    while position < len(text):
        if not (line := _LINE.match(text, position)):
            raise Fault("malformed", "the record is not in Influx line protocol")
        position = line.end()
        name, tag_set, field_set, time = line.groups()
        if name:
            series, tags, cumulative = _series(name, tag_set)
            fields = {field: _value(value) for field, value in _FIELD.findall(field_set)}
            if "\\" in field_set:
                fields = {_unescaped(field): value for field, value in fields.items()}
            readings.append(
                Reading("Influx line protocol", fields, series, time and int(time), tags, cumulative)
            )
    return readings


@lru_cache(maxsize=2**12)
def _series(name: str, tag_set: str) -> tuple[str, dict[str, str], tuple[str, ...]]:
    name = _unescaped(name)
    tags = {_unescaped(tag): _unescaped(value) for tag, value in _TAG.findall(tag_set)}
    return keys.series(name, tags), {"name": name, **tags}, counters(name)


def _unescaped(name: str) -> str:
    return re.sub(r"\\([ ,=\\])", r"\1", name) if "\\" in name else name


def _value(text: str) -> Any:
    try:
        return int(text[:-1]) if text[-1] in "iu" else float(text)
    except ValueError:
        if text[0] == '"':
            return re.sub(r'\\(["\\])', r"\1", text[1:-1])
        if text in _FLAGS:
            return _FLAGS[text]
        raise Fault("malformed", f"{text[:60]!r} is not a value in Influx line protocol") from None
