"""Influx line protocol: `pump,id=p7 temp=61.5,rpm=1480i 1767225600000000000`."""

import re

import msgspec

from streamer.formats import keys
from streamer.formats.documents.agents import telegraf
from streamer.formats.documents.agents.shape import Document, Reading, Shape, remembered
from streamer.formats.points import AgentSeries, Fault, as_text
from streamer.settings.input import Input

START = re.compile(
    rb'(?:#[^\n]*+\n)*+[^\s{\["=](?:[^\s\\,=]|\\.)*+(?:,(?:[^\s\\]|\\.)*+)?'
    rb' ++(?:[^\s,=\\]|\\.)++=[-+.\d"tTfF]'
)

# What hides a separator: a comment, an escape, or a field's value in quotes.
_HIDING = re.compile(rb'^[ \t]*+#.*+|\\.|(?<==)"(?:[^"\\]++|\\[\s\S])*+"(?=[,\s]|\Z)', re.MULTILINE)
_SEPARATORS, _STAND_INS = b' ,=\n\r"\\', b"\1\2\3\4\5\6\7"
_HIDE, _SHOW = bytes.maketrans(_SEPARATORS, _STAND_INS), bytes.maketrans(_STAND_INS, _SEPARATORS)
_FLAGS = dict.fromkeys([b"t", b"T", b"true", b"True", b"TRUE"], True)
_FLAGS |= dict.fromkeys([b"f", b"F", b"false", b"False", b"FALSE"], False)
_NOT_PROTOCOL = "the record is not in Influx line protocol"

_decode_numbers = msgspec.json.Decoder(dict[str, int | float]).decode


def shapes(_: Input) -> list[Shape]:
    return [Shape(START, read)]


def read(raw: bytes) -> list[Reading]:
    """A reading for each line."""
    if 34 in raw or 92 in raw or 35 in raw:  # ", \ or #
        raw = _HIDING.sub(_hidden, raw)
    readings: list[Reading] = []
    for line in raw.split(b"\n"):
        if parts := line.split():
            try:
                head, field_set, time = parts if len(parts) == 3 else (*parts, None)
                fields = _fields(field_set)  # type: ignore[arg-type]
                series = _series(head, telegraf.type_field(fields))
                readings.append((series, time and int(time), fields, fields.values()))
            except ValueError:
                raise Fault("malformed", _NOT_PROTOCOL) from None
    return readings


def _hidden(found: re.Match[bytes]) -> bytes:
    """The match with its escapes undone, and stand-ins for what would split it."""
    text = found[0]
    if text.startswith(b'"'):
        return b'"%s"' % re.sub(rb'\\(["\\])', rb"\1", text[1:-1]).translate(_HIDE).replace(b"\t", b"\1")
    if text.startswith(b"\\"):
        return (text[1:] if text[1:] in b" ,=\\" else text).translate(_HIDE)
    return b""


def _fields(field_set: bytes) -> Document:
    """Most sets hold only numbers, and differ from JSON in their punctuation alone."""
    try:
        pairs = field_set.replace(b"i,", b",").removesuffix(b"i") if 105 in field_set else field_set
        return _decode_numbers(b'{"%b}' % pairs.replace(b"=", b'":').replace(b",", b',"'))
    except (msgspec.DecodeError, UnicodeError):
        named = (pair.split(b"=") for pair in field_set.split(b","))
        return {_shown(name): _value(value) for name, value in named}


def _value(text: bytes) -> object:
    if len(text) > 1 and text[0] == text[-1] == 34:
        return _shown(text[1:-1])
    if text in _FLAGS:
        return _FLAGS[text]
    return int(text[:-1]) if text.endswith((b"i", b"u")) else float(text)


@remembered
def _series(head: bytes, telling: str) -> AgentSeries:
    written_name, *pairs = head.split(b",")
    if not written_name or b"=" in written_name or written_name[0] in b'{["':
        raise ValueError
    name = _shown(written_name)
    tags = {_shown(tag): _shown(value) for tag, value in (pair.split(b"=", 1) for pair in pairs)}
    counters = telegraf.counters(name, telling)
    return AgentSeries("Influx line protocol", keys.series(name, tags), {"name": name, **tags}, counters)


def _shown(text: bytes) -> str:
    return as_text(text.translate(_SHOW))
