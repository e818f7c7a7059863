"""Numbers as people write them: 1.234,5 and 1,234.5 and 45% and $12 and 21.3 °C."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.errors import StreamerError
from streamer.formats import units
from streamer.formats.patterns import matching

EVIDENCE_CELLS = 2000
MISSING = r"(?i)^\s*(|[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|nil|nat|\\n|-+|\?|#[a-z/0]+[!?]?)\s*$"
MAY_BE_NUMBER = re.compile(rf"(?=.{{,80}}$)[\W\d]+([eE][-+]?\d+)?\W*?({units.PATTERN})?\s*")
_UNIT = rf"([0-9])\s*({units.PATTERN})\s*$"
_CURRENCY = "$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5"
_DRESSED = (
    rf"^[\s{_CURRENCY}(+\-\u2212]*[.,]?[0-9][0-9.,'\u2019\s]*([eE][-+]?[0-9]+)?"
    rf"([\s{_CURRENCY}%)]*|\s*({units.PATTERN})\s*)$"
)
_DRESS = rf"[\s{_CURRENCY}%)'\u2019]"
_SPACED_WRONGLY = r"[0-9]\s+([0-9]{1,2}([^0-9]|$)|[0-9]{4})|^[^(]*\)|\([^)]*$"
_EXPONENT = r"([eE][-+]?\d+)?$"
_WRITTEN_WITH = {
    "point": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?" + _EXPONENT,
    "comma": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?" + _EXPONENT,
}


class Numerals:
    """Reads the numbers that a plain cast cannot.

    1,234 and 1.234 depend on the decimal mark. With no `mark`, a table shows it by its other numbers.
    With `infer`, a field's first unit is its unit from then on. Messages stand alone, so nothing is
    inferred from one for the next, and they are read in the unit without its prefix.
    """

    def __init__(self, mark: str | None, *, infer: bool = False) -> None:
        self.mark = mark
        self._scales: dict[str, float] | None = {} if infer else None  # Of each field's first unit.

    def infer(self, cells: pl.Series, delimiter: str) -> None:
        """Settle the mark by the cells that can be read one way only, or else by the table's delimiter."""
        marked = cells.filter(matching(cells, r"[.,][0-9]") & are_numbers(cells))
        if not len(marked):
            return
        bare = _undressed(marked.gather_every(len(marked) // EVIDENCE_CELLS + 1)).drop_nulls()
        point, comma = (bare.str.contains(_WRITTEN_WITH[mark]) for mark in ("point", "comma"))
        has_comma = bare.str.contains(",", literal=True)
        comma &= has_comma | point  # 10.100.200.123 is no evidence.
        points, commas = float((point & ~comma).sum()), float((comma & ~point).sum())
        if delimiter != ";":  # Here 97.125 is seldom thousands, and one stray 1,5 must not make it so.
            points += float((point & comma & ~has_comma).sum()) / 4
        doubtful = bare.filter(point & comma & has_comma)
        if points != commas and (max(points, commas) >= 1 or not len(doubtful)):
            self.mark = "point" if points > commas else "comma"
        elif len(doubtful) and delimiter == ";":
            self.mark = "comma"
        elif len(doubtful):
            raise ambiguous(doubtful[0])

    def read(self, cells: pl.Series, field: str = "") -> NDArray[np.float64]:
        """NaN where a cell is no number, or could be two."""
        if not (dressed := are_numbers(cells)).any():
            return np.full(len(cells), np.nan)
        bare = _undressed(cells)
        point, comma = (bare.str.contains(_WRITTEN_WITH[mark]) for mark in ("point", "comma"))
        has_comma = bare.str.contains(",", literal=True)
        if self.mark == "comma":
            point &= ~comma
        else:
            comma &= has_comma
            if self.mark is None:
                point, comma = point & ~comma, comma & ~point
        with_point = bare.str.replace_all(",", "", literal=True)
        with_comma = bare.str.replace_many([".", ","], ["", "."])
        plain = pl.select(pl.when(point).then(with_point).when(comma).then(with_comma)).to_series()
        numbers = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
        if (measured := np.flatnonzero(dressed & matching(cells, _UNIT))).size:
            written = cells.gather(measured).str.extract(_UNIT, 2)
            scales = np.array(list(map(units.scale, written.to_list())))
            own = self._scales.setdefault(field, scales[0]) if self._scales is not None and field else 1.0
            numbers[measured] *= scales / own
        return numbers


def are_numbers(cells: pl.Series) -> NDArray[np.bool_]:
    return matching(cells, _DRESSED)


def are_missing(cells: pl.Series) -> NDArray[np.bool_]:
    return matching(cells, MISSING, null=True)


def ambiguous(cell: str) -> StreamerError:
    return StreamerError(
        f'the mark in {cell!r} could be for decimals or thousands; set input.decimal to "comma" or "point"'
    )


def _undressed(cells: pl.Series) -> pl.Series:
    """Digits, marks and sign only; null where the cell is no number."""
    cell = pl.lit(cells).str.replace(_UNIT, "${1}")
    bare = cell.str.replace_all(_DRESS, "").str.replace(r"^[(\x{2212}]", "-")
    number = cell.str.contains(_DRESSED) & ~cell.str.contains(_SPACED_WRONGLY)
    return pl.select(pl.when(number).then(bare)).to_series()
