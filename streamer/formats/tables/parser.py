"""A table's lines to points."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.errors import StreamerError
from streamer.formats.assembly.roles import Roles
from streamer.formats.numerals import Numerals
from streamer.formats.points import Column, Fault, Parsed, Rows, as_text, oversized, too_many_fields
from streamer.formats.tables.cells import SPACES, cells_of, split
from streamer.formats.tables.layout import Layout, header_names, is_comment, is_number, is_word, uncommented
from streamer.formats.tables.numbers import TableNumbers
from streamer.settings.input import Input

MAX_LINES_IN_A_CELL = 50
FORMAT_NAMES = {"\t": "TSV", SPACES: "columns"}

INFLUX_COLUMNS = ("", "result", "table", "_start", "_stop", "_time", "_value")  # Its others name the series.

Headers = dict[int, tuple[str, ...]]  # Column names, by the header's place among the records.


class TableParser:
    def __init__(self, settings: Input, layout: Layout, numerals: Numerals | None) -> None:
        """With `numerals`, the table's own numbers may settle their decimal mark."""
        if len(layout.names) > settings.max_fields:
            raise StreamerError(too_many_fields(settings.max_fields).detail)
        self._layout = layout
        self._first_names = layout.names
        self._numbers = TableNumbers(Roles(settings), numerals)
        self._settings = settings
        self._rounds = 0  # How often the header has come again.
        self._held: list[bytes] = []  # From a line whose quoted cell is still open.

    def feed(self, raws: list[bytes], first_line: int, *, final: bool) -> Iterator[Parsed]:
        """The points of these lines and of those held back, in runs under one header."""
        first_line -= len(self._held)
        raws, lines = self._records(self._held + raws, first_line, final)
        if not raws:
            return
        points, headers = self.parse(raws, lines)
        if not headers:
            yield points
            return
        for start, end in zip([-1, *headers], [*headers, len(raws)], strict=True):
            if start >= 0:
                self._layout = self._layout._replace(names=headers[start])
            if end > start + 1:
                yield self.parse(raws[start + 1 : end], lines[start + 1 : end])[0]

    def _records(self, raws: list[bytes], first_line: int, final: bool) -> tuple[list[bytes], Sequence[int]]:
        """Join the lines that a quoted cell spans. A quote that never closes costs only its line."""
        self._held = []
        if self._layout.delimiter == SPACES or not _has_open_quote(raws):
            return raws, range(first_line, first_line + len(raws))
        records, lines, at = [], [], 0
        while at < len(raws):
            span = self._span(raws, at) if raws[at].count(b'"') % 2 else 1
            if span is None and not final:
                self._held = raws[at:]
                break
            records.append(b"\n".join(raws[at : at + (span or 1)]))
            lines.append(first_line + at)
            at += span or 1
        return records, lines

    def _span(self, raws: list[bytes], at: int) -> int | None:
        """How many lines the record at `at` takes; None if more are needed to tell."""
        window = raws[at : at + MAX_LINES_IN_A_CELL]
        reader = self._reader(as_text(raw) + "\n" for raw in window)
        try:
            return reader.line_num if len(next(reader)) == len(self._layout.names) and reader.line_num else 1
        except csv.Error as error:
            return None if "end of data" in str(error) and len(window) < MAX_LINES_IN_A_CELL else 1

    def _reader(self, lines: Iterator[str]) -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(lines, delimiter=self._layout.delimiter, skipinitialspace=True, strict=True)

    def parse(self, raws: Sequence[bytes], lines: Sequence[int] | None) -> tuple[Parsed, Headers]:
        """The records' points, and the headers among them that name other columns."""
        layout, width = self._layout, len(self._layout.names)
        points = Parsed(
            FORMAT_NAMES.get(layout.delimiter, "CSV") if width > 1 else "one column",
            raws,
            np.arange(0),
            [],
            lines=lines,
            typed=False,
        )
        faults = points.faults = self._past_limits(raws)
        sound = [b"" if at in faults else raw for at, raw in enumerate(raws)] if faults else raws
        cells, counts = split(sound, layout.delimiter)
        widths = counts.to_numpy().astype(np.intp)
        starts = widths.cumsum() - widths
        numbers = self._numbers.of(layout, cells, sound, starts[widths >= width])
        # Only a line that is misshapen, or has no number, can be something other than a row of data.
        found = np.append(0, np.isfinite(numbers).cumsum())
        is_point = (widths == width) & (found[starts + widths] > found[starts])
        if any(map(str.isdigit, layout.names)):
            is_point &= [as_text(raw) not in layout.preamble for raw in sound]
        skipped: list[int] = []
        headers: Headers = {}
        repeats: list[int] = []
        for at in np.flatnonzero(~is_point).tolist():
            if at in faults:
                continue
            line = as_text(raws[at])
            row = uncommented(line, layout.delimiter)
            if header := self._as_header(row):
                skipped.append(at)
                repeats.append(at)
                if header != layout.names or headers:
                    headers[at] = header
            elif lines and self._heads_another_table(row, raws, at):
                raise StreamerError(
                    f"line {lines[at]} starts a second table, with other columns ({' '.join(row)[:60]!r}); "
                    "give one table at a time, as `iostat -d`, `iostat -c` or `sar -u` prints"
                )
            elif (not any(row) and (width, line) != (1, '""')) or line in layout.preamble or is_comment(line):
                skipped.append(at)
                repeats += [at] * (line in layout.preamble)
            elif widths[at] >= width and (
                not any(row[width:]) or (layout.open_ended and is_word(row[width - 1]))
            ):
                is_point[at] = True
            else:
                faults[at] = Fault(
                    "malformed", f"the row has {len(row)} cells, but the table has {width} columns"
                )
        if layout.delimiter == SPACES:  # sysstat ends with its rows' means.
            for at in [at for at, raw in enumerate(raws) if raw.startswith(b"Average:")]:
                is_point[at] = False
                skipped = skipped if at in skipped else [*skipped, at]
        points.records = np.flatnonzero(is_point)
        if layout.delimiter == SPACES:
            points.rounds = self._rounds + np.searchsorted(repeats, points.records)
            self._rounds += len(repeats)
        points.columns = _columns(layout.names, cells, numbers, starts[is_point])
        if layout.delimiter == ";":
            self._numbers.refuse_grouped(points.columns)
        if {"us", "sy", "id"} <= {*layout.names}:
            points.measured = frozenset({"id"})  # vmstat's idle time.
        if {"table", "_time"} <= {*layout.names}:
            _as_influx(points)
        if lines is None:  # A message must be accounted for.
            faults |= dict.fromkeys(skipped, Fault("no_numbers", "the row is empty or a header"))
        else:
            points.discard(skipped)
        return points, headers

    def _past_limits(self, raws: Sequence[bytes]) -> dict[int, Fault]:
        most, delimiter = self._settings.max_fields, self._layout.delimiter
        if max(map(len, raws), default=0) <= min(most, self._settings.max_record_bytes):
            return {}
        counts = (
            len(raw.split(None, most)) - 1 if delimiter == SPACES else raw.count(delimiter.encode())
            for raw in raws
        )
        wide = {at: too_many_fields(most) for at, count in enumerate(counts) if count >= most}
        return wide | oversized(raws, self._settings.max_record_bytes)

    def _heads_another_table(self, row: list[str], raws: Sequence[bytes], at: int) -> bool:
        """Whether new names stand over a row of numbers that fits them, after a gap or like the old."""
        layout = self._layout
        if (
            len(row) < 3
            or not 0 < at < len(raws) - 1
            or (raws[at - 1].strip() and row[:2] != list(layout.names[:2]))
            or not all(map(is_word, row[1:]))
        ):
            return False
        titles = layout.delimiter != SPACES and as_text(raws[at]) in layout.preamble
        if titles or 2 * len({*row} & {*layout.names}) > len(row):
            return False
        below = cells_of(as_text(raws[at + 1]), layout.delimiter)
        return len(below) == len(row) - row[0].endswith(":") and 2 * sum(map(is_number, below)) >= len(below)

    def _as_header(self, cells: list[str]) -> tuple[str, ...] | None:
        """The names in a line that repeats the first header, perhaps in another order or with more."""
        known, header = self._first_names, header_names(cells, self._settings)
        if any(cells[1:]) and header[1:] == known[1:] and not is_word(cells[0]):  # sar starts with the time.
            return known
        if cells[1:] == list(known) and cells[0].endswith(":"):
            return known
        needed = {"table", "_time"} if {"table", "_time"} <= {*known} else {*known}  # InfluxDB's tags vary.
        return header if any(cells) and needed <= {*header} else None


