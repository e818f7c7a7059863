"""A file or a pipe to batches."""

import re
import threading
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.formats import influx, parquet
from streamer.formats.assembler import Assembler
from streamer.formats.documents import DocumentParser
from streamer.formats.framing import Lines, Objects
from streamer.formats.messages import PATIENCE_RECORDS
from streamer.formats.points import Points
from streamer.formats.tables import TableParser
from streamer.formats.tables.layout import MAX_HEADER_LINES, Layout, find_layout
from streamer.settings.input import TABLE_FORMATS, Input
from streamer.transport.reader import Reader

RECORDS_PER_READ = 4096  # Enough to spread a batch's fixed costs, and few enough to stay in cache.
MIN_READ_BYTES, MAX_READ_BYTES = 2**15, 2**23

_JSON_LINE = re.compile(rb'\s*(\{\s*["}]|\[\s*(\{|(-?[\d.]+|null)\s*(,|\]\s*$)))')
_INDENTED = re.compile(rb"\s*(\[\s*\n\s*\{|\{\s*\n|\[\s*\{[^\n]*[^\]\s]\s*\n)")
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

Chunk = tuple[bytes, bool]  # With whether the input ended there.


class Stream:
    """Yields what has arrived, at once. When `stop` is set it ends, without a half-written last line."""

    def __init__(self, settings: Input, stop: threading.Event | None = None) -> None:
        if settings.format == "avro":
            raise StreamerError("input.format is 'avro', which is read only from Kafka")
        self._settings = settings
        self._reader = Reader(settings.source, settings.encoding, stop or threading.Event())
        self._assembler = Assembler(settings, infer=True)
        self._parquet: parquet.ParquetParser | None = None
        self._read_bytes = 2**18
        self._batches = self._read()
        self.survey = self._assembler.survey

    @property
    def progress(self) -> float | None:
        """The share of a file that has been read."""
        return self._parquet.progress if self._parquet else self._reader.progress

    def __iter__(self) -> Iterator[Batch]:
        return self._batches

    def __next__(self) -> Batch:
        return next(self._batches)

    def _read(self) -> Iterator[Batch]:
        count = 0
        with self._reader:
            for points in self._points():
                before, count = count, count + len(points.raws)
                batches = self._assembler.batches(points, np.arange(before, count))
                if not points.typed or self._parquet:  # A header lists every field there will be.
                    self._insist(
                        self.survey.absent("key", "time", "features", "keep") if not before else None
                    )
                elif before < PATIENCE_RECORDS <= count and not self.survey.points:
                    self._insist(self.survey.absent("key"))
                yield from (batch for batch in batches if len(batch) or batch.rejects)
                if self._reader.stopped and self._parquet:
                    return
        if not self._reader.stopped:
            self._insist(self.survey.complaint())

    def _insist(self, complaint: str | None) -> None:
        if complaint:
            raise StreamerError(complaint)

    def _chunks(self) -> Iterator[Chunk]:
        while data := self._reader.read(self._read_bytes):
            line_bytes = min(len(data), 2**16) // max(data.count(b"\n", 0, 2**16), 1)
            self._read_bytes = min(max(line_bytes * RECORDS_PER_READ, MIN_READ_BYTES), MAX_READ_BYTES)
            yield data, False
        yield b"", not self._reader.stopped

    def _points(self) -> Iterator[Points]:
        """Read until the format shows, then hand all that was read to its parser."""
        chunks, head, limit = self._chunks(), b"", self._settings.max_record_bytes
        for data, final in chunks:
            head += data
            if head.startswith(parquet.MAGIC) or self._settings.format == "parquet":
                self._parquet = parquet.ParquetParser(self._reader.whole(head), self._settings)
                return iter(self._parquet)
            for magic, what in _NOT_TEXT.items():
                if head.startswith(magic):
                    raise StreamerError(f"the input is {what}")
            text = head.removeprefix(b"\xef\xbb\xbf")
            whole = chain([(text, final)], chunks)
            lines, _ = Lines(limit).feed(text, final=final)
            enough = final or len(lines) >= MAX_HEADER_LINES or len(text) > 4 * limit
            if self._settings.format not in TABLE_FORMATS:
                one_line = b"\n" not in text.lstrip()[:limit] and (final or len(text) > limit)
                if _INDENTED.match(text) or (_ARRAY.match(text) and one_line):
                    return self._documents(Objects(limit), whole)
                sample = lines[:MAX_HEADER_LINES]
                if self._settings.format or any(
                    _JSON_LINE.match(s) or influx.LIKELY.match(s) for s in sample
                ):
                    if lines and text.strip() not in (b"[", b"{"):
                        return self._documents(Lines(limit), whole)
                    continue
            sample = [line if len(line) <= limit else b"" for line in lines[:MAX_HEADER_LINES]]
            texts = [line.decode(errors="backslashreplace") for line in sample]
            if layout := find_layout(texts, self._settings, final=enough):
                return self._table(layout, whole)
            if enough and text.strip():
                raise StreamerError(
                    f"found no numbers in the input's first {len(texts)} lines, which start "
                    f"{text.lstrip()[:40].decode(errors='replace')!r}; check the source, or name its --format"
                )
        return iter(())

    def _documents(self, framer: Lines | Objects, chunks: Iterator[Chunk]) -> Iterator[Points]:
        parser = DocumentParser(self._settings)
        for data, final in chunks:
            raws, lines = framer.feed(data, final=final)
            for start in range(0, len(raws), 2 * RECORDS_PER_READ):
                run = slice(start, start + 2 * RECORDS_PER_READ)
                yield _without_blanks(parser, raws[run], lines[run])

    def _table(self, layout: Layout, chunks: Iterator[Chunk]) -> Iterator[Points]:
        parser = TableParser(self._settings, layout, self._assembler.numerals)
        framer, skipped = Lines(self._settings.max_record_bytes), layout.start
        for data, final in chunks:
            raws, lines = framer.feed(data, final=final)
            yield from parser.feed(raws[skipped:], lines.start + skipped, final=final or not data)
            skipped = 0


def _without_blanks(parser: DocumentParser, raws: list[bytes], lines: Sequence[int]) -> Points:
    """Blank lines and comments are no records. They are rare, so they are sought only among the faults."""
    points = parser.parse(raws)
    points.lines = lines
    points.discard([record for record in points.faults if raws[record].lstrip()[:1] in (b"", b"#")])
    return points


def read(settings: Input, stop: threading.Event | None = None) -> Stream:
    """The batches of the file or pipe that `settings.source` names."""
    return Stream(settings, stop)
