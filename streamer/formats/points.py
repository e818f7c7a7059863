"""What every parser gives: points as named columns, and the records that it refused."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.intp]

STATED_TIME = "(time)"  # The column of the times that an agent's format supplies.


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


@dataclass(slots=True)
class Points:
    format: str
    raws: Sequence[bytes]  # One per record.
    records: Rows  # Each point's place in `raws`.
    columns: list[Column]
    faults: dict[int, Fault] = field(default_factory=dict)  # By record, which loses all its points.
    lines: Sequence[int] | None = None  # Where each record starts in a text file.
    series: list[str | None] | None = None  # Each point's key, where its format has one.
    counters: list[tuple[str, ...]] | None = None  # Patterns that name each point's cumulative fields.
    typed: bool = True  # False for text tables, where the cell 1 could as well be "1".
    measured: frozenset[str] = frozenset()  # Fields that are measurements, whatever their names suggest.

    def refuse(self, rows: Rows, reason: str, detail: str) -> None:
        fault = Fault(reason, detail)
        for record in self.records[rows].tolist():
            self.faults.setdefault(record, fault)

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


def factorise(items: Sequence[Any]) -> tuple[list[Any], NDArray[np.int32]]:
    """The distinct items in order of appearance, and each item's place among them."""
    places: dict[Any, int] = defaultdict(count().__next__)
    index = np.fromiter(map(places.__getitem__, items), np.int32, len(items))
    return list(places), index


def groups(items: Sequence[Any]) -> list[tuple[Any, Rows]]:
    """Each distinct item, with the places where it stands."""
    if items and items.count(items[0]) == len(items):
        return [(items[0], np.arange(len(items)))]
    distinct, index = factorise(items)
    order = np.argsort(index, kind="stable")
    ends = np.bincount(index).cumsum().tolist()
    return [(item, order[start:end]) for item, start, end in zip(distinct, [0, *ends], ends, strict=False)]


def pick(items: Sequence[Any], places: NDArray[np.integer]) -> list[Any]:
    return list(map(items.__getitem__, places.tolist()))
