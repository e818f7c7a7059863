"""Decides which of a partition's incidents page: those that are open at the present."""

from collections import OrderedDict
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamer.batch import FIRING, Results
from streamer.notify.alert import Alert, Cause, Notice
from streamer.notify.desk import Desk
from streamer.notify.rows import ages, last_rows, seconds

# A feed can be live though its times are old: it is delayed, or its time zone is wrong. Its points
# then keep their age as the clock runs, where a replay's get younger.
PACE_SECONDS = 10.0
PACE_TOLERANCE = 0.25
LONGEST_DELAY_SECONDS = 2 * 86_400.0


@dataclass(slots=True)
class Incident:
    alert: Alert
    heard: float  # When its key last reported, by the wall clock; if it is held, when `age` was noted.
    age: float = 0.0


class Incidents:
    def __init__(self, partition: int | None, desk: Desk) -> None:
        self.open: dict[str, Incident] = {}  # Those that have paged, by key.
        self.held: OrderedDict[str, Incident] = OrderedDict()  # Those that may yet.
        self.current = False  # Whether an open one has been seen at the present.
        self._partition = partition
        self._desk = desk
        self._settings = desk.settings

    def observe(self, results: Results, now: float) -> None:
        batch, verdicts = results
        rows = np.flatnonzero(verdicts.alert)
        for row, age in zip(rows.tolist(), ages(batch.times[rows], now).tolist(), strict=True):
            if verdicts.alert[row] == FIRING:
                self._fire(results, row, age, now)
            else:
                self._resolve(results, row, age, now)
        if self.open or self.held:
            self._follow(results, now)
        if verdicts.anomaly.any():
            self._adopt(results, now)

    def expire(self, now: float) -> None:
        """Close the incidents whose keys have stopped reporting, since no point will."""
        for key, incident in list(self.open.items()):
            if now - incident.heard > self._settings.expire_seconds:
                self._close(key, "expired", now, now)

    def _fire(self, results: Results, row: int, age: float, now: float) -> None:
        crowded = min(len(self.open), len(self.held)) >= self._settings.max_alerts
        if crowded and age <= self._settings.max_age_seconds and results.batch.key(row) not in self.open:
            self.held.pop(results.batch.key(row), None)
            self._desk.withhold("limit")  # `_adopt` finds it again when there is room.
            return
        alert = self._alert(results, row, now)
        if (known := self.open.get(alert.key)) and known.alert.id == alert.id:
            return
        self._close(alert.key, "reset", now, now)
        self.held[alert.key] = Incident(alert, now, age)
        if age > self._settings.max_age_seconds:
            self._desk.withhold("history")
        elif not self._page(alert.key, now):
            self._desk.withhold("limit")
        if len(self.held) > self._settings.max_alerts:
            self.held.popitem(last=False)
        self._desk.changed(self._partition)

    def _resolve(self, results: Results, row: int, age: float, now: float) -> None:
        key = results.batch.key(row)
        if key in self.held and age <= self._settings.max_age_seconds:
            self._page(key, now)
        self._close(key, "recovered", seconds(results.batch.times[row], now), now)

    def _follow(self, results: Results, now: float) -> None:
        """Look at the last point of each key that has an incident."""
        batch, verdicts = results
        inside = verdicts.opened_point > 0
        rows = last_rows(batch, inside | ~np.isnan(verdicts.score))

        def latest(keys: Container[str]) -> Iterator[tuple[str, bool, float]]:
            places = np.flatnonzero(_among(results, keys) & (rows >= 0))
            columns = inside[rows[places]].tolist(), ages(batch.times[rows[places]], now).tolist()
            return zip(map(batch.keys.__getitem__, places.tolist()), *columns, strict=True)

        for key, is_inside, age in latest(self.held) if self.held else ():
            if not is_inside:
                self._close(key, "reset", now, now)
            elif age <= self._settings.max_age_seconds or _keeps_pace(self.held[key], age, now):
                self._page(key, now)
        for key, is_inside, age in latest(self.open) if self.open else ():
            if is_inside:
                self.open[key].heard = now
                self.current |= age <= self._settings.max_age_seconds
            else:
                self._close(key, "reset", now, now)

    def _adopt(self, results: Results, now: float) -> None:
        """Page for incidents that opened unseen, as in `fit` or in a run with no receiver."""
        batch, verdicts = results
        room = max(0, self._settings.max_alerts - len(self.open))
        rows = last_rows(batch, verdicts.anomaly & (verdicts.opened_point > 0))
        places = np.flatnonzero(rows >= 0)
        rows, last = rows[places], last_rows(batch)[places]
        lasting = (verdicts.opened_point[last] == verdicts.opened_point[rows]) & (verdicts.alert[last] == 0)
        rows = rows[lasting & (ages(batch.times[rows], now) <= self._settings.max_age_seconds)]
        if room and len(rows):
            for row in rows[~_among(results, self.open)[batch.key_index[rows]]][:room].tolist():
                self.held[batch.key(row)] = Incident(self._alert(results, row, now), now)
                self._page(batch.key(row), now)

    def _page(self, key: str, now: float) -> bool:
        if len(self.open) >= self._settings.max_alerts:
            return False
        alert = self.held.pop(key).alert
        self.open[key] = Incident(alert, now)
        self._desk.post(Notice(alert, now))
        return True

    def _close(self, key: str, cause: Cause, ended: float, now: float) -> None:
        if self.held.pop(key, None):
            self._desk.changed(self._partition)
        if incident := self.open.pop(key, None):
            self._desk.post(Notice(incident.alert, now, cause, ended))

    def _alert(self, results: Results, row: int, now: float) -> Alert:
        batch, verdicts = results
        key, why = batch.key(row), tuple(results.why(row))
        return Alert(
            id=results.incident_id(row),
            kind="anomaly",
            key=key,
            labels=self._desk.labels("StreamerAnomaly", key, why[0].feature if why else ""),
            started=seconds(verdicts.opened_time[row], now),
            partition=self._partition,
            offset=int(batch.offsets[row]),
            score=float(verdicts.score[row]),
            why=why,
        )


def _among(results: Results, keys: Container[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(keys.__contains__, results.batch.keys), np.bool_, len(results.batch.keys))


def _keeps_pace(incident: Incident, age: float, now: float) -> bool:
    """Whether the incident's points have kept their age since the last look. Notes this look."""
    waited = now - incident.heard
    if waited < PACE_SECONDS:
        return False
    drift = abs(age - incident.age)
    incident.heard, incident.age = now, age
    return age <= LONGEST_DELAY_SECONDS and drift <= PACE_TOLERANCE * waited
