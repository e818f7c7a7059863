"""Tells from a stream's first bytes how it is cut into records."""

import re
from itertools import takewhile
from typing import NamedTuple

from streamer.errors import StreamerError
from streamer.formats.documents import logfmt, syntax
from streamer.formats.documents.agents import influx, otlp, prometheus
from streamer.formats.documents.agents.shape import Shape
from streamer.formats.framing import Framer, Lines, Objects, Sized, Whole
from streamer.formats.points import Fault, as_text
from streamer.formats.tables.layout import Layout, find_layout
from streamer.settings.input import TABLE_FORMATS, Input

SAMPLE_LINES = 100

_JSON_LINE = re.compile(rb'\s*(\{\s*["}]|\[\s*(\{|\[|(-?[\d.]+|null)\s*(,|\]\s*$)))')
_OBJECTS = re.compile(rb'[\s\[]*\{\s*["}]')
_VALUES = re.compile(rb'\s*\[[\s\[]*(-?[\d.]+|"[^"]*")\s*,')
_OPENING = re.compile(rb"\s*[\[{][\s\[{]*(-?[\d.]+\s*)?")
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\xff\xfe": 'UTF-16 text; set input.encoding to "utf-16"',
    b"\xfe\xff": 'UTF-16 text; set input.encoding to "utf-16"',
    b"Obj\x01": "an Avro container; Avro is read only from Kafka",
}


class Documents(NamedTuple):
    """Records that describe themselves."""

    framer: type[Framer]
    shape: Shape | None = None  # Of them all, if it takes the whole file to tell.


def recognise(head: bytes, settings: Input, *, final: bool) -> Layout | Documents | None:
    """None until it shows."""
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise StreamerError(f"the input is {what}")
    if settings.format in (None, "otlp") and otlp.PROTOBUF_START.match(head, 4 * head.startswith(b"\0")):
        return Documents(Sized)
    limit = settings.max_record_bytes
    lines = Lines(limit).feed(head, final=final)[0][:SAMPLE_LINES]
    enough = final or len(lines) == SAMPLE_LINES or (len(head) > 4 * limit and len(lines) > 3)
    if settings.format not in TABLE_FORMATS:
        filled = [line for line in lines if line.strip()[:1] not in (b"", b"#")]
        if _OPENING.fullmatch(head) and not enough:
            return None
        if _OBJECTS.match(head) or _VALUES.match(head):
            return _of_json(head, filled, limit, enough=enough)
        if found := _of_lines(lines, filled, settings.format):
            return found
        if settings.format and (filled or enough):
            return Documents(Lines)
    layout = find_layout(
        [as_text(line) if len(line) <= limit else "" for line in lines], settings, final=enough
    )
    if layout is None and enough and (head.strip() or not final):
        raise StreamerError(
            f"found no numbers at the start of the input, {as_text(head.strip()[:40])!r}; "
            "check the source, or name its --format"
        )
    return layout


def _of_json(head: bytes, lines: list[bytes], limit: int, *, enough: bool) -> Documents | None:
    """One record to a line, unless a line break falls where JSON goes on."""
    array = head.lstrip().startswith(b"[")
    broken = Documents(Objects if _OBJECTS.match(head) else Whole)
    if b"\n" not in head.lstrip()[:limit] and array and (enough or len(head) > limit):
        return broken
    whole = [len(line) > limit or _is_json(line) for line in lines]
    if any(whole[:1]) and 2 * sum(whole) >= len(whole):
        return Documents(Lines)
    if len(lines) < 2:
        return Documents(Lines) if enough else None
    for before, line, sound in zip(lines, lines[1:], whole[1:], strict=False):
        if not sound:
            return broken
        if line.lstrip().startswith((b"{", b"[")) and not before.rstrip().endswith((b"[", b",", b":")):
            break  # The first line was cut short.
    else:
        return Documents(Lines) if enough else None
    return Documents(Lines) if 2 * sum(whole) >= len(whole) else broken


def _of_lines(lines: list[bytes], filled: list[bytes], named: str | None) -> Documents | None:
    if any(map(_JSON_LINE.match, filled)):
        return Documents(Lines)
    if named in (None, "prometheus") and filled:
        declared = any(line.startswith(b"# TYPE ") for line in lines)
        if named or declared or 3 * sum(map(bool, map(prometheus.TEXT_START.match, filled))) > len(filled):
            return Documents(Lines, prometheus.file_shape())
    protocol = [line for line in filled if influx.START.match(line) and _is_protocol(line)]
    if 2 * len(protocol) > len(filled):
        return Documents(Lines)
    return Documents(Lines, logfmt.LINE) if filled and not named and _are_pairs(filled) else None


def _are_pairs(lines: list[bytes]) -> bool:
    """Whether `key=value` is the data, rather than in the titles of a table or the text of its cells."""
    first, *rest = takewhile(lambda line: line is lines[0] or not line.startswith(b"---"), lines)
    body = rest or [first]  # `ping` starts with a title, and ends with a summary.
    pairs = list(filter(logfmt.PAIRS.search, body))
    marks = () if logfmt.PAIRS.search(first) else (b",", b";", b"\t")
    tabular = any(all(line.count(mark) >= first.count(mark) > 0 for line in pairs) for mark in marks)
    return not tabular and (2 * len(pairs) > len(body) or 5 * len(pairs) > max(len(body), 25))


def _is_protocol(line: bytes) -> bool:
    try:
        return bool(influx.read(line))
    except Fault:
        return False


def _is_json(line: bytes) -> bool:
    try:
        syntax.lenient_json(line)
    except Fault as fault:
        return fault.reason == "too_deep"
    return True
