"""The commit: results, then state, then offsets, as one where the broker allows."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from streamer.notify import Notifier
from streamer.pipeline.dispatch import Dispatcher
from streamer.pipeline.kafka.assignment import Assignment
from streamer.pipeline.kafka.deployment import Deployment
from streamer.pipeline.kafka.outbox import Outbox
from streamer.pipeline.kafka.partition import Partition
from streamer.transport.kafka.client import Committed

MODEL_BYTES = 2 << 20  # In one commit, so that a large snapshot neither times out nor holds up alerts.
REPLAY_POINTS = 30_000  # About a second's work. A fast stream is saved early, to leave no more to replay.


class Committer:
    """One commit at a time travels on a thread, while the next batch is read and scored."""

    def __init__(
        self, deployment: Deployment, assignment: Assignment, dispatcher: Dispatcher, notifier: Notifier
    ) -> None:
        self.time = 0.0  # When the last commit began.
        self._deployment, self._assignment = deployment, assignment
        self._dispatcher, self._notifier = dispatcher, notifier
        self._sender = ThreadPoolExecutor(1, "commit")
        self._sending: Future[None] | None = None

    def commit(self, *, backlog: bool = False) -> None:
        """Commit a turn's work, and whatever models it evicted; and make headway with snapshots."""
        partitions = list(self._assignment.partitions.values())
        self._snapshot_when_due(partitions, backlog)
        evicted = -self._commit()
        for partition in partitions:
            evicted, partition.store.evicted_bytes = evicted + partition.store.evicted_bytes, 0
        while evicted > 0 and self._waiting_bytes():
            evicted -= self._commit()

    def settle(self, partitions: Sequence[Partition]) -> None:
        """Save all these partitions' models now, so that nothing is left to replay."""
        for partition in partitions:
            partition.snapshot()
            while partition.saving:
                self._commit()
        self.wait()

    def wait(self) -> None:
        """Return once all work is committed, or raise."""
        if self._sending:
            self._sending.result()

    def close(self) -> None:
        self._sender.shutdown()

    def _snapshot_when_due(self, partitions: list[Partition], backlog: bool) -> None:
        """Few at a time, since a model that changes before its turn is held twice."""
        due = time.time() - self._deployment.settings.state.snapshot_seconds
        for partition in sorted(partitions, key=lambda partition: partition.snapshot_time):
            if partition.saving or partition.replaying:
                continue
            early = not backlog and partition.outgrows(REPLAY_POINTS // len(partitions))
            if partition.cursor == partition.point.replay:
                partition.snapshot_time = time.time()
                self._expire(partition)
            elif (early or partition.snapshot_time <= due) and self._unwritten_bytes() < MODEL_BYTES:
                self._expire(partition)
                partition.snapshot()

    def _expire(self, partition: Partition) -> None:
        if expired := set(partition.expire()):
            self._notifier.end(partition.number, expired.__contains__, "expired")

    def _unwritten_bytes(self) -> int:
        saving = (each.scorer.saving for each in self._assignment.partitions.values())
        return self._waiting_bytes() + sum(each.owed_bytes for each in saving if each)

    def _waiting_bytes(self) -> int:
        return sum(partition.store.waiting_bytes for partition in self._assignment.partitions.values())

    def _commit(self) -> int:
        """Returns the bytes of models that it wrote."""
        self.wait()
        partitions = self._assignment.partitions
        alerts = {partition: self._notifier.dump(number) for number, partition in partitions.items()}
        changed = [partition for partition, blob in alerts.items() if partition.changed(blob)]
        if not changed:
            return 0
        self.time = time.monotonic()
        self._dispatcher.flush()  # Results come first: a crash may repeat them, but never loses them.
        state, spent = Outbox(), 0
        for partition in changed:
            spent += partition.write(state, alerts[partition], MODEL_BYTES - spent)
        offsets = {partition.number: partition.offset(self._assignment.note) for partition in changed}
        self._sending = self._sender.submit(self._send, self._deployment.outbox.take(), state, offsets)
        if spent:
            self.wait()  # A model that has left the queue can be found again only once it has its place.
        return spent

    def _send(self, results: Outbox, state: Outbox, offsets: dict[int, Committed]) -> None:
        writer, member, kafka = (
            self._deployment.writer,
            self._assignment.member,
            self._deployment.settings.kafka,
        )

        # 1. Results, dead letters and routed points.
        if kafka.transactions:
            writer.begin()
        results.send_to(writer)

        # 2. With no transaction, the group's refusal is all that keeps a former owner from writing state.
        if not kafka.transactions:
            writer.flush(kafka.timeout_seconds)
            member.commit(offsets)

        # 3. State reaches the log before the offsets are sent. So either the group refuses them, or
        #    the next owner finds this transaction in the log and waits for its outcome.
        state.send_to(writer)
        writer.flush(kafka.timeout_seconds)

        # 4. The offsets fence the transaction.
        if kafka.transactions:
            writer.commit(offsets, member)
