"""One partition's alerts: what is decided about them, and their stored form, which moves with it."""

import math
from collections.abc import Callable

from streamer.batch import Results
from streamer.notify import stored
from streamer.notify.alert import Alert, Cause, Notice
from streamer.notify.decide.anomalies import AnomalyAlerts, Tracked
from streamer.notify.decide.no_data import NoDataAlerts
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.watermark import LoopReport, Watermark
from streamer.notify.queue import ReceiverQueues
from streamer.notify.receivers import Receiver
from streamer.notify.stored import StoredAlerts, StoredEntry, StoredQueue

# What changes all the time is stored only now and then.
STORE_SEEN_SECONDS = 60.0
STORE_KEYS_SECONDS = 10.0


class Decider:
    def __init__(self, partition: int | None, policy: Policy, queues: ReceiverQueues) -> None:
        self._partition = partition
        self._policy, self._queues = policy, queues
        self._watermark = Watermark(partition)
        self._anomalies = AnomalyAlerts(partition, policy, queues)
        self._no_data = NoDataAlerts(partition, policy, queues, self._watermark)
        self._stale = False  # Whether the open alerts are from an old dump, and may have ended since.
        self._resent = -math.inf
        self._blob = self._memory = self._keys = b""
        self._memory_time = self._keys_time = -math.inf

    def observe(self, results: Results, now: float) -> None:
        self._watermark.observe(results.batch)
        self._anomalies.observe(results, now)
        if self._policy.settings.no_data_seconds:
            self._no_data.observe(results.batch, now)

    def tick(self, now: float, monotonic: float, loop: LoopReport) -> None:
        if self._watermark.tick(monotonic, loop):
            self._stale = False
            self._anomalies.check(now)
            self._no_data.check(now)
        if monotonic - self._resent >= self._policy.settings.resend_seconds and self.resend(now):
            self._resent = monotonic

    def close(self, chosen: Callable[[str], bool], cause: Cause, now: float) -> None:
        """End the chosen keys' incidents. If they are `forgotten`, nobody waits for their points either."""
        self._anomalies.close(chosen, cause, now)
        if cause == "forgotten":
            self._no_data.forget(chosen, now)
            self._keys = b""

    def resend(self, now: float) -> bool:
        """Repeat the open alerts to the receivers that would forget them, unless they are in doubt."""
        if self._stale and not self._anomalies.current:
            return False
        for receiver, queue in self._queues.items():
            for alert in self._open() if receiver.forgets else ():
                queue.put(Notice(alert, now, repeat=True))
        return True

    def dump(self, now: float, *, final: bool) -> bytes:
        bounded = self._partition is not None
        aged = self._anomalies.open and (final or now - self._memory_time >= STORE_SEEN_SECONDS)
        if aged or not self._memory or self._partition in self._queues.unsaved:
            self._memory, self._memory_time = stored.pack_memory(self._to_store(), bounded=bounded), now
            self._queues.unsaved.discard(self._partition)
            self._blob = b""
        due = final or now - self._keys_time >= STORE_KEYS_SECONDS
        if not self._keys or (self._no_data.watched_changed and due):
            self._keys = stored.pack_keys(list(self._no_data.watched), bounded=bounded)
            self._keys_time, self._no_data.watched_changed = now, False
            self._blob = b""
        self._blob = self._blob or stored.join(self._memory, self._keys)
        return self._blob

    def load(self, blob: bytes, now: float) -> None:
        memory, keys = stored.unpack(blob)
        for name, incidents in self._incidents().items():
            for entry in memory.lists.get(name, ()):
                alert = memory.alerts[entry.name]
                incidents[alert.key] = Tracked(alert, entry.time)
        for entry in memory.lists["silent"]:
            alert = memory.alerts[entry.name]
            self._no_data.open[alert.key] = Notice(alert, entry.time)
        for alert in self._open():
            self._policy.events.join(alert)
        if self._policy.settings.no_data_seconds:
            self._no_data.watch(keys)
        newest = max((incident.last_seen for incident in self._anomalies.open.values()), default=-math.inf)
        self._stale = bool(self._open()) and now - newest > self._policy.settings.max_age_seconds

        matched = self._match(memory.queues)
        for receiver, queue in self._queues.items():
            if saved := matched.get(receiver):
                waiting = (
                    Notice(memory.alerts[e.name], e.time, e.cause, e.ended, e.levels) for e in saved.waiting
                )
                queue.load(self._partition, waiting, saved.untold)
            else:  # A new receiver has heard of no alert, so it must not hear that one is resolved.
                queue.load(self._partition, (), [alert.id for alert in self._open()])

    def _incidents(self) -> dict[str, dict[str, Tracked]]:
        return {"open": self._anomalies.open, "due": self._anomalies.due, "held": self._anomalies.held}

    def _open(self) -> list[Alert]:
        tables = self._anomalies.open, self._no_data.open
        return [entry.alert for table in tables for entry in table.values()]

    def _to_store(self) -> StoredAlerts:
        alerts = self._open()
        queues = []
        for receiver, queue in self._queues.items():
            notices, untold = queue.dump(self._partition)
            alerts += (notice.alert for notice in reversed(notices))
            waiting = [StoredEntry(n.alert.name, n.made, n.cause, n.ended, n.levels) for n in notices]
            queues.append(StoredQueue(receiver.kind, receiver.digest, waiting, untold))
        lists = {"silent": [StoredEntry(each.alert.name, each.made) for each in self._no_data.open.values()]}
        for name, table in self._incidents().items():
            alerts += (each.alert for each in table.values())
            lists[name] = [StoredEntry(each.alert.name, each.last_seen) for each in table.values()]
        return StoredAlerts({alert.name: alert for alert in alerts}, lists, queues)

    def _match(self, queues: list[StoredQueue]) -> dict[Receiver, StoredQueue]:
        """Each receiver's own queue or, if its URL was mended, one left by a receiver of its kind."""
        found: dict[Receiver, StoredQueue] = {}
        for same_url in (True, False):
            for receiver in self._queues:
                for queue in queues:
                    fits = queue.kind == receiver.kind and (queue.digest == receiver.digest or not same_url)
                    if fits and receiver not in found and all(queue is not q for q in found.values()):
                        found[receiver] = queue
        return found
