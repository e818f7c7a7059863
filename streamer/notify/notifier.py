"""The sink that pages people."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from streamer.batch import Results
from streamer.notify.desk import Desk
from streamer.notify.ledger import Ledger
from streamer.settings import Settings
from streamer.status import Status
from streamer.transport import is_kafka
from streamer.wording import count

if TYPE_CHECKING:
    from streamer.notify.courier import Courier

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


class Notifier:
    """A sink that never waits for a receiver. It keeps a ledger by partition: None for files and pipes."""

    def __init__(self, settings: Settings, status: Status | None = None) -> None:
        self._desk = Desk(settings)
        self._status = status or Status()
        self._durable = is_kafka(settings.input.source) or bool(
            settings.state.dir and not settings.state.frozen
        )
        self._ledgers: dict[int | None, Ledger] = {}
        self._untouched: dict[int | None, bytes] = {}  # With no receiver, stored alerts stay as they are.
        self._changes = threading.Condition()
        self._drained = threading.Event()
        self._couriers: list[Courier] = []
        if self._desk.outboxes:
            from streamer.notify.courier import Courier

            self._couriers = [Courier(*pair, self._changes) for pair in self._desk.outboxes.items()]
            threading.Thread(target=self._keep_time, name="notifier", daemon=True).start()

    def write(self, results: Results) -> None:
        if self._couriers and len(results.batch):
            with self._changing():
                self._ledger(results.batch.partition).observe(results, time.time())

    def flush(self) -> None:
        """Waits for nothing: what is undelivered is in `dump`."""

    def dump(self, partition: int | None) -> bytes:
        """Under 900 kB for a Kafka partition. While nothing changes it is cheap, and equal to the last."""
        if not self._couriers:
            return self._untouched.get(partition, b"")
        with self._changes:
            return self._ledger(partition).dump(time.time(), final=self._drained.is_set())

    def load(self, partition: int | None, blob: bytes | None) -> None:
        """Take a partition on, from its last dump if it has one."""
        with self._changing():
            self.release(partition)
            if blob and self._couriers:
                self._ledger(partition).load(blob, time.time())
            elif blob:
                self._untouched[partition] = blob

    def release(self, partition: int | None) -> None:
        """Forget a partition. Whoever loads its dump delivers what is left."""
        with self._changes:
            self._ledgers.pop(partition, None)
            self._untouched.pop(partition, None)
            for outbox in self._desk.outboxes.values():
                outbox.release(partition)

    def drain(self) -> None:
        """Deliver for `drain_seconds` at most, then stop and say what is left. Call before the last dump."""
        if self._drained.is_set():
            return
        self._drained.set()
        with self._changing():
            for ledger in self._ledgers.values():
                ledger.resend(time.time())  # A whole lease in which to restart.
        for courier in self._couriers:
            courier.hurry()
        deadline = time.monotonic() + self._desk.settings.drain_seconds
        while any(self._desk.outboxes.values()) and time.monotonic() < deadline:
            time.sleep(0.01)
        for courier in self._couriers:
            courier.stop()
            self._confess(courier)

    def close(self) -> None:
        self.drain()

    def deliveries(self) -> list[Deliveries]:
        """Takes no lock, so that monitoring answers whatever happens. So does `withheld`."""
        return [
            Deliveries(c.receiver.name, c.outbox.delivered, len(c.outbox), c.failures, dict(c.outbox.dropped))
            for c in self._couriers
        ]

    def withheld(self) -> dict[str, int]:
        """Incidents that did not page when they opened, by reason."""
        return dict(self._desk.withheld)

    def _ledger(self, partition: int | None) -> Ledger:
        if partition not in self._ledgers:
            self._ledgers[partition] = Ledger(partition, self._desk, self._status)
        return self._ledgers[partition]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changes:
            yield
            if any(self._desk.outboxes.values()):
                self._changes.notify_all()

    def _keep_time(self) -> None:
        while not self._drained.wait(TICK_SECONDS):
            with self._changing():
                for ledger in self._ledgers.values():
                    ledger.tick(time.time(), time.monotonic())

    def _confess(self, courier: Courier) -> None:
        name = courier.receiver.name
        with self._changes:
            left, dropped = courier.outbox.notices(), courier.outbox.dropped.total()
        if dropped:
            log.warning("%s: dropped %s", name, count(dropped, "alert notice"))
        if left:
            fate = "kept for the next run" if self._durable else "lost; --state DIR would keep them"
            log.warning("%s: %s undelivered, and %s", name, count(len(left), "alert notice"), fate)
        for notice in left[-NAMED_AT_EXIT:]:
            log.warning("%s: undelivered: %s", name, notice.summary())
