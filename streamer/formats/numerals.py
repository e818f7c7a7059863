"""Numbers as people write them: 1.234,5 and 1,234.5 and 45% and $12."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.errors import StreamerError

EVIDENCE_CELLS = 2000
MISSING = r"(?i)^\s*(|[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|nil|nat|\\n|-+|\?|#[a-z/0]+[!?]?)\s*$"
_DRESSED = r"^[\s\p{Sc}(+\-\x{2212}]*[.,]?[0-9][0-9.,'\x{2019}\s]*([eE][-+]?[0-9]+)?[\s\p{Sc}%)]*$"
_DRESS = r"[\s\p{Sc}%)'\x{2019}]"
_SPACED_WRONGLY = r"[0-9]\s+([0-9]{1,2}([^0-9]|$)|[0-9]{4})|^[^(]*\)|\([^)]*$"
_EXPONENT = r"([eE][-+]?\d+)?$"
_WRITTEN_WITH = {
    "point": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?" + _EXPONENT,
    "comma": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?" + _EXPONENT,
}


class Numerals:
    """Reads the numbers that a plain cast cannot.

    1,234 and 1.234 depend on the decimal mark. With no `mark`, a table shows it by its other
    numbers. Messages stand alone, so nothing is inferred from one for the next.
    """

    def __init__(self, mark: str | None) -> None:
        self.mark = mark

    def infer(self, cells: pl.Series, usual: str | None) -> None:
        """Settle the mark by the cells that can be read one way only, or else take the `usual` one."""
        marked = cells.filter(cells.str.contains(r"^[^A-Za-z:]*[.,][0-9][^A-Za-z:]*$"))
        if not len(marked):
            return
        bare = _undressed(marked[:EVIDENCE_CELLS]).drop_nulls()
        point, comma = (bare.str.contains(_WRITTEN_WITH[mark]) for mark in ("point", "comma"))
        comma &= bare.str.contains(",", literal=True) | point  # 10.100.200.123 is no evidence.
        points, commas = (point & ~comma).sum(), (comma & ~point).sum()
        doubtful = bare.filter(point & comma & bare.str.contains(",", literal=True))
        if points != commas:
            self.mark = "point" if points > commas else "comma"
        elif len(doubtful) and usual:
            self.mark = usual
        elif len(doubtful):
            raise ambiguous(doubtful[0])

    def read(self, cells: pl.Series) -> NDArray[np.float64]:
        """NaN where a cell is no number, or could be two."""
        if not cells.str.contains(_DRESSED).any():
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
        return plain.cast(pl.Float64, strict=False).to_numpy()


def ambiguous(cell: str) -> StreamerError:
    return StreamerError(
        f'the mark in {cell!r} could be for decimals or thousands; set input.decimal to "comma" or "point"'
    )


def _undressed(cells: pl.Series) -> pl.Series:
    """Digits, marks and sign only; null where the cell is no number."""
    cell = pl.lit(cells)
    bare = cell.str.replace_all(_DRESS, "").str.replace(r"^[(\x{2212}]", "-")
    number = cell.str.contains(_DRESSED) & ~cell.str.contains(_SPACED_WRONGLY)
    return pl.select(pl.when(number).then(bare)).to_series()
