"""A table's lines to cells."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from streamer.formats.points import as_text
from streamer.formats.times import DATE_COMMAND

SPACES = " "  # As a delimiter: any run of white space.

# One cell may hold spaces if it is quoted, is what `date` prints, or is a time with its date or its AM.
_ALIGNED = (
    rf'"[^"]*"|{DATE_COMMAND}'
    r"|(?:[0-9]+[-/.][0-9]+[-/.][0-9]+ )?[0-9][0-9]?:[0-9][0-9][^ \t]*(?: [AP]M)?|[^ \t]+"
)
_HELD = "\x1f"  # Stands for a delimiter inside a quoted cell while the line is split.


def cells_of(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return [cell.strip('"') for cell in re.findall(_ALIGNED, line)]
    if '"' in line:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            return [cell.strip() for cell in cells]
    return [cell.strip() for cell in line.split(delimiter)]


def split(raws: Sequence[bytes], delimiter: str) -> tuple[pl.Series, pl.Series]:
    """The cells of all the lines, end to end, and how many each line has."""
    text = as_text(b"\0".join(raws))
    texts = text.split("\0")
    lines = pl.Series(texts if len(texts) == len(raws) else map(as_text, raws), dtype=pl.String)
    quoted = '"' in text
    if delimiter == SPACES:
        rows = lines.str.extract_all(_ALIGNED)
        cells = rows.explode(empty_as_null=False)
        return cells.str.strip_chars('"') if quoted else cells, rows.list.len()
    rows = (_unquoted(lines, delimiter) if quoted else lines).str.split(delimiter)
    cells = rows.explode()
    if quoted:
        cells = cells.str.replace_all(_HELD, delimiter, literal=True)
    padded = " " in text or (delimiter != "\t" and "\t" in text) or not text.isascii()
    return cells.str.strip_chars() if padded else cells, rows.list.len()


def _unquoted(lines: pl.Series, delimiter: str) -> pl.Series:
    """Quotes that only surround cells are dropped. Those that do more are left to the csv module."""
    cell = f'(?:"[^"{delimiter}]*"|[^"{delimiter}]*)'
    places = (~lines.str.contains(f"^{cell}(?:[{delimiter}]{cell})*$")).arg_true()
    rows = (cells_of(line, delimiter) for line in lines.gather(places))
    mended = [delimiter.join(cell.replace(delimiter, _HELD) for cell in row) for row in rows]
    return lines.str.replace_all('"', "", literal=True).scatter(places, pl.Series(mended, dtype=pl.String))