class MessageTable:
    """Rows that come one to a message, with no header."""

    def __init__(self, settings: Input) -> None:
        if not settings.columns:
            raise StreamerError(
                f"a topic of {settings.format} rows has no header; name them in input.columns"
            )
        delimiter = {"tsv": "\t", "columns": SPACES}.get(settings.format or "", ",")
        if delimiter == "," and settings.decimal == "comma":
            delimiter = ";"
        numerals = Numerals(settings.decimal) if settings.decimal else None
        self._parser = TableParser(settings, Layout(delimiter, settings.columns), numerals)

    def parse(self, raws: Sequence[bytes]) -> Parsed:
        points, _ = self._parser.parse([raw.rstrip(b"\r\n") for raw in raws], None)
        points.raws = raws
        return points


def _as_influx(points: Parsed) -> None:
    """InfluxDB's CSV numbers its series in `table`, and names them in its columns of text."""
    tags = (column for column in points.columns if column.name not in INFLUX_COLUMNS)
    pivoted = all(column.name != "_value" for column in points.columns)
    points.key_fields = tuple(tag.name for tag in tags if not pivoted or np.isnan(tag.numbers).all())
    points.columns = [column._replace(metadata=column.name == "table") for column in points.columns]


def _has_open_quote(raws: list[bytes]) -> bool:
    return b'"' in b"".join(raws) and any(count % 2 for count in set(map(bytes.count, raws, repeat(b'"'))))


def _columns(
    names: Sequence[str], cells: pl.Series, numbers: NDArray[np.float64], starts: Rows
) -> list[Column]:
    """`starts` has the place of each point's first cell."""
    if not (count := len(starts)):
        return []
    rows, places = np.arange(count), np.arange(len(names))[:, None] + starts
    values = numbers[places]
    wordy = np.flatnonzero(np.isnan(values).any(axis=1)).tolist()
    gathered = cells.gather(places[wordy].ravel()) if wordy else cells  # One call: each has a fixed cost.
    texts = {column: gathered.slice(at * count, count) for at, column in enumerate(wordy)}

    def listed(column: int) -> list[str]:
        return (texts[column] if column in texts else cells.gather(places[column])).to_list()

    return [
        Column(name, rows, values[column], partial(listed, column), texts.get(column))
        for column, name in enumerate(names)
    ]
