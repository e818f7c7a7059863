"""A table's lines to points."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat

import numpy as np
import polars as pl

from streamer.errors import StreamerError
from streamer.formats.numerals import Numerals
from streamer.formats.points import Column, Fault, Points, oversized, pick, too_many_fields
from streamer.formats.tables.layout import SPACES, Layout, cells_of, header_names, invented_names, is_word
from streamer.settings.input import Input

MAX_LINES_IN_A_CELL = 50
FORMAT_NAMES = {"\t": "TSV", SPACES: "columns"}
_JOINT = "\x1f"  # Stands between cells once they have been told apart.


class TableParser:
    def __init__(self, settings: Input, layout: Layout, numerals: Numerals | None) -> None:
        """With `numerals`, the table's own numbers may settle their decimal mark."""
        if len(layout.names) > settings.max_fields:
            raise StreamerError(too_many_fields(settings.max_fields).detail)
        self._layout = layout
        self._numerals = numerals
        self._max_bytes = settings.max_record_bytes
        self._held: list[bytes] = []  # From a line whose quoted cell is still open.

    def feed(self, raws: list[bytes], first_line: int, *, final: bool) -> Iterator[Points]:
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
        if self._layout.delimiter == SPACES or b'"' not in b"".join(raws):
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
        reader = self._reader(_text(raw) + "\n" for raw in window)
        try:
            return reader.line_num if len(next(reader)) == len(self._layout.names) and reader.line_num else 1
        except csv.Error as error:
            return None if "end of data" in str(error) and len(window) < MAX_LINES_IN_A_CELL else 1

    def _reader(self, lines: Iterator[str]) -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(lines, delimiter=self._layout.delimiter, skipinitialspace=True, strict=True)

    def parse(
        self, raws: Sequence[bytes], lines: Sequence[int] | None
    ) -> tuple[Points, dict[int, tuple[str, ...]]]:
        """The records' points, and the headers among them that name other columns, by place."""
        layout, width = self._layout, len(self._layout.names)
        faults = oversized(raws, self._max_bytes)
        rows = self._joined([b"" if at in faults else raw for at, raw in enumerate(raws)] if faults else raws)
        widths = np.fromiter(map(str.count, rows, repeat(_JOINT)), np.intp, len(rows)) + 1
        for at in np.flatnonzero(widths > width).tolist():
            cells = rows[at].split(_JOINT)
            if not "".join(cells[width:]).strip() or (layout.open_ended and is_word(cells[width - 1])):
                rows[at], widths[at] = _JOINT.join([*cells[: width - 1], " ".join(cells[width - 1 :])]), width
        fitting = np.flatnonzero(widths == width)
        cells_text, numbers = self._cells(rows if len(fitting) == len(rows) else pick(rows, fitting), width)
        # Only a line that is misshapen or has no number can be something other than a row of data.
        plain = np.zeros(len(rows), np.bool_)
        plain[fitting] = np.isfinite(numbers).any(axis=1)
        if any(map(str.isdigit, layout.names)):
            plain &= [_text(raw) not in layout.preamble for raw in raws]
        is_record, headers = np.ones(len(rows), np.bool_), {}
        for at in np.flatnonzero(~plain).tolist():
            if at in faults:
                continue
            line, cells = _text(raws[at]).lstrip("\ufeff"), rows[at].split(_JOINT)
            if header := self._as_header(cells):
                is_record[at] = False
                if header != layout.names or headers:
                    headers[at] = header
            elif not "".join(cells).strip() or line in layout.preamble or line.startswith("# "):
                is_record[at] = lines is None or (width == 1 and line == '""')
            elif widths[at] != width:
                faults[at] = Fault(
                    "malformed", f"the row has {widths[at]} cells, but the table has {width} columns"
                )
        if lines is None:
            faults |= dict.fromkeys(
                np.flatnonzero(~is_record).tolist(), Fault("no_numbers", "the row is a header")
            )
            is_record[:] = True
        places = np.flatnonzero(is_record)
        taken = np.flatnonzero(is_record[fitting])
        points = Points(
            FORMAT_NAMES.get(layout.delimiter, "CSV"), raws, fitting, [], faults, lines, typed=False
        )
        if len(places) < len(raws):
            renumbered = is_record.cumsum() - 1
            points.raws, points.lines = pick(raws, places), pick(lines or (), places)
            points.records = renumbered[fitting[taken]]
            points.faults = {int(renumbered[at]): fault for at, fault in faults.items()}
        if {"us", "sy", "id"} <= {*layout.names}:
            points.measured = frozenset({"id"})  # vmstat's idle time.
        points.columns = self._columns(cells_text, numbers, taken)
        return points, headers

    def _joined(self, raws: Sequence[bytes]) -> list[str]:
        """Each record with `_JOINT` between its cells."""
        delimiter = self._layout.delimiter
        text = _text(b"\n".join(raws)).replace(_JOINT, " ")
        if delimiter != SPACES and '"' not in text and text.count("\n") == len(raws) - 1:
            return text.replace(delimiter, _JOINT).split("\n")
        return [_JOINT.join(cells_of(_text(raw).replace(_JOINT, " "), delimiter)) for raw in raws]

    def _cells(self, rows: list[str], width: int) -> tuple[pl.Series, np.ndarray]:
        """All the cells row by row, and the plain numbers among them as (rows, width)."""
        if not rows:
            return pl.Series(dtype=pl.String), np.empty((0, width))
        text = _JOINT.join(rows)
        cell = pl.lit(text).str.split(_JOINT).explode()
        cells = pl.select(cell.str.strip_chars() if " " in text or "\t" in text else cell).to_series()
        numbers = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
        if (numerals := self._numerals) is not None:
            if numerals.mark is None and ("," in text or "." in text):
                numerals.infer(cells[: 200 * width], "comma" if self._layout.delimiter == ";" else None)
            if numerals.mark == "comma":
                numbers = _with_decimal_commas(cells)
        return cells, numbers.reshape(-1, width)

    def _columns(self, cells: pl.Series, numbers: np.ndarray, taken: np.ndarray) -> list[Column]:
        if not len(taken):
            return []
        rows, width = np.arange(len(taken)), numbers.shape[1]
        numbers = np.ascontiguousarray((numbers if len(taken) == len(numbers) else numbers[taken]).T)
        wordy = np.isnan(numbers).any(axis=1).tolist()

        def text(place: int) -> pl.Series:
            return cells.gather(taken * width + place)

        def listed(place: int) -> list[str]:
            return text(place).to_list()

        return [
            Column(name, rows, numbers[place], partial(listed, place), text(place) if wordy[place] else None)
            for place, name in enumerate(self._layout.names)
        ]

    def _as_header(self, cells: list[str]) -> tuple[str, ...] | None:
        """The names in a line that repeats the header, perhaps with other columns or in another order."""
        known = self._layout.names
        header = header_names(cells)
        if header[1:] == known[1:] and (len(known) > 1 or header == known):
            return known
        shared = len({*header} & {*known} - {"", *invented_names(cells)[1:]})
        return header if shared > 1 and 2 * shared >= len(known) and all(map(is_word, cells[1:])) else None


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

    def parse(self, raws: Sequence[bytes]) -> Points:
        points, _ = self._parser.parse([raw.rstrip(b"\r\n") for raw in raws], None)
        points.raws = raws
        return points


def _with_decimal_commas(cells: pl.Series) -> np.ndarray:
    """A cell with a point in it is left for `Numerals`, since that may mark thousands."""
    swapped = cells.str.replace_many([".", ","], ["_", "."])
    return swapped.cast(pl.Float64, strict=False).to_numpy()


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
