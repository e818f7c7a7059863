"""Incidents that start together are one event."""

import hashlib
from collections import deque
from dataclasses import dataclass

from streamer.notify.alert import Alert

LONGEST_GAPS = 10  # In a large fleet something is always starting, so an event takes newcomers only so long.
REMEMBERED = 32  # Partitions are read at different speeds, so the latest event is not the only one growing.


@dataclass(slots=True)
class _Event:
    id: str
    kind: str
    first: float
    last: float


class Events:
    """An alert joins an event if it started within `gap` seconds of another of its kind."""

    def __init__(self, gap: float, source: str) -> None:
        self._gap, self._source = gap, source
        self._recent: deque[_Event] = deque(maxlen=REMEMBERED)

    def join(self, alert: Alert) -> str:
        """The id of its event. An alert that already has one, being restored, keeps it."""
        for event in reversed(self._recent):
            first, last = min(event.first, alert.started), max(event.last, alert.started)
            near = event.first - self._gap <= alert.started <= event.last + self._gap
            fits = event.kind == alert.kind and near and last - first <= LONGEST_GAPS * self._gap
            if alert.event == event.id if alert.event else fits:
                event.first, event.last = first, last
                return event.id
        # From the time, so that workers which see the same trouble mostly agree on it.
        identity = f"{self._source} {alert.kind} {alert.started // self._gap}"
        id_ = alert.event or hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()
        self._recent.append(_Event(id_, alert.kind, alert.started, alert.started))
        return id_
