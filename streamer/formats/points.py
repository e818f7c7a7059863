"""What every parser gives: points as named columns, and the records that it refused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.intp]

STATED_TIME = "(time)"  # The column of the times that an agent's format supplies.
BUCKETS = "(buckets)"  # That of cumulative histograms, which is kept for `pipeline.intervals`.


class Fault(Exception):
    """Why a record gives no point. The reason is one of a fixed few: it becomes a metric label."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


class Column(NamedTuple):
    """A field, over the points that have it. A field of mixed types comes as several columns."""

    name: str
    rows: Rows  # Ascending.
    numbers: NDArray[np.float64]  # NaN where a cell is not a plain number.
    cells: Callable[[], list[Any]]  # The values as they came; wanted only for keys and kept fields.
    text: pl.Series | None = None  # The cells, if any is text other than a plain number.
    times: pl.Series | None = None  # The cells, if the format has a type for times.
    metadata: bool = False  # Describes the series: never learned.


class Scatter(NamedTuple):
    """The numbers of fields that differ from point to point. A column for each would cost too much."""

    names: list[str]
    places: NDArray[np.int32]  # Each number's place in `names`.
    rows: Rows
    numbers: NDArray[np.float64]
    cells: list[Any]  # The numbers as they came.


@dataclass(frozen=True, eq=False)
class Counters:
    """Patterns for the names of cumulative fields. It goes by identity, so series of one kind share one."""

    stated: tuple[str, ...] = ()  # The format says that they are.
    suspected: tuple[str, ...] = ()  # Only their names do, so the model goes by how they behave.


NO_COUNTERS, ALL_COUNTERS = Counters(), Counters(("*",))


@dataclass(slots=True, eq=False)
class AgentSeries:
    """What an agent's record says of its series. Readers make one for each series, not for each record."""

    format: str
    key: str
    tags: dict[str, Any]  # For `key` and `keep` to name; never learned.
    counters: Counters = NO_COUNTERS


PLAIN = AgentSeries("", "", {})  # Of a record that names none.


@dataclass(slots=True)
class Parsed:
    format: str
    raws: Sequence[bytes]  # One per record.
    records: Rows  # Each point's place in `raws`.
    columns: list[Column]
    faults: dict[int, Fault] = field(default_factory=dict)  # By record, which loses all its points.
    lines: Sequence[int] | None = None  # Where each record starts in a text file.
    scatters: list[Scatter] = field(default_factory=list)
    series: list[AgentSeries] | None = None  # Each point's, if the format has them.
    rounds: Rows | None = None  # In a command's columns, how many headers came before each point.
    key_fields: tuple[str, ...] = ()  # Those that a table's format declares to name its series.
    typed: bool = True  # False for text tables, where the cell 1 could as well be "1".
    measured: frozenset[str] = frozenset()  # Fields that are measurements, whatever their names suggest.

    def refuse(self, rows: Rows, reason: str, detail: str) -> None:
        fault = Fault(reason, detail)
        for record in self.records[rows].tolist():
            self.faults.setdefault(record, fault)

    def accepted(self) -> Rows:
        sound = np.ones(len(self.raws), np.bool_)
        sound[list(self.faults)] = False
        return np.flatnonzero(sound[self.records])

    def discard(self, records: list[int]) -> None:
        """Forget what proved not to be records at all, and gave no point."""
        if records:
            remaining = np.delete(np.arange(len(self.raws)), records)
            faults = self.faults.keys() - records
            self.faults = {int(remaining.searchsorted(record)): self.faults[record] for record in faults}
            self.records = remaining.searchsorted(self.records)
            self.raws = pick(self.raws, remaining)
            self.lines = self.lines and pick(self.lines, remaining)


def oversized(raws: Sequence[bytes], limit: int) -> dict[int, Fault]:
    if max(map(len, raws), default=0) <= limit:
        return {}
    fault = Fault("too_large", f"the record is over {limit:,} bytes; raise input.max_record_bytes")
    return {record: fault for record, raw in enumerate(raws) if len(raw) > limit}


def too_many_fields(limit: int) -> Fault:
    return Fault("too_many_fields", f"the record has over {limit:,} fields; raise input.max_fields")


def as_text(raw: bytes) -> str:
    """Bytes that are not UTF-8 show as `\\xfc`, so names that differ stay apart."""
    return raw.decode("utf-8-sig", "backslashreplace")


def pick(items: Sequence[Any], places: NDArray[np.integer]) -> list[Any]:
    return list(map(items.__getitem__, places.tolist()))
