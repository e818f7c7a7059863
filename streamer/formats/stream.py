"""A file or a pipe to batches."""

import codecs
import logging
import threading
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.formats import parquet
from streamer.formats.assembly.assembler import Assembler
from streamer.formats.documents.parser import DocumentParser
from streamer.formats.framing import Lines, Objects
from streamer.formats.messages import PATIENCE_RECORDS
from streamer.formats.points import Points
from streamer.formats.recognition import recognise
from streamer.formats.tables.layout import Layout
from streamer.formats.tables.parser import TableParser
from streamer.settings.input import Input
from streamer.transport.reader import Reader

log = logging.getLogger(__name__)

RECORDS_PER_READ = 8192  # Enough to spread a batch's fixed costs, and few enough to stay in cache.
MIN_READ_BYTES, MAX_READ_BYTES = 2**15, 2**23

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
                if not before and (self._parquet or not points.typed):  # A header lists every field.
                    self._insist(self.survey.absent("key", "time", "features", "keep"))
                if before < PATIENCE_RECORDS <= count and (complaint := self.survey.complaint()):
                    self._insist(None if self.survey.points else complaint)
                    log.warning("After %d records, %s", count, complaint)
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
        settings, limit = self._settings, self._settings.max_record_bytes
        chunks, head = self._chunks(), b""
        for data, final in chunks:
            head = (head + data).removeprefix(codecs.BOM_UTF8)
            if head.startswith(parquet.MAGIC) or settings.format == "parquet":
                self._parquet = parquet.ParquetParser(self._reader.whole(head), settings)
                return iter(self._parquet)
            whole = chain([(head, final)], chunks)
            found = recognise(head, settings, final=final)
            if isinstance(found, Layout):
                return self._table(found, whole)
            if found:
                return self._documents(found(limit), whole)
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + limit + 2]  # Cut an endless line.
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
    """Blank lines and `#` comments are no records. Being rare, they are sought only among the faults."""
    points = parser.parse(raws)
    points.lines = lines
    points.discard([record for record in points.faults if raws[record].lstrip()[:1] in (b"", b"#")])
    return points


def read(settings: Input, stop: threading.Event | None = None) -> Stream:
    """The batches of the file or pipe that `settings.source` names."""
    return Stream(settings, stop)
