"""What moves between the stages: messages, then points as columns, then verdicts on them."""

from __future__ import annotations

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

FIRING, RESOLVED, ESCALATED = 1, 2, 3
ALERT_NAMES = {FIRING: "firing", RESOLVED: "resolved", ESCALATED: "escalated"}
RECOVERED, ADAPTED = 1, 2
CAUSE_NAMES = {RECOVERED: "recovered", ADAPTED: "adapted"}
STATED, SUSPECTED = 1, 2  # How a format marks a counter.
MAX_REASONS = 3
# Of trouble in a feature.
KINDS = ("range", "combination", "jump", "season", "shift", "noisy", "flat", "shape", "overdue", "limit")
KIND_NAMES = (*KINDS, "unknown")  # With the one that only a frozen model gives.


@dataclass(slots=True)
class Messages:
    """Consecutive undecoded messages of one Kafka partition."""

    partition: int
    offsets: NDArray[np.int64]
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    times: NDArray[np.datetime64]  # The broker's timestamps, in microseconds.


class Reject(NamedTuple):
    """A record that gave no point."""

    offset: int
    reason: str  # One of a fixed few: it becomes a metric label.
    detail: str
    raw: bytes
    line: int | None = None  # From 1, for text files and pipes.


class Raws(NamedTuple):
    """Records as they came, for a stage that may yet reject some."""

    offsets: NDArray[np.int64]  # Ascending.
    records: Sequence[bytes]
    lines: Sequence[int] | None

    def at(self, offset: int) -> tuple[bytes, int | None]:
        place = int(self.offsets.searchsorted(offset))
        return self.records[place], (self.lines and self.lines[place]) or None


@dataclass(slots=True)
class Batch:
    """Points in input order, one row each, and the records rejected among them."""

    offsets: NDArray[np.int64]  # The Kafka offset, or the record's number from 0.
    times: NDArray[np.datetime64]  # Microseconds, UTC; NaT where there is none.
    keys: Sequence[str]  # Distinct; a stream without keys has the one key "".
    key_index: NDArray[np.int32]  # Each row's place in `keys`.
    features: tuple[str, ...]
    values: NDArray[np.float64]  # (rows, columns); NaN where missing. See `places`.
    counters: NDArray[np.int8] | None = None  # Like `values`: 0, STATED or SUSPECTED.
    kept: pl.DataFrame | None = None  # Fields copied to the output.
    partition: int | None = None
    rejects: Sequence[Reject] = ()
    origins: NDArray[np.int32] | None = None  # Each row's input partition, if rows were routed to this one.
    # Like `values`: the events that each rests on, or 0. If negative, it is shown but not judged or learned.
    support: NDArray[np.float32] | None = None
    raws: Raws | None = None
    layout: NDArray[np.int32] | None = None  # `places`, if keys do not share their columns.

    def __len__(self) -> int:
        return len(self.offsets)

    def key(self, row: int) -> str:
        return self.keys[self.key_index[row]]

    @property
    def places(self) -> NDArray[np.int32]:
        """Like `values`: each cell's place in `features`, which is the same in all the rows of a key.

        As a rule, each feature has a column. But where thousands of series each have a name of their own,
        a key's features fill its first columns, and the spare ones have the place -1.
        """
        if self.layout is not None:
            return self.layout
        return np.broadcast_to(np.arange(len(self.features), dtype=np.int32), self.values.shape)

    def column(self, name: str) -> NDArray[np.float64]:
        """One feature's value in each row."""
        if name not in self.features:
            return np.full(len(self), np.nan)
        if self.layout is None:
            return self.values[:, self.features.index(name)]
        return np.fmax.reduce(np.where(self.layout == self.features.index(name), self.values, np.nan), axis=1)

    def names(self, row: int) -> Sequence[str]:
        """The features in a row's columns."""
        if self.layout is None:
            return self.features
        return [self.features[place] for place in self.layout[row].tolist() if place >= 0]


class Numbering(defaultdict[Any, int]):
    """Numbers items in order of appearance, within a batch or across many."""

    def __init__(self) -> None:
        super().__init__(itertools.count().__next__)

    def numbers(self, items: Sequence[Hashable]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, items), np.int32, len(items))

    @classmethod
    def of(cls, items: Sequence[Hashable]) -> tuple[list[Any], NDArray[np.int32]]:
        """The distinct items, and each item's place among them."""
        places = (numbering := cls()).numbers(items)
        return list(numbering), places


def groups(labels: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each distinct label with its positions, in order."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(order)]
    for start, end in itertools.pairwise(edges if len(order) else ()):
        yield int(ordered[start]), order[start:end]


class Reason(NamedTuple):
    """One feature's part in an anomaly, in the user's units."""

    feature: str
    value: float
    expected: float
    share: float
    kind: str


def reasons(features: Sequence[str], columns: Iterable[NDArray]) -> list[Reason]:
    """From one row of each of `Verdicts.why`."""
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [
        Reason(features[j], value, expected, share, KIND_NAMES[kind])
        for j, value, expected, share, kind in rows
        if j >= 0
    ]


class Verdicts(NamedTuple):
    """The detector's results for a batch, row for row."""

    score: NDArray[np.float64]  # Three decimals; NaN during warm-up and for a point with no values.
    anomaly: NDArray[np.bool_]
    strained: NDArray[np.bool_]  # A feature has stayed out of bounds, which keeps an incident open.
    alert: NDArray[np.int8]  # 0, FIRING, ESCALATED or RESOLVED.
    cause: NDArray[np.int8]  # RECOVERED or ADAPTED where an incident is resolved; else 0.
    opened_point: NDArray[np.int64]  # In an incident: the key's count of points when it fired. Else 0.
    opened_time: NDArray[np.datetime64]  # In an incident: the time of the point that fired.
    cluster: NDArray[np.int16]  # -1 where there is no score.
    cell: NDArray[np.int16]  # The map's best matching unit, row by row; -1 where there is no score.
    # (rows, MAX_REASONS), worst first, set on anomalies. With ADAPTED, the new levels and the old.
    why_feature: NDArray[np.int32]  # A place in the batch's features; -1 after the last reason.
    why_value: NDArray[np.float64]
    why_expected: NDArray[np.float64]
    why_share: NDArray[np.float64]
    why_kind: NDArray[np.int8]  # A place in KIND_NAMES.
    # Shaped like the batch's values if they were asked for, else with no rows.
    observed: NDArray[np.float64]  # The values as the model saw them: counters are rates.
    expected: NDArray[np.float64]
    low: NDArray[np.float64]  # The normal range.
    high: NDArray[np.float64]

    @property
    def why(self) -> tuple[NDArray, ...]:
        return self.why_feature, self.why_value, self.why_expected, self.why_share, self.why_kind


class Results(NamedTuple):
    """A batch with its verdicts: what sinks receive."""

    batch: Batch
    verdicts: Verdicts

    def why(self, row: int) -> list[Reason]:
        v = self.verdicts
        if not (v.anomaly[row] or v.cause[row] == ADAPTED):
            return []
        return reasons(self.batch.features, (column[row] for column in v.why))

    def incident_id(self, row: int) -> str:
        point, time = self.verdicts.opened_point[row], self.verdicts.opened_time[row].astype(np.int64)
        return incident_id(self.batch.key(row), int(point), int(time))


def incident_id(key: str, opened_point: int, opened_time: int) -> str:
    """The same from an incident's firing to its resolving, and on every replay."""
    return hashlib.blake2b(f"{opened_point} {opened_time} {key}".encode(), digest_size=8).hexdigest()
