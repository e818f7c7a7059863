"""A table's cells as numbers, by the decimal mark that its own columns show."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.formats.assembly.roles import Roles
from streamer.formats.numerals import Numerals, ambiguous, are_missing, are_numbers
from streamer.formats.points import Column, Rows
from streamer.formats.tables.layout import Layout


class TableNumbers:
    def __init__(self, roles: Roles, numerals: Numerals | None) -> None:
        self._roles, self._numerals = roles, numerals
        self._wordy: set[str] = set()  # Columns that have shown themselves to be text.

    def of(
        self, layout: Layout, cells: pl.Series, raws: Sequence[bytes], starts: Rows
    ) -> NDArray[np.float64]:
        """`starts` has the place of each whole row's first cell."""
        if (numerals := self._numerals) is not None:
            marks = b'."' if layout.delimiter == "," else b".,"
            if numerals.mark is None and len(starts) and any(map(b"".join(raws).__contains__, marks)):
                numerals.infer(self._learned(layout.names, cells, starts), layout.delimiter)
            if numerals.mark == "comma":  # A cell with a point is left for later: that may mark thousands.
                cells = cells.str.replace_many([".", ","], ["_", "."])
        return cells.cast(pl.Float64, strict=False).to_numpy()

    def _learned(self, names: Sequence[str], cells: pl.Series, starts: Rows) -> pl.Series:
        """The cells of the columns that are learned and mostly hold numbers. Only they show the mark."""
        wanted = [
            at for at, name in enumerate(names) if not (self._roles.of(name).unlearned or name in self._wordy)
        ]
        places = np.array(wanted, np.intp)[:, None] + starts
        sample = cells.gather(places[:, :: len(starts) // 200 + 1].ravel())
        shape = (len(wanted), len(sample) // max(len(wanted), 1))
        numbers, gaps = (kind(sample).reshape(shape).sum(axis=1) for kind in (are_numbers, are_missing))
        words = shape[1] - numbers - gaps
        self._wordy.update(
            names[at] for at, wordy in zip(wanted, (words > numbers) & (words > 2), strict=True) if wordy
        )
        return cells.gather(places[words <= numbers].ravel())

    def refuse_grouped(self, columns: list[Column]) -> None:
        """987 beside 1.234, where commas may be the decimal mark, is likely 1234 but cannot be known."""
        for column in columns if self._numerals and self._numerals.mark is None else ():
            if self._roles.of(column.name).unlearned:
                continue
            numbers = np.nan_to_num(column.numbers, posinf=0, neginf=0)
            fractional = numbers % 1 > 0
            if fractional.any() and numbers[~fractional].max(initial=0) > 10 * numbers[fractional].max():
                raise ambiguous(column.cells()[fractional.argmax()])
