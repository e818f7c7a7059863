"""A file's or a pipe's bytes to points, by the parser that its start calls for."""

from collections.abc import Iterator, Sequence
from itertools import chain

from streamer.formats import parquet
from streamer.formats.documents.parser import DocumentParser
from streamer.formats.framing import Lines
from streamer.formats.numerals import Numerals
from streamer.formats.points import Parsed
from streamer.formats.recognition import Documents, recognise
from streamer.formats.tables.layout import Layout
from streamer.formats.tables.parser import TableParser
from streamer.settings.input import Input
from streamer.transport.reader import FileReader

POINTS_PER_READ = 2**14  # Enough to spread a batch's costs for each series and name.
MIN_READ_BYTES, MAX_READ_BYTES = 2**15, 2**22
STRIDE_BYTES, GLANCE_BYTES = 2**21, 2**12  # A skim parses the first stride, then the ends of each other.

Chunk = tuple[bytes, bool]  # With whether the input ended there.


class RecordReader:
    """One pass over the input. With `skim`, most records of a large file are passed over."""

    def __init__(
        self, reader: FileReader, settings: Input, numerals: Numerals, *, skim: bool = False
    ) -> None:
        self.parquet: parquet.ParquetParser | None = None
        self._reader, self._settings, self._numerals, self._skim = reader, settings, numerals, skim
        self._points = 0  # Or records that gave none, in the last read.

    def __iter__(self) -> Iterator[Parsed]:
        """Read until the format shows, then hand all that was read to its parser."""
        settings, limit = self._settings, self._settings.max_record_bytes
        chunks, head = self._chunks(), b""
        for data, final in chunks:
            head += data
            if head.startswith(parquet.MAGIC) or settings.format == "parquet":
                self.parquet = parquet.ParquetParser(self._reader.whole(head), settings)
                return iter(self.parquet)
            if found := recognise(head, settings, final=final):
                if self._skim and not final and (isinstance(found, Layout) or found.framer is Lines):
                    chunks = self._thinned()
                whole = chain([(head, final)], chunks)
                if isinstance(found, Layout):
                    return map(self._counted, self._table(found, whole))
                return map(self._counted, self._documents(found, whole))
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + limit + 2]  # Cut an endless line.
        return iter(())

    def _chunks(self) -> Iterator[Chunk]:
        size = STRIDE_BYTES if self._skim else 2**18
        while data := self._reader.read(size):
            self._points = 0
            yield data, False
            if self._points and not self._skim:
                size = min(max(len(data) * POINTS_PER_READ // self._points, MIN_READ_BYTES), MAX_READ_BYTES)
        yield b"", not self._reader.stopped

    def _counted(self, points: Parsed) -> Parsed:
        self._points += max(len(points.records), len(points.raws))
        return points

    def _thinned(self) -> Iterator[Chunk]:
        """Each stride without the whole lines in its middle, many strides at a time."""
        glances = []
        while data := self._reader.read(STRIDE_BYTES):
            start, end = data.find(b"\n", GLANCE_BYTES), data.rfind(b"\n", 0, -GLANCE_BYTES)
            glances.append(data[:start] + data[end:] if 0 <= start < end else data)
            if sum(map(len, glances)) >= 2**19:
                yield b"".join(glances), False
                glances.clear()
        yield b"".join(glances), True

    def _documents(self, found: Documents, chunks: Iterator[Chunk]) -> Iterator[Parsed]:
        parser, framer = (
            DocumentParser(self._settings, found.shape),
            found.framer(self._settings.max_record_bytes),
        )
        for stride, (data, final) in enumerate(chunks):
            raws, lines = framer.feed(data, final=final)
            if self._skim and stride and found.framer is not Lines:  # These must be framed to be thinned.
                few = max(len(raws) * GLANCE_BYTES // STRIDE_BYTES, 1)
                del raws[few:-few]
            for start in range(0, len(raws), 2 * POINTS_PER_READ):
                run = slice(start, start + 2 * POINTS_PER_READ)
                yield _without_blanks(parser, raws[run], lines and lines[run])

    def _table(self, layout: Layout, chunks: Iterator[Chunk]) -> Iterator[Parsed]:
        parser = TableParser(self._settings, layout, self._numerals)
        framer, skipped = Lines(self._settings.max_record_bytes), layout.start
        for data, final in chunks:
            raws, lines = framer.feed(data, final=final)
            yield from parser.feed(raws[skipped:], lines.start + skipped, final=final or not data)
            skipped = 0


def _without_blanks(parser: DocumentParser, raws: list[bytes], lines: Sequence[int] | None) -> Parsed:
    """Blank lines and `#` comments are no records. Being rare, they are sought only among the faults."""
    points = parser.parse(raws)
    if lines:
        points.lines = lines
        points.discard([record for record in points.faults if raws[record].lstrip()[:1] in (b"", b"#")])
    return points
