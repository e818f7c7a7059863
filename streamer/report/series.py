"""One key's points, thinned for drawing, and its incidents, worst first."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamer import wording
from streamer.incidents import Incident, Rows, rows_of
from streamer.logs import printable
from streamer.report.recording import Floats, Recording

MAX_LISTED = 500  # Incidents in one key's table. All of them are marked on the plots.
CONTEXT_POINTS = 60  # Kept unthinned on each side of the worst incidents' peaks.


class Series:
    """`x` is in milliseconds since the epoch, or is the offset where the points have no times."""

    def __init__(self, recording: Recording, key: int) -> None:
        self._recording = recording
        self.rows = recording.rows_of(key)
        self.incidents = [recording.incidents[n] for n in np.flatnonzero(recording.incident_keys == key)]
        self.incidents.sort(key=lambda incident: -incident.peak.score)
        self._peaks = rows_of(incident.peak for incident in self.incidents)
        times = recording.times[self.rows]
        known = ~np.isnat(times)
        self.timed = bool(known.any() and times[known].min() < times[known].max())
        if self.timed:  # A point with no time stands with the one before it.
            before = np.maximum.accumulate(np.where(known, np.arange(len(times)), known.argmax()))
            self.x = times[before].astype(np.int64) / 1000
        else:
            self.x = recording.offsets[self.rows].astype(np.float64)
        self._order = np.argsort(self.x, kind="stable")

    def most_blamed(self, features: Sequence[str]) -> list[str]:
        """`features` by their share in the incidents' peaks, then in other anomalies, then input order."""
        recording = self._recording
        anomalies = self.rows[recording.anomaly[self.rows]]
        blame = recording.blame(anomalies)
        weight = recording.score[anomalies] * np.where(np.isin(anomalies, self._peaks), 1000, 1)
        given = blame.feature >= 0
        shares = np.nan_to_num(blame.share * weight[:, None])[given]
        totals = np.bincount(blame.feature[given], shares, len(recording.features))
        ranked, wanted = np.argsort(-totals, kind="stable").tolist(), set(features)
        return [recording.features[number] for number in ranked if recording.features[number] in wanted]

    def describe(self, features: Sequence[str], budget: int) -> dict[str, Any]:
        """What the page needs. Each line gets about `budget` points, and its anomalies besides."""
        recording, order, incidents = self._recording, self._order, self.incidents
        rows, x = self.rows[order], self.x[order]
        anomaly, score = recording.anomaly[rows], recording.score[rows]
        culprit = np.full(len(rows), -1)
        culprit[anomaly] = recording.blame(rows[anomaly]).feature[:, 0]
        context = self._context(budget // 2)
        kept = thin(score, anomaly | context, budget)
        score_line = _line(x[kept], score[kept], anomaly[kept])
        observed, expected = recording.values(self.rows, features)
        lines = []
        for column, name in enumerate(features):
            y, marked = observed[order, column], culprit == recording.features.index(name)
            kept = thin(y, marked | context, budget)
            usual = _pack(expected[order[kept], column])
            lines.append(_line(x[kept], y[kept], marked[kept]) | {"name": printable(name), "expected": usual})
        spans = np.array([(each.first.row, each.last_anomaly) for each in incidents], np.intp).reshape(-1, 2)
        ends = np.sort(self._x_of(spans.T), axis=0)
        ends = ends[:, np.argsort(ends[0])]
        return {
            "timed": self.timed,
            "range": [float(x[0]), float(x[-1])],
            "step": float(x[-1] - x[0]) / len(x) or 1,
            "warmUp": self._warm_up(),
            "score": score_line,
            "features": lines,
            "spans": {"from": _pack(ends[0]), "to": _pack(ends[1])},
            "incidents": [self._entry(incident) for incident in incidents[:MAX_LISTED]],
            "notes": self._notes(len(rows) > budget, bool(np.isnan(score).all())),
        }

    def _warm_up(self) -> list[float] | None:
        """The span before the first score, if the points came in order."""
        end = int(np.argmax(~np.isnan(self._recording.score[self.rows])))
        in_order = end and self.x[:end].max() <= self.x[end:].min()
        return [float(self.x[:end].min()), float(self.x[end])] if in_order else None

    def _x_of(self, rows: Rows) -> Floats:
        return self.x[np.searchsorted(self.rows, rows)]

    def _context(self, budget: int) -> NDArray[np.bool_]:
        """Which points, in drawing order, lie close to the worst incidents."""
        peaks = self._peaks[: budget // (2 * CONTEXT_POINTS)]
        places = np.searchsorted(self.x[self._order], self._x_of(peaks))
        near = np.zeros(len(self.x), np.bool_)
        near[np.clip(places[:, None] + np.arange(-CONTEXT_POINTS, CONTEXT_POINTS), 0, len(near) - 1)] = True
        return near

    def _entry(self, incident: Incident) -> dict[str, Any]:
        places = np.searchsorted(self.rows, [incident.first.row, incident.last_anomaly])
        begin, end = sorted(self.x[places].tolist())
        lasted = wording.count(int(places[1] - places[0]) + 1, "point")
        return {
            "from": begin,
            "to": end,
            "started": wording.moment(incident.first.time, incident.first.offset),
            "lasted": wording.span((end - begin) / 1000) if self.timed and end > begin else lasted,
            "anomalies": incident.anomalies,
            "peak": incident.peak.score,
            "open": not incident.resolved,
            "why": [
                [printable(reason.feature), wording.complaint(reason), f"{reason.share:.0%}"]
                for reason in incident.peak.why
            ],
        }

    def _notes(self, thinned: bool, unscored: bool) -> list[str]:
        notes = []
        if unscored:
            notes.append("No point has a score: a model needs about 100 points with values to warm up.")
        if thinned:
            notes.append("Lines are thinned to their highs and lows. Every anomaly is kept.")
        if late := int(np.count_nonzero(np.diff(self.x) < 0)):
            amount = wording.count(late, "place")
            notes.append(
                f"Time runs backwards in {amount}. Points are scored as they came, and drawn by time."
            )
        return notes


def thin(y: Floats, keep: NDArray[np.bool_], budget: int) -> Rows:
    """The places of about `budget` values that outline `y`, plus all of `keep`. NaN is left out."""
    present = np.flatnonzero(~np.isnan(y))
    if len(present) <= budget:
        return present
    stride = -(-2 * len(present) // budget)
    padded = np.pad(present, (0, -len(present) % stride), mode="edge").reshape(-1, stride)
    runs, each = y[padded], np.arange(len(padded))
    chosen = keep & ~np.isnan(y)
    for places in (padded[each, runs.argmin(axis=1)], padded[each, runs.argmax(axis=1)], present[[0, -1]]):
        chosen[places] = True
    return np.flatnonzero(chosen)


def _line(x: Floats, y: Floats, marked: NDArray[np.bool_]) -> dict[str, Any]:
    return {"x": _pack(x), "y": _pack(y), "marked": _pack(marked, "u1")}


def _pack(values: NDArray, dtype: str = "f8") -> dict[str, str]:
    """A browser reads base64 into a typed array far faster than it parses numbers."""
    return {dtype: base64.b64encode(values.astype("<" + dtype).tobytes()).decode()}
