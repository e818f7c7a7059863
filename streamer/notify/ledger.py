"""All that the notifier knows of one partition, which moves with the partition."""

import math

from streamer.batch import Results
from streamer.notify import stored
from streamer.notify.alert import Alert, Notice
from streamer.notify.desk import Desk
from streamer.notify.hearing import Hearing
from streamer.notify.incidents import Incident, Incidents
from streamer.notify.receivers import Receiver
from streamer.notify.silences import Silences
from streamer.notify.stored import Entry, Memory, Queue
from streamer.status import Status

# What changes all the time is stored only now and then.
STORE_HEARD_SECONDS = 60.0
STORE_KEYS_SECONDS = 10.0


class Ledger:
    def __init__(self, partition: int | None, desk: Desk, status: Status) -> None:
        self._partition = partition
        self._desk = desk
        self._hearing = Hearing(partition, status)
        self._incidents = Incidents(partition, desk)
        self._silences = Silences(partition, desk, self._hearing)
        self._stale = False  # Whether the open alerts are from an old dump, and may have ended since.
        self._resent = -math.inf
        self._blob = self._memory = self._keys = b""
        self._memory_time = self._keys_time = -math.inf

    def observe(self, results: Results, now: float) -> None:
        self._hearing.observe(results.batch)
        self._incidents.observe(results, now)
        if self._desk.settings.no_data_seconds:
            self._silences.observe(results.batch, now)

    def tick(self, now: float, monotonic: float) -> None:
        if self._hearing.tick(monotonic):
            self._stale = False
            self._incidents.expire(now)
            self._silences.check(now)
        if monotonic - self._resent >= self._desk.settings.resend_seconds and self.resend(now):
            self._resent = monotonic

    def resend(self, now: float) -> bool:
        """Repeat the open alerts to the receivers that would forget them, unless they are in doubt."""
        if self._stale and not self._incidents.current:
            return False
        for receiver, outbox in self._desk.outboxes.items():
            for alert in self._open() if receiver.forgets else ():
                outbox.put(Notice(alert, now))
        return True

    def dump(self, now: float, *, final: bool) -> bytes:
        bounded = self._partition is not None
        aged = self._incidents.open and (final or now - self._memory_time >= STORE_HEARD_SECONDS)
        if aged or not self._memory or self._partition in self._desk.unsaved:
            self._memory, self._memory_time = stored.pack_memory(self._remember(), bounded=bounded), now
            self._desk.unsaved.discard(self._partition)
            self._blob = b""
        due = final or now - self._keys_time >= STORE_KEYS_SECONDS
        if not self._keys or (self._silences.watched_changed and due):
            self._keys = stored.pack_keys(list(self._silences.watched), bounded=bounded)
            self._keys_time, self._silences.watched_changed = now, False
            self._blob = b""
        self._blob = self._blob or stored.join(self._memory, self._keys)
        return self._blob

    def load(self, blob: bytes, now: float) -> None:
        memory, keys = stored.unpack(blob)
        for name, incidents in (("open", self._incidents.open), ("held", self._incidents.held)):
            for entry in memory.lists[name]:
                alert = memory.alerts[entry.id]
                incidents[alert.key] = Incident(alert, entry.time)
        for entry in memory.lists["silent"]:
            alert = memory.alerts[entry.id]
            self._silences.open[alert.key] = Notice(alert, entry.time)
        if self._desk.settings.no_data_seconds:
            self._silences.watch(keys)
        newest = max((incident.heard for incident in self._incidents.open.values()), default=-math.inf)
        self._stale = bool(self._open()) and now - newest > self._desk.settings.max_age_seconds

        queues = self._match(memory.queues)
        for receiver, outbox in self._desk.outboxes.items():
            if queue := queues.get(receiver):
                waiting = (Notice(memory.alerts[e.id], e.time, e.cause, e.ended) for e in queue.waiting)
                outbox.load(self._partition, waiting, queue.untold)
            else:  # A new receiver has heard of no alert, so it must not hear that one is resolved.
                outbox.load(self._partition, (), [alert.id for alert in self._open()])

    def _open(self) -> list[Alert]:
        tables = self._incidents.open, self._silences.open
        return [entry.alert for table in tables for entry in table.values()]

    def _remember(self) -> Memory:
        alerts = self._open()
        queues = []
        for receiver, outbox in self._desk.outboxes.items():
            notices, untold = outbox.dump(self._partition)
            alerts += (notice.alert for notice in reversed(notices))
            waiting = [Entry(notice.alert.id, notice.made, notice.cause, notice.ended) for notice in notices]
            queues.append(Queue(receiver.kind, receiver.digest, waiting, untold))
        alerts += (incident.alert for incident in self._incidents.held.values())
        lists = {
            "open": [Entry(each.alert.id, each.heard) for each in self._incidents.open.values()],
            "held": [Entry(each.alert.id, each.heard) for each in self._incidents.held.values()],
            "silent": [Entry(each.alert.id, each.made) for each in self._silences.open.values()],
        }
        return Memory({alert.id: alert for alert in alerts}, lists, queues)

    def _match(self, queues: list[Queue]) -> dict[Receiver, Queue]:
        """Each receiver's own queue or, if its URL was mended, one left by a receiver of its kind."""
        found: dict[Receiver, Queue] = {}
        for same_url in (True, False):
            for receiver in self._desk.outboxes:
                for queue in queues:
                    fits = queue.kind == receiver.kind and (queue.digest == receiver.digest or not same_url)
                    if fits and receiver not in found and all(queue is not q for q in found.values()):
                        found[receiver] = queue
        return found
