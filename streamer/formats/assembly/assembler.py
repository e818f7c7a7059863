"""Points to batches: finds each one's time, key and features, the same way for every format."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch, Messages, Reject
from streamer.formats import names
from streamer.formats.assembly import batching, keying
from streamer.formats.assembly.batching import Feature
from streamer.formats.assembly.dating import RECENT_EPOCH, Dating, date
from streamer.formats.assembly.roles import FEATURE, TIME, Role, Roles
from streamer.formats.assembly.survey import EMPTY, TEXT, Survey
from streamer.formats.numerals import MISSING, Numerals
from streamer.formats.points import Column, Points, factorise
from streamer.formats.times import TimeReader
from streamer.settings.input import Input

UPTIMES_END = np.datetime64("1980", "us")  # An earlier time in a message counts from a device's start.
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}


class Assembler:
    def __init__(self, settings: Input, *, infer: bool) -> None:
        self.survey = Survey(settings)
        self.numerals = Numerals(settings.decimal)
        self._settings = settings
        self._roles = Roles(settings)
        self._times = TimeReader(settings, infer=infer)

    def batches(
        self, points: Points, offsets: NDArray[np.int64], messages: Messages | None = None
    ) -> list[Batch]:
        """`offsets` and `messages` go record for record with `points.raws`."""
        roles = [self._roles.of(column.name, column.name in points.measured) for column in points.columns]
        dating = date(points, roles, self._times)
        features = list(self._features(points, roles, dating))
        point_keys = keying.from_payloads(points, self._settings.key)
        if points.series and not self.survey.key:
            self.survey.key = "the format's own"
        self._refuse_wordy(points, np.isnat(dating.times) & point_keys.absent())
        times = dating.times
        if messages is not None:
            undated = np.isnat(times) | ((times < UPTIMES_END) & (self._settings.time is None))
            times = np.where(undated, messages.times[points.records], times)
            if self._settings.kafka_key and any(messages.keys) and point_keys.absent().any():
                point_keys = keying.with_kafka_keys(point_keys, points, messages)
                self.survey.key = self.survey.key or "the Kafka key"
        keying.refuse_long(point_keys, points)
        sound = np.ones(len(points.raws), np.bool_)
        sound[list(points.faults)] = False
        accepted = np.flatnonzero(sound[points.records])
        kept = _kept(points, roles) if self._settings.keep else None
        batches = []
        for rows, part in batching.parts(accepted, features):
            distinct, key_index = point_keys.of(rows)
            batch = Batch(
                offsets[points.records[rows]], times[rows], distinct, key_index, *batching.table(rows, part)
            )
            batch.kept = None if kept is None else kept[rows]
            batch.partition = messages.partition if messages else None
            batches.append(batch)
        lines = points.lines
        batches[0].rejects = [
            Reject(
                int(offsets[at]), fault.reason, fault.detail, points.raws[at], (lines and lines[at]) or None
            )
            for at, fault in sorted(points.faults.items())
        ]
        self.survey.points += len(accepted)
        if len(accepted):
            self.survey.formats[points.format] = None
            self.survey.announce()
        return batches

    def _features(self, points: Points, roles: list[Role], dating: Dating) -> Iterator[Feature]:
        for name in dating.sources:
            self.survey.note(name, TIME)
        patterns, kinds = factorise(points.counters) if points.counters else ([], None)
        for column, role in zip(points.columns, roles, strict=True):
            name = column.name
            if column.metadata or role.unlearned:
                self.survey.note(name, role.unlearned or "metadata")
                continue
            if name in dating.sources and dating.sources[name][column.rows].all():
                continue
            values = self._values(column)
            if role.time_rank and names.time_rank(name):  # It may be a time or a duration.
                timed = dating.sources[name][column.rows] if name in dating.sources else False
                values = np.where(timed | (values >= RECENT_EPOCH), np.nan, values)
            found = np.isfinite(values)
            complete = found.all()
            if not complete and not found.any():
                self.survey.note(name, EMPTY if column.text is None else TEXT)
            else:
                self.survey.note(name, FEATURE)
                counters = None if kinds is None else _cumulative(name, patterns, kinds[column.rows])
                if counters is not None:
                    self.survey.counters.add(name)
                yield Feature(
                    name, column.rows, values if complete else np.where(found, values, np.nan), counters
                )
            if not complete and column.text is not None and self.survey.watches(name):
                self._warn_of_text(points, column, column.text, ~found)

    def _values(self, column: Column) -> NDArray[np.float64]:
        values, text = column.numbers, column.text
        if text is None or not (unread := np.isnan(values)).any():
            return values
        text = text if unread.all() else text.filter(unread)
        values = values.copy()
        values[unread] = self.numerals.read(text)
        if column.name in self._settings.features:
            flags = text.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Float64)
            values[unread] = np.fmin(values[unread], flags.to_numpy())
        return values

    def _warn_of_text(
        self, points: Points, column: Column, text: pl.Series, unread: NDArray[np.bool_]
    ) -> None:
        places = np.flatnonzero(unread & ~text.str.contains(MISSING).fill_null(True).to_numpy())
        for place in places.tolist():
            record = int(points.records[column.rows[place]])
            if record not in points.faults:
                where = f"Line {points.lines[record]}: " if points.lines else ""
                message = f"{where}{column.name!r} holds {text[place][:60]!r}, which is not a number"
                self.survey.warn(column.name, f"{message}; such values count as missing")
                return

    def _refuse_wordy(self, points: Points, wordy: NDArray[np.bool_]) -> None:
        """With no time, no key, no number and no gap where one would be, a record is not a point."""
        data = (column for column in points.columns if not column.metadata) if wordy.any() else ()
        for column in sorted(data, key=lambda column: column.text is not None):
            if not wordy.any():
                return
            wordy[column.rows[np.isfinite(column.numbers) | (column.text is None)]] = False
            if column.text is not None and (left := wordy[column.rows]).any():
                text = column.text.filter(left)
                gap = text.str.contains(f"{MISSING}|^(true|false)$").fill_null(True).to_numpy()
                wordy[column.rows[left][gap | np.isfinite(self.numerals.read(text))]] = False
        points.refuse(np.flatnonzero(wordy), "no_numbers", "the record holds no number")


def _cumulative(name: str, patterns: list[Any], kinds: NDArray[np.int32]) -> NDArray[np.bool_] | None:
    marked = [kind for kind in np.unique(kinds).tolist() if names.matches(name, patterns[kind])]
    return np.isin(kinds, marked) if marked else None


def _kept(points: Points, roles: list[Role]) -> pl.DataFrame | None:
    """Each kept value as JSON text, so that its type does not depend on the points around it."""
    kept: dict[str, NDArray[Any]] = {}
    for column, role in zip(points.columns, roles, strict=True):
        if role.kept:
            cells = kept.setdefault(column.name or "unnamed", np.full(len(points.records), None, object))
            cells[column.rows] = [_as_json(cell, points.typed) for cell in column.cells()]
    return (
        pl.DataFrame([pl.Series(name, cells.tolist(), pl.String) for name, cells in kept.items()])
        if kept
        else None
    )


def _as_json(cell: Any, typed: bool) -> str | None:
    if not typed and (not cell or _JSON_NUMBER.fullmatch(cell)):
        return cell or None
    return None if cell is None else msgspec.json.encode(cell).decode()
