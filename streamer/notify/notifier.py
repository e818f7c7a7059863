"""The sink that pages people."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from streamer.batch import Results
from streamer.notify.alert import Cause
from streamer.notify.decide.decider import Decider
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.watermark import LoopReport
from streamer.notify.queue import ReceiverQueues
from streamer.rulebook import Mute
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.wording import count

if TYPE_CHECKING:
    from streamer.notify.send import Sender

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
NAMED_AT_EXIT = 5  # Undelivered notices that are logged in full, for each receiver.


class Deliveries(NamedTuple):
    """One receiver's notices, counted."""

    receiver: str
    delivered: int
    waiting: int
    failures: int
    dropped: dict[str, int]


class Notifier(Sink):
    """It never waits for a receiver: what is undelivered is in `dump`. A file or pipe is partition None."""

    def __init__(
        self, settings: Settings, source_labels: Mapping[str, str] | None = None, *, durable: bool = False
    ) -> None:
        """`durable` says whether its dumps are stored."""
        self._policy, self._queues = Policy(settings, source_labels or {}), ReceiverQueues(settings.notify)
        self._durable = durable
        self._loop = LoopReport(time.monotonic(), 0.0, {})
        self._deciders: dict[int | None, Decider] = {}
        self._untouched: dict[int | None, bytes] = {}  # With no receiver, stored alerts stay as they are.
        self._changes = threading.Condition()
        self._drained = threading.Event()
        self._senders: list[Sender] = []
        if self._queues:
            from streamer.notify.send import Sender

            self._senders = [Sender(*pair, self._changes) for pair in self._queues.items()]
            threading.Thread(target=self._keep_time, name="notifier", daemon=True).start()

    def write(self, results: Results) -> None:
        self._loop = self._loop._replace(turned=time.monotonic())
        if self._senders and len(results.batch):
            with self._changing():
                self._decider(results.batch.partition).observe(results, time.time())

    def report(self, *, idle: bool = False, lag: Mapping[int, int] | None = None) -> None:
        """Note that the loop is turning: whether it found no input, or how far behind its partitions are."""
        now = time.monotonic()
        self._loop = LoopReport(now, now if idle else self._loop.idle, dict(lag or {}))

    def reload(self, settings: Settings) -> None:
        """Take new rules. An open alert keeps its labels, and ends if its key is now dropped."""
        with self._changing():
            self._policy.reload(settings)
            for decider in self._deciders.values():
                decider.close(self._is_dropped, "forgotten", time.time())

    def mute(self, partition: int | None, mutes: tuple[Mute, ...]) -> None:
        """Replace a partition's mutes. They are not in its dump."""
        with self._changes:
            self._policy.mute(partition, mutes)

    def end(self, partition: int | None, chosen: Callable[[str], bool], cause: Cause) -> None:
        """Resolve the alerts of the chosen keys."""
        with self._changing():
            if self._senders:
                self._decider(partition).close(chosen, cause, time.time())

    def dump(self, partition: int | None) -> bytes:
        """While nothing changes it is cheap, and equal to the last."""
        if not self._senders:
            return self._untouched.get(partition, b"")
        with self._changes:
            return self._decider(partition).dump(time.time(), final=self._drained.is_set())

    def load(self, partition: int | None, blob: bytes | None) -> None:
        """Take a partition on, from its last dump if it has one."""
        with self._changing():
            self.release(partition)
            if blob and self._senders:
                self._decider(partition).load(blob, time.time())
                self.end(partition, self._is_dropped, "forgotten")
            elif blob:
                self._untouched[partition] = blob

    def release(self, partition: int | None) -> None:
        """Forget a partition. Whoever loads its dump delivers what is left."""
        with self._changes:
            self._deciders.pop(partition, None)
            self._untouched.pop(partition, None)
            for queue in self._queues.values():
                queue.release(partition)

    def drain(self) -> None:
        """Deliver for `drain_seconds` at most, then stop and say what is left. Call before the last dump."""
        if self._drained.is_set():
            return
        self._drained.set()
        with self._changing():
            for decider in self._deciders.values():
                decider.resend(time.time())  # A whole lease in which to restart.
        for sender in self._senders:
            sender.hurry()
        deadline = time.monotonic() + self._policy.settings.drain_seconds
        while any(self._queues.values()) and time.monotonic() < deadline:
            time.sleep(0.01)
        for sender in self._senders:
            sender.stop()
            self._log_undelivered(sender)

    def close(self) -> None:
        self.drain()

    def deliveries(self) -> list[Deliveries]:
        """Takes no lock, so that monitoring answers whatever happens. So does `withheld`."""
        return [
            Deliveries(c.receiver.name, c.queue.delivered, len(c.queue), c.failures, dict(c.queue.dropped))
            for c in self._senders
        ]

    def withheld(self) -> dict[str, int]:
        """Incidents that did not page when they opened, by reason."""
        return dict(self._policy.withheld)

    def _is_dropped(self, key: str) -> bool:
        return not self._policy.rules.plain and self._policy.rules.find(key).profile.drop

    def _decider(self, partition: int | None) -> Decider:
        if partition not in self._deciders:
            self._deciders[partition] = Decider(partition, self._policy, self._queues)
        return self._deciders[partition]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changes:
            yield
            if any(self._queues.values()):
                self._changes.notify_all()

    def _keep_time(self) -> None:
        while not self._drained.wait(TICK_SECONDS):
            with self._changing():
                for decider in self._deciders.values():
                    decider.tick(time.time(), time.monotonic(), self._loop)

    def _log_undelivered(self, sender: Sender) -> None:
        name = sender.receiver.name
        with self._changes:
            left, dropped = sender.queue.notices(), sender.queue.dropped.total()
        if dropped:
            log.warning("%s: dropped %s", name, count(dropped, "alert notice"))
        if left:
            fate = "kept for the next run" if self._durable else "lost; --state DIR would keep them"
            log.warning("%s: %s undelivered, and %s", name, count(len(left), "alert notice"), fate)
        for notice in left[-NAMED_AT_EXIT:]:
            log.warning("%s: undelivered: %s", name, notice.summary())
