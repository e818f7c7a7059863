"""Tells from a stream's first bytes how it is cut into records."""

import re

from streamer.errors import StreamerError
from streamer.formats.documents import influx
from streamer.formats.framing import Lines, Objects
from streamer.formats.tables.cells import as_text
from streamer.formats.tables.layout import Layout, find_layout
from streamer.settings.input import TABLE_FORMATS, Input

SAMPLE_LINES = 100

_JSON_LINE = re.compile(rb'\s*(\{\s*["}]|\[\s*(\{|(-?[\d.]+|null)\s*(,|\]\s*$)))')
_INDENTED = re.compile(rb'\s*(\[\s*\n\s*\{|\{\s*\n\s*"|\[\s*\{[^\n]*[^\]\s]\s*\n)')
_ARRAY = re.compile(rb"\s*\[\s*\{")
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\xff\xfe": 'UTF-16 text; set input.encoding to "utf-16"',
    b"\xfe\xff": 'UTF-16 text; set input.encoding to "utf-16"',
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through zstdcat",
    b"\xfd7zXZ": "compressed with xz; pipe it through xzcat",
    b"BZh9": "compressed with bzip2; pipe it through bzcat",
    b"Obj\x01": "an Avro container; Avro is read only from Kafka",
}


def recognise(head: bytes, settings: Input, *, final: bool) -> Layout | type[Lines | Objects] | None:
    """A table's layout, or the framing of records that describe themselves. None until it shows."""
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise StreamerError(f"the input is {what}")
    limit = settings.max_record_bytes
    lines = Lines(limit).feed(head, final=final)[0][:SAMPLE_LINES]
    enough = final or len(lines) == SAMPLE_LINES or (len(head) > 4 * limit and len(lines) > 3)
    if settings.format not in TABLE_FORMATS:
        unending = b"\n" not in head.lstrip()[:limit] and (final or len(head) > limit)
        if _INDENTED.match(head) or (unending and _ARRAY.match(head)):
            return Objects
        filled = [line for line in lines if line.strip()[:1] not in (b"", b"#")]
        if [line.strip() for line in filled] in ([b"["], [b"{"]) and not enough:
            return None
        if any(map(_JSON_LINE.match, filled)) or (settings.format and (filled or enough)):
            return Lines
        if 2 * sum(bool(influx.LIKELY.match(line)) for line in filled) > len(filled):
            return Lines
    layout = find_layout(
        [as_text(line) if len(line) <= limit else "" for line in lines], settings, final=enough
    )
    if layout is None and enough and (head.strip() or not final):
        raise StreamerError(
            f"found no numbers at the start of the input, {as_text(head.strip()[:40])!r}; "
            "check the source, or name its --format"
        )
    return layout
