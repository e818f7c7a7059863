"""Decides which of a partition's incidents page: those that are open at the present."""

from collections import OrderedDict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamer.batch import ADAPTED, ESCALATED, FIRING, Batch, Reason, Results
from streamer.incidents import Incidents, Rows
from streamer.notify.alert import Alert, Cause, Notice
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.rows import ages, last_rows, seconds
from streamer.notify.queue import ReceiverQueues

# A feed can be live though its times are old: it is delayed, or its time zone is wrong. Its points
# then keep their age as the clock runs, where a replay's get younger.
PACE_SECONDS = 10.0
PACE_TOLERANCE = 0.25
LONGEST_DELAY_SECONDS = 2 * 86_400.0
SILENT_SECONDS = 120.0  # The alert of a key that has been silent this long no longer counts toward the limit.
MAX_HISTORY = 20_000  # Incidents from history that are remembered; the others page at their next anomaly.
MAX_EARLIER = 8  # Alerts of one incident that stay firing beside its latest escalation.


@dataclass(slots=True)
class Tracked:
    alert: Alert
    last_seen: float  # When its key last reported, by the wall clock; if it is held, when `age` was noted.
    age: float = 0.0
    timed: bool = True


class AnomalyAlerts:
    """An incident is in one of three tables, by key."""

    def __init__(self, partition: int | None, policy: Policy, queues: ReceiverQueues) -> None:
        self.open: dict[str, Tracked] = {}  # Those that have paged.
        self.due: dict[str, Tracked] = {}  # Those that wait for room, or for a mute to end.
        self.held: OrderedDict[str, Tracked] = OrderedDict()  # Those from history, which may yet last.
        self.current = False  # Whether an open one has been seen at the present.
        self._partition = partition
        self._policy, self._queues = policy, queues
        self._settings = policy.settings
        self._silent = 0  # Of the open ones, at the last check.

    def observe(self, results: Results, now: float) -> None:
        batch, verdicts = results
        rows = np.flatnonzero(verdicts.alert)
        for row, age in zip(rows.tolist(), ages(batch.times[rows], now).tolist(), strict=True):
            if verdicts.alert[row] == FIRING:
                self._fire(self._track(results, row, age, now), now)
            elif verdicts.alert[row] == ESCALATED:
                self._escalate(self._track(results, row, age, now), now)
            else:
                self._resolve(results, row, age, now)
        if self.open or self.due or self.held or verdicts.anomaly.any():
            # Each key's last word. A scored point after an unresolved incident is from a new model.
            found, latest = Incidents(results), last_rows(batch, ~np.isnan(verdicts.score))
            np.maximum.at(latest, found.key, found.last)
            lasting = ~found.resolved & (found.last == latest[found.key])
            self._follow(batch, latest, found.key[lasting], now)
            self._adopt(results, found, lasting, now)

    def check(self, now: float) -> None:
        """Close the incidents whose keys have stopped reporting, since no point will; page what is due."""
        for key, tracked in [*self.open.items(), *self.due.items()]:
            if now - tracked.last_seen > self._settings.expire_seconds:
                self._close(key, "expired", now, now)
        self._silent = sum(now - tracked.last_seen > SILENT_SECONDS for tracked in self.open.values())
        for tracked in list(self.due.values()):
            if not self._obstacle(tracked, now):
                self._page(tracked, now)

    def close(self, chosen: Callable[[str], bool], cause: Cause, now: float) -> None:
        for key in filter(chosen, [*self.open, *self.due, *self.held]):
            self._close(key, cause, now, now)

    def _fire(self, tracked: Tracked, now: float) -> None:
        key = tracked.alert.key
        if (known := self.open.get(key)) and known.alert.id == tracked.alert.id:
            return
        self._close(key, "reset", now, now)
        if tracked.age <= self._settings.max_age_seconds:
            self._offer(tracked, now)
            return
        self._policy.withhold("history")
        self.held[key] = tracked
        if len(self.held) > MAX_HISTORY:
            self.held.popitem(last=False)
        self._queues.unsaved.add(self._partition)

    def _escalate(self, tracked: Tracked, now: float) -> None:
        """If nobody has heard of the incident, this is its start."""
        fresh, known = tracked.alert, self.open.get(tracked.alert.key)
        if not known or known.alert.id != fresh.id:
            self._fire(tracked, now)
        elif (known.alert.offset, known.alert.why) != (fresh.offset, fresh.why) and not self._is_quiet(
            tracked, now
        ):
            old, number = known.alert, known.alert.escalation + 1
            labels = fresh.labels | {"escalation": str(number)}
            if old.labels.get("severity") == "critical":
                labels["severity"] = "critical"
            earlier = (*old.earlier[: MAX_EARLIER - 1], replace(old, earlier=()))
            known.alert = replace(
                fresh, labels=labels, started=old.started, event=old.event, escalation=number, earlier=earlier
            )
            self._queues.put(Notice(known.alert, now))

    def _resolve(self, results: Results, row: int, age: float, now: float) -> None:
        key = results.batch.key(row)
        unheard = self.due.get(key) or (self.held.get(key) if age <= self._settings.max_age_seconds else None)
        if unheard and not self._is_quiet(unheard, now):
            self._page(unheard, now)  # Even past the limit, since it needs no room.
        ended = seconds(results.batch.times[row], now)
        if results.verdicts.cause[row] == ADAPTED:
            self._close(key, "adapted", ended, now, tuple(results.why(row)))
        else:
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
                self._offer(self.held.pop(key), now)
        for table in filter(None, (self.open, self.due)):
            for key, lasts, age in among(table):
                if lasts:
                    table[key].last_seen = now
                    self.current |= age <= self._settings.max_age_seconds
                else:
                    self._close(key, "reset", now, now)

    def _adopt(self, results: Results, found: Incidents, lasting: NDArray[np.bool_], now: float) -> None:
        """Page for incidents that opened unseen, as in `fit` or in a run with no receiver."""
        recent = ages(results.batch.times[found.last_anomaly], now) <= self._settings.max_age_seconds
        unseen = (
            lasting & recent & (found.anomalies > 0) & ~found.of_keys(self.open) & ~found.of_keys(self.due)
        )
        for row in found.peak[unseen].tolist():
            self._offer(self._track(results, row, 0.0, now), now)

    def _offer(self, tracked: Tracked, now: float) -> None:
        """Page now, or as soon as nothing is in the way."""
        if obstacle := self._obstacle(tracked, now):
            self._policy.withhold(obstacle)
            self.held.pop(tracked.alert.key, None)
            self.due[tracked.alert.key] = tracked
            self._queues.unsaved.add(self._partition)
        else:
            self._page(tracked, now)

    def _obstacle(self, tracked: Tracked, now: float) -> str | None:
        if self._is_quiet(tracked, now):
            return "muted"
        return "limit" if len(self.open) - self._silent >= self._settings.max_alerts else None

    def _is_quiet(self, tracked: Tracked, now: float) -> bool:
        return self._policy.is_quiet(self._partition, tracked.alert.key, now, timed=tracked.timed)

    def _page(self, tracked: Tracked, now: float) -> None:
        alert = self._policy.paged(tracked.alert)
        self.held.pop(alert.key, None)
        self.due.pop(alert.key, None)
        self.open[alert.key] = Tracked(alert, now)
        self._queues.put(Notice(alert, now))

    def _close(
        self, key: str, cause: Cause, ended: float, now: float, levels: tuple[Reason, ...] = ()
    ) -> None:
        if self.held.pop(key, None) or self.due.pop(key, None):
            self._queues.unsaved.add(self._partition)
        if tracked := self.open.pop(key, None):
            self._queues.put(Notice(tracked.alert, now, cause, ended, levels))

    def _track(self, results: Results, row: int, age: float, now: float) -> Tracked:
        batch, verdicts = results
        key, why, score = batch.key(row), tuple(results.why(row)), float(verdicts.score[row])
        feature, fields = why[0].feature if why else "", self._policy.fields(batch, row)
        alert = Alert(
            id=results.incident_id(row),
            kind="anomaly",
            key=key,
            labels=self._policy.labels("StreamerAnomaly", key, score=score, feature=feature, fields=fields),
            started=seconds(verdicts.opened_time[row], now),
            partition=self._partition,
            offset=int(batch.offsets[row]),
            score=score,
            why=why,
        )
        return Tracked(alert, now, age, timed=not np.isnat(batch.times[row]))


def _keeps_pace(tracked: Tracked, age: float, now: float) -> bool:
    """Whether the incident's points have kept their age since the last look. Notes this look."""
    waited = now - tracked.last_seen
    if waited < PACE_SECONDS:
        return False
    drift = abs(age - tracked.age)
    tracked.last_seen, tracked.age = now, age
    return age <= LONGEST_DELAY_SECONDS and drift <= PACE_TOLERANCE * waited
