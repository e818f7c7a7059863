"""Incidents, made from the verdict columns for the notifier, the terminal, the report and `evaluate`."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import CAUSE_NAMES, ESCALATED, FIRING, RESOLVED, Reason, Results

Rows = NDArray[np.intp]


class Moment(NamedTuple):
    """One point of an incident."""

    row: int
    offset: int
    time: np.datetime64
    score: float
    why: tuple[Reason, ...]  # Empty unless it is an anomaly, or ends an incident that adapted.


@dataclass(slots=True)
class Incident:
    """As much of an incident as has been seen. Rows count the points of all the batches so far."""

    id: str
    key: str
    opened: np.datetime64  # The time of the point that fired, whether or not that was seen.
    first: Moment
    peak: Moment  # The highest anomaly; `first` if none was seen.
    last_anomaly: int  # A row; `first`'s if none was seen.
    last: int
    anomalies: int
    fired: bool  # Whether `first` is the point that fired.
    resolved: bool
    escalations: list[Moment]
    cause: str | None  # Once it is resolved: "recovered" or "adapted".
    levels: tuple[Reason, ...]  # If it adapted: each new level as the value, and the old as expected.

    @property
    def status(self) -> str:
        return self.cause or ("escalated" if self.escalations else "firing")

    def extend(self, later: "Incident") -> None:
        """Add what a later batch showed of it."""
        if later.anomalies:
            self.last_anomaly = later.last_anomaly
            if not self.anomalies or later.peak.score > self.peak.score:
                self.peak = later.peak
        self.escalations += later.escalations
        self.cause, self.levels = later.cause, later.levels
        self.last, self.anomalies, self.resolved = (
            later.last,
            self.anomalies + later.anomalies,
            later.resolved,
        )


class Incidents:
    """Those that a batch has points of, in order of appearance. `start` points came before the batch.

    A storm has thousands, so choose by the columns, which are as in `Incident` but hold rows of
    the batch, and index only those that are wanted.
    """

    def __init__(self, results: Results, start: int = 0) -> None:
        self._results, self._start = results, start
        key, v = results.batch.key_index, results.verdicts
        rows = np.flatnonzero(v.opened_point > 0)
        rows = rows[np.argsort(key[rows], kind="stable")]
        begins = (np.diff(key[rows], prepend=-1) != 0) | (np.diff(v.opened_point[rows], prepend=0) != 0)
        begins[1:] |= v.alert[rows[:-1]] == RESOLVED
        starts, anomaly = np.flatnonzero(begins), v.anomaly[rows]
        order = np.argsort(rows[starts])
        height = np.where(anomaly, v.score[rows], 0)
        at_peak = height == np.maximum.reduceat(height, starts)[np.cumsum(begins) - 1]
        self.first = rows[starts][order]
        self.peak = np.minimum.reduceat(np.where(at_peak, rows, len(key)), starts)[order]
        self.last_anomaly = np.maximum(np.maximum.reduceat(rows * anomaly, starts)[order], self.first)
        self.last = np.maximum.reduceat(rows, starts)[order]
        self.anomalies = np.add.reduceat(anomaly.astype(np.int64), starts)[order]
        self.key = key[self.first]  # A place in the batch's keys.
        self.fired, self.resolved = v.alert[self.first] == FIRING, v.alert[self.last] == RESOLVED
        self._escalations: dict[int, list[int]] = {}  # Rows, by the incident's first.
        places = np.flatnonzero(v.alert[rows] == ESCALATED)
        firsts = rows[starts[np.searchsorted(starts, places, "right") - 1]]
        for first, row in zip(firsts.tolist(), rows[places].tolist(), strict=True):
            self._escalations.setdefault(first, []).append(row)

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, number: int) -> Incident:
        row, peak = int(self.first[number]), int(self.peak[number])
        first, last = self._moment(row), int(self.last[number])
        cause = CAUSE_NAMES.get(int(self._results.verdicts.cause[last]))
        return Incident(
            id=self._results.incident_id(row),
            key=self._results.batch.key(row),
            opened=self._results.verdicts.opened_time[row],
            first=first,
            peak=first if peak == row else self._moment(peak),
            last_anomaly=self._start + int(self.last_anomaly[number]),
            last=self._start + last,
            anomalies=int(self.anomalies[number]),
            fired=bool(self.fired[number]),
            resolved=bool(self.resolved[number]),
            escalations=[self._moment(each) for each in self._escalations.get(row, ())],
            cause=cause,
            levels=tuple(self._results.why(last)) if cause else (),
        )

    def of_keys(self, keys: Container[str]) -> NDArray[np.bool_]:
        names = map(self._results.batch.keys.__getitem__, self.key.tolist())
        return np.fromiter(map(keys.__contains__, names), np.bool_, len(self))

    def _moment(self, row: int) -> Moment:
        batch, verdicts = self._results
        offset, score = int(batch.offsets[row]), float(verdicts.score[row])
        return Moment(self._start + row, offset, batch.times[row], score, tuple(self._results.why(row)))


class IncidentLog:
    """All the incidents of a run, in order of appearance, each joined across batches."""

    def __init__(self) -> None:
        self.incidents: list[Incident] = []
        self._open: dict[str, Incident] = {}  # By id.
        self._points = 0

    def add(self, results: Results) -> None:
        found = Incidents(results, self._points)
        self._points += len(results.batch)
        for part in map(found.__getitem__, range(len(found))):
            if (incident := self._open.pop(part.id, None)) and not part.fired:
                incident.extend(part)
            else:
                self.incidents.append(incident := part)
            if not incident.resolved:
                self._open[incident.id] = incident


def rows_of(moments: Iterable[Moment]) -> Rows:
    return np.fromiter((moment.row for moment in moments), np.intp)
