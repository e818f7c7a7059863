"""Points to batches: finds each one's time, key and features, the same way for every format."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch, Messages, Raws, Reject
from streamer.formats.assembly import batching, events, finding, keying
from streamer.formats.assembly.batching import Heads, Values
from streamer.formats.assembly.dating import Dating, date
from streamer.formats.assembly.features import Features
from streamer.formats.assembly.roles import Rank, Role, Roles
from streamer.formats.assembly.survey import Survey
from streamer.formats.numerals import MISSING, Numerals
from streamer.formats.points import Parsed, Rows, as_text
from streamer.formats.times import TimeReader
from streamer.settings.input import Input

UPTIMES_END = np.datetime64("1980", "us")  # An earlier time in a message counts from a device's start.
CHECKED_POINTS = 50_000  # How many are searched for series that `key` mixes.
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


class Assembled(NamedTuple):
    heads: Heads
    values: Values
    accepted: Rows
    rejects: list[Reject]
    raws: Raws | None = None
    packed: bool = False  # See `batching.batches`. Windows want a column for each feature.

    def batches(self) -> list[Batch]:
        """At least one."""
        chosen = None if len(self.accepted) == len(self.heads.offsets) else self.accepted
        batches = list(batching.batches(self.heads, self.values, chosen, packed=self.packed))
        batches[0].rejects = self.rejects
        for batch in batches:
            batch.raws = self.raws
        return batches


class Assembler:
    """With `infer`, what the first points show (the order of dates, the units) holds for the rest."""

    def __init__(self, settings: Input, *, infer: bool) -> None:
        self.survey = Survey(settings)
        self.numerals = Numerals(settings.decimal, infer=infer)
        self.times = TimeReader(settings, infer=infer)
        self.key_text: Callable[[bytes], str] = lambda key: as_text(key).strip()
        self._found_times: dict[str, Rank] | None = None if infer else {}
        self.use_key(settings, settings.key)

    def use_key(self, settings: Input, fields: tuple[str, ...]) -> None:
        self.settings = msgspec.structs.replace(settings, key=fields)
        self.roles = Roles(self.settings, self._found_times)
        self.survey.key = ", ".join(fields)  # Where keys come from.
        self._features = Features(self.settings, self.roles, self.numerals, self.survey)

    def date(self, points: Parsed) -> Dating:
        """The first step, which is enough to tell whether a table is long."""
        self._features.gather(points)
        roles = self._roles_of(points)
        dating = date(points, roles, self.times)
        if self._found_times is None and len(points.records):
            self._found_times = (
                {} if points.series else finding.found_times(points, roles, dating, self.times)
            )
            if self._found_times:
                self.use_key(self.settings, self.settings.key)
                return self.date(points)
        return dating

    def assemble(
        self, points: Parsed, dating: Dating, offsets: NDArray[np.int64], messages: Messages | None = None
    ) -> Assembled:
        """`offsets` and `messages` go record for record with `points.raws`."""
        settings, survey = self.settings, self.survey
        self._features.gather(points)
        roles = self._roles_of(points)
        values = self._features.values(points, roles, dating)
        keys = keying.from_payloads(points, settings.key)
        if points.series and not survey.key:
            survey.key = "the format's own"
        if settings.window:
            values = batching.joined([values, *events.text_values(points, settings)])
        else:
            self._refuse_wordy(points, np.isnat(dating.times) & keys.absent())
        times = dating.times
        if messages is not None:
            undated = np.isnat(times) | ((times < UPTIMES_END) & (not settings.time))
            times = np.where(undated, messages.times[points.records], times)
            if settings.kafka_key and any(messages.keys) and keys.absent().any():
                keys = keying.with_kafka_keys(keys, points, messages, self.key_text)
                survey.key = survey.key or "the Kafka key"
        keying.refuse_long(keys, points)
        if settings.window:
            points.refuse(np.flatnonzero(np.isnat(times)), "bad_time", events.NO_TIME)
        heads = Heads(offsets[points.records], times, *keys, _kept(points, roles))
        if settings.key and not settings.window and survey.points < CHECKED_POINTS:
            survey.mixed = survey.mixed or keying.mixing(points, heads._replace(times=dating.times), values)
        accepted = points.accepted()
        survey.count(points.format, len(accepted), len(points.faults))
        lines = points.lines
        rejects = [
            Reject(
                int(offsets[at]), fault.reason, fault.detail, points.raws[at], (lines and lines[at]) or None
            )
            for at, fault in sorted(points.faults.items())
        ]
        raws = Raws(offsets, points.raws, lines) if settings.window else None
        return Assembled(heads, values, accepted, rejects, raws, packed=not settings.window)

    def _roles_of(self, points: Parsed) -> list[Role]:
        return [self.roles.of(column.name, column.name in points.measured) for column in points.columns]

    def _refuse_wordy(self, points: Parsed, wordy: NDArray[np.bool_]) -> None:
        """With no time, no key, no number and no gap where one would be, a record is not a point."""
        for scatter in points.scatters:
            wordy[scatter.rows] = False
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


def _kept(points: Parsed, roles: list[Role]) -> pl.DataFrame | None:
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
