"""Which of a point's fields are learned, and as what numbers."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Numbering, groups
from streamer.formats import names
from streamer.formats.assembly import batching
from streamer.formats.assembly.batching import Values
from streamer.formats.assembly.dating import Dating, holds_time
from streamer.formats.assembly.roles import FEATURE, TIME, Role, Roles
from streamer.formats.assembly.survey import EMPTY, TEXT, Survey
from streamer.formats.numerals import Numerals, are_missing
from streamer.formats.points import NO_COUNTERS, Column, Counters, Parsed, pick
from streamer.settings.input import Input

STATED, SUSPECTED = 1, 2  # In `Batch.counters`.
REMEMBERED_NAMES = 2**17
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}


class Features:
    def __init__(self, settings: Input, roles: Roles, numerals: Numerals, survey: Survey) -> None:
        self._settings, self._roles, self._numerals, self._survey = settings, roles, numerals, survey
        self._plain: set[str] = set()  # Names of scattered numbers that are features and nothing else.

    def gather(self, points: Parsed) -> None:
        """Leave only plain features scattered: make columns of the numbers that may be needed otherwise."""
        if len(self._plain) > REMEMBERED_NAMES:
            self._plain.clear()
        for at, scatter in enumerate(points.scatters):
            if self._plain.issuperset(scatter.names):
                continue
            uses = np.array([name in self._plain or self._scattered_use(name) for name in scatter.names], int)
            needed = np.flatnonzero(uses[scatter.places] < 0)
            for place, some in groups(scatter.places[needed]):
                its = needed[some]
                cells = pick(scatter.cells, its).copy
                points.columns.append(
                    Column(scatter.names[place], scatter.rows[its], scatter.numbers[its], cells)
                )
            points.scatters[at] = scatter._replace(
                numbers=np.where(uses[scatter.places] > 0, scatter.numbers, np.nan)
            )

    def _scattered_use(self, name: str) -> int:
        """1 for a plain feature, 0 for a field of no use, and -1 for one that needs a column."""
        role = self._roles.of(name)
        if role.kept or not role.is_plain() or name in (*self._settings.key, *self._settings.text_fields):
            return -1
        self._survey.note(name, role.unlearned or FEATURE)
        if not role.unlearned:
            self._plain.add(name)
        return not role.unlearned

    def values(self, points: Parsed, roles: list[Role], dating: Dating) -> Values:
        for name in dating.sources:
            self._survey.note(name, TIME)
        scattered = (Values(*scatter[:4]) for scatter in points.scatters)
        values = batching.joined([*_stacked(list(self._of_columns(points, roles, dating))), *scattered])
        present = np.isfinite(values.numbers)
        if self._settings.missing:
            present &= ~np.isin(values.numbers, self._settings.missing)
        return self._marked(values if present.all() else values.at(present), points)

    def _of_columns(self, points: Parsed, roles: list[Role], dating: Dating) -> Iterator[Column]:
        for column, role in zip(points.columns, roles, strict=True):
            name = column.name
            if role.unlearned or (column.metadata and name not in self._settings.number_fields):
                self._survey.note(name, role.unlearned or "metadata")
                continue
            if column.text is None and role.is_plain() and self._survey.uses.get(name) == FEATURE:
                yield column  # There is nothing to work out, or to say.
                continue
            if (timed := holds_time(column, role, dating)).all():
                if name not in dating.sources:
                    self._survey.note(name, "a time")
                continue
            numbers = self._numbers(column)
            if timed.any():
                numbers = np.where(timed, np.nan, numbers)
            if (found := np.isfinite(numbers)).any():
                self._survey.note(name, FEATURE)
                yield column._replace(numbers=numbers)
            else:
                self._survey.note(name, EMPTY if column.text is None else TEXT)
            if column.text is not None and self._survey.watches(name) and not found.all():
                self._warn_of_text(points, column, column.text, ~found & ~timed)

    def _numbers(self, column: Column) -> NDArray[np.float64]:
        numbers, text = column.numbers, column.text
        if text is None or not (unread := np.isnan(numbers)).any():
            return numbers
        text = text if unread.all() else text.filter(unread)
        numbers = numbers.copy()
        numbers[unread] = self._numerals.read(text, column.name)
        if column.name in (*self._settings.features, *self._settings.number_fields):
            flags = text.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Float64)
            numbers[unread] = np.fmin(numbers[unread], flags.to_numpy())
        return numbers

    def _marked(self, values: Values, points: Parsed) -> Values:
        """With the marks of counters, worked out once for each name and kind of series."""
        if points.series is None:
            return values
        each = [series.counters for series in points.series]
        if each.count(each[0]) < len(each):
            kinds, kind_of = Numbering.of(each)
            pairs = kind_of[values.rows].astype(np.int64) * len(values.names) + values.places
            distinct, pair_of = np.unique(pairs, return_inverse=True)
        elif each[0] is NO_COUNTERS:
            return values
        else:
            kinds, distinct, pair_of = each[:1], np.arange(len(values.names)), values.places.astype(np.intp)
        its_kinds, places = np.divmod(distinct, max(len(values.names), 1))
        its_names = pick(values.names, places)
        marks = np.fromiter(map(_mark, its_names, pick(kinds, its_kinds)), np.int8, len(distinct))
        if len(self._survey.counters) < REMEMBERED_NAMES:
            self._survey.counters.update(pick(its_names, np.flatnonzero(marks)))
        return values._replace(counters=marks[pair_of])

    def _warn_of_text(
        self, points: Parsed, column: Column, text: pl.Series, unread: NDArray[np.bool_]
    ) -> None:
        for place in np.flatnonzero(unread & ~are_missing(text)).tolist():
            record = int(points.records[column.rows[place]])
            if record not in points.faults:
                where = f"Line {points.lines[record]}: " if points.lines else ""
                message = f"{where}{column.name!r} holds {text[place][:60]!r}, which is not a number"
                self._survey.warn(column.name, f"{message}; such values count as missing")
                return


def _stacked(columns: list[Column]) -> Iterator[Values]:
    if columns:
        distinct, places = Numbering.of([column.name for column in columns])
        rows = np.concatenate([column.rows for column in columns])
        numbers = np.concatenate([column.numbers for column in columns])
        yield Values(distinct, places.repeat([len(column.rows) for column in columns]), rows, numbers)


@lru_cache(maxsize=REMEMBERED_NAMES)
def _mark(name: str, counters: Counters) -> int:
    if names.matches(name, counters.stated):
        return STATED
    return SUSPECTED if names.matches(name, counters.suspected) else 0
