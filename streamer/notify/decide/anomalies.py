"""Decides which of a partition's incidents page: those that are open at the present."""

from collections import OrderedDict
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Results
from streamer.incidents import Incident, Incidents, Rows
from streamer.notify.alert import Alert, Cause, Notice
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.rows import ages, last_rows, seconds
from streamer.notify.queue import ReceiverQueues

# A feed can be live though its times are old: it is delayed, or its time zone is wrong. Its points
# then keep their age as the clock runs, where a replay's get younger.
PACE_SECONDS = 10.0
PACE_TOLERANCE = 0.25
LONGEST_DELAY_SECONDS = 2 * 86_400.0


@dataclass(slots=True)
class Tracked:
    alert: Alert
    last_seen: float  # When its key last reported, by the wall clock; if it is held, when `age` was noted.
    age: float = 0.0


class AnomalyAlerts:
    def __init__(self, partition: int | None, policy: Policy, queues: ReceiverQueues) -> None:
        self.open: dict[str, Tracked] = {}  # Those that have paged, by key.
        self.held: OrderedDict[str, Tracked] = OrderedDict()  # Those that may yet.
        self.current = False  # Whether an open one has been seen at the present.
        self._partition = partition
        self._policy, self._queues = policy, queues
        self._settings = policy.settings

    def observe(self, results: Results, now: float) -> None:
        batch, found = results.batch, Incidents(results)
        numbers = np.r_[np.flatnonzero(found.fired), np.flatnonzero(found.resolved)]
        rows = np.r_[found.first[found.fired], found.last[found.resolved]]
        changes = zip(rows.tolist(), numbers.tolist(), ages(batch.times[rows], now).tolist(), strict=True)
        for row, number, age in sorted(changes):
            if found.fired[number] and row == found.first[number]:
                self._fire(batch.key(row), found, number, age, now)
            else:
                self._resolve(batch.key(row), seconds(batch.times[row], now), age, now)
        if self.open or self.held or found.anomalies.any():
            # Each key's last word. A scored point after an unresolved incident is from a new model.
            latest = last_rows(batch, ~np.isnan(results.verdicts.score))
            np.maximum.at(latest, found.key, found.last)
            lasting = ~found.resolved & (found.last == latest[found.key])
            self._follow(batch, latest, found.key[lasting], now)
            self._adopt(batch, found, lasting, now)

    def expire(self, now: float) -> None:
        """Close the incidents whose keys have stopped reporting, since no point will."""
        for key, tracked in list(self.open.items()):
            if now - tracked.last_seen > self._settings.expire_seconds:
                self._close(key, "expired", now, now)

    def _fire(self, key: str, found: Incidents, number: int, age: float, now: float) -> None:
        crowded = min(len(self.open), len(self.held)) >= self._settings.max_alerts
        if crowded and age <= self._settings.max_age_seconds and key not in self.open:
            self.held.pop(key, None)
            self._policy.withhold("limit")  # `_adopt` finds it again when there is room.
            return
        alert = self._alert(found[number], now)
        if (known := self.open.get(alert.key)) and known.alert.id == alert.id:
            return
        self._close(alert.key, "reset", now, now)
        self.held[alert.key] = Tracked(alert, now, age)
        if age > self._settings.max_age_seconds:
            self._policy.withhold("history")
        elif not self._page(alert.key, now):
            self._policy.withhold("limit")
        if len(self.held) > self._settings.max_alerts:
            self.held.popitem(last=False)
        self._queues.unsaved.add(self._partition)

    def _resolve(self, key: str, ended: float, age: float, now: float) -> None:
        if key in self.held and age <= self._settings.max_age_seconds:
            self._page(key, now)
        self._close(key, "recovered", ended, now)

    def _follow(self, batch: Batch, latest: Rows, lasting: Rows, now: float) -> None:
        """Look at the `latest` row of each key that has an alert. The `lasting` keys are in an incident."""

        def among(keys: Container[str]) -> Iterator[tuple[str, bool, float]]:
            known = np.fromiter(map(keys.__contains__, batch.keys), np.bool_, len(batch.keys))
            places = np.flatnonzero(known & (latest >= 0))
            columns = np.isin(places, lasting).tolist(), ages(batch.times[latest[places]], now).tolist()
            return zip(map(batch.keys.__getitem__, places.tolist()), *columns, strict=True)

        for key, lasts, age in among(self.held) if self.held else ():
            if not lasts:
                self._close(key, "reset", now, now)
            elif age <= self._settings.max_age_seconds or _keeps_pace(self.held[key], age, now):
                self._page(key, now)
        for key, lasts, age in among(self.open) if self.open else ():
            if lasts:
                self.open[key].last_seen = now
                self.current |= age <= self._settings.max_age_seconds
            else:
                self._close(key, "reset", now, now)

    def _adopt(self, batch: Batch, found: Incidents, lasting: NDArray[np.bool_], now: float) -> None:
        """Page for incidents that opened unseen, as in `fit` or in a run with no receiver."""
        room = max(0, self._settings.max_alerts - len(self.open))
        recent = ages(batch.times[found.last_anomaly], now) <= self._settings.max_age_seconds
        unseen = lasting & recent & (found.anomalies > 0) & ~found.of_keys(self.open)
        for number in np.flatnonzero(unseen)[:room].tolist():
            alert = self._alert(found[number], now)
            self.held[alert.key] = Tracked(alert, now)
            self._page(alert.key, now)

    def _page(self, key: str, now: float) -> bool:
        if len(self.open) >= self._settings.max_alerts:
            return False
        alert = self.held.pop(key).alert
        self.open[key] = Tracked(alert, now)
        self._queues.put(Notice(alert, now))
        return True

    def _close(self, key: str, cause: Cause, ended: float, now: float) -> None:
        if self.held.pop(key, None):
            self._queues.unsaved.add(self._partition)
        if tracked := self.open.pop(key, None):
            self._queues.put(Notice(tracked.alert, now, cause, ended))

    def _alert(self, incident: Incident, now: float) -> Alert:
        point = incident.first if incident.fired else incident.peak
        return Alert(
            id=incident.id,
            kind="anomaly",
            key=incident.key,
            labels=self._policy.labels(
                "StreamerAnomaly", incident.key, point.why[0].feature if point.why else ""
            ),
            started=seconds(incident.opened, now),
            partition=self._partition,
            offset=point.offset,
            score=point.score,
            why=point.why,
        )


def _keeps_pace(tracked: Tracked, age: float, now: float) -> bool:
    """Whether the incident's points have kept their age since the last look. Notes this look."""
    waited = now - tracked.last_seen
    if waited < PACE_SECONDS:
        return False
    drift = abs(age - tracked.age)
    tracked.last_seen, tracked.age = now, age
    return age <= LONGEST_DELAY_SECONDS and drift <= PACE_TOLERANCE * waited
