"""One key's points, thinned for drawing, and its incidents, worst first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamer import wording
from streamer.batch import KINDS, Reason
from streamer.incidents import Incident, Moment, Rows, rows_of
from streamer.logs import printable
from streamer.report.lines import Mask, line, pack
from streamer.report.recording import Floats, Recording

MAX_LISTED = 500  # Incidents in one key's table. All of them are marked on the plots.
CONTEXT_POINTS = 60  # Kept unthinned on each side of the worst incidents' peaks.
MAX_ESCALATIONS = 5  # Listed for one incident: the last.
SPARE_POINTS = 200  # For a line that is drawn only because some lesser incident blames it.


class KeySeries:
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

    def blamed_in_table(self) -> list[str]:
        """The features that the listed incidents name, the worst's first."""
        moments = (
            each
            for incident in self.incidents[:MAX_LISTED]
            for each in (incident.peak, *incident.escalations)
        )
        return list(dict.fromkeys(reason.feature for each in moments for reason in each.why))

    def describe(self, features: Sequence[str], spare: Sequence[str], budget: int) -> dict[str, Any]:
        """What the page needs. Each of `features` gets about `budget` points, and its anomalies besides."""
        recording, order, incidents = self._recording, self._order, self.incidents
        rows, x = self.rows[order], self.x[order]
        score, context = recording.score[rows], self._context(budget // 2)
        lines = [self._feature(name, context, budget) for name in features]
        lines += [self._feature(name, np.zeros_like(context), SPARE_POINTS) for name in spare]
        spans = np.array([(each.first.row, each.last_anomaly) for each in incidents], np.intp).reshape(-1, 2)
        ends = np.sort(self._x_of(spans.T), axis=0)
        ends = ends[:, np.argsort(ends[0])]
        return {
            "timed": self.timed,
            "range": [float(x[0]), float(x[-1])],
            "step": float(x[-1] - x[0]) / len(x) or 1,
            "warmUp": self._warm_up(),
            "score": line(x, score, recording.anomaly[rows], context, budget),
            "features": lines,
            "spans": {"from": pack(ends[0]), "to": pack(ends[1])},
            "incidents": [self._entry(incident) for incident in incidents[:MAX_LISTED]],
            "notes": self._notes(len(rows) > budget, any(each["rate"] for each in lines)),
        }

    def _feature(self, name: str, context: Mask, budget: int) -> dict[str, Any]:
        recording, order = self._recording, self._order
        y, expected, low, high = recording.values(self.rows, [name])[:, order, 0]
        anomalies = np.flatnonzero(recording.anomaly[self.rows[order]])
        blame = recording.blame(self.rows[order[anomalies]])
        among, rank = np.nonzero(blame.feature == recording.features.index(name))
        marked, keep = np.zeros_like(context), context.copy()
        marked[anomalies[among[rank == 0]]] = keep[anomalies[among]] = True
        # A reason may go by another forecast than the band's. Plot and table must give one figure.
        forecast = blame.kind[among, rank] != KINDS.index("limit")
        expected[anomalies[among[forecast]]] = blame.expected[among, rank][forecast]
        drawn = line(self.x[order], y, marked, keep, budget, expected=expected, low=low, high=high)
        unit = "per second" if self.timed else "per point"
        return drawn | {"name": printable(name), "rate": recording.is_rate(self.rows, name) and unit}

    def _warm_up(self) -> list[float] | None:
        """The span before the first score, if the points came in order."""
        end = int(np.argmax(~np.isnan(self._recording.score[self.rows])))
        in_order = end and self.x[:end].max() <= self.x[end:].min()
        return [float(self.x[:end].min()), float(self.x[end])] if in_order else None

    def _x_of(self, rows: Rows) -> Floats:
        return self.x[np.searchsorted(self.rows, rows)]

    def _context(self, budget: int) -> Mask:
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
            "id": incident.id,
            "from": begin,
            "to": end,
            "started": wording.moment(incident.first.time, incident.first.offset),
            "lasted": wording.span((end - begin) / 1000) if self.timed and end > begin else lasted,
            "anomalies": incident.anomalies,
            "peak": incident.peak.score,
            "open": not incident.resolved,
            "status": incident.status,
            "why": _reasons(incident.peak.why),
            "escalations": [self._escalation(each) for each in incident.escalations[-MAX_ESCALATIONS:]],
            "levels": wording.new_levels(incident.levels) if incident.levels else "",
        }

    def _escalation(self, moment: Moment) -> dict[str, Any]:
        return {
            "x": float(self._x_of(rows_of([moment]))[0]),
            "at": wording.moment(moment.time, moment.offset),
            "score": moment.score,
            "why": _reasons(moment.why),
        }

    def _notes(self, thinned: bool, rates: bool) -> list[str]:
        notes = []
        if np.isnan(self._recording.score[self.rows]).all():
            notes.append("No point has a score: the model was still warming up.")
        if rates:
            notes.append("A counter is learned and drawn as its rate, not as the total in the input.")
        if thinned:
            notes.append("Lines are thinned to their highs and lows. Every anomaly is kept.")
        if late := int(np.count_nonzero(np.diff(self.x) < 0)):
            amount = wording.count(late, "place")
            notes.append(
                f"Time runs backwards in {amount}. Points are scored as they came, and drawn by time."
            )
        return notes


def _reasons(why: Sequence[Reason]) -> list[list[str]]:
    return [[printable(reason.feature), wording.complaint(reason), f"{reason.share:.0%}"] for reason in why]
