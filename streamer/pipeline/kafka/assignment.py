"""The partitions that the group has given to this process: taking them over, and letting them go."""

import logging
import time
from dataclasses import dataclass
from functools import cache

from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.pipeline.kafka.checkpoint import OURS, resume
from streamer.pipeline.kafka.deployment import Deployment, transactional_id
from streamer.pipeline.kafka.intake import Intake
from streamer.pipeline.kafka.partition import ALERTS, CHECKPOINT, Partition
from streamer.state.topic import Fetch, TopicStore
from streamer.transport.kafka.client import Bounds, Committed, Interrupted, Log
from streamer.wording import count

log = logging.getLogger(__name__)

JOIN_SECONDS = 0.25
STALL_SECONDS = 45.0  # Longer than it takes to get over a crashed member and its transaction.
LOAD_SECONDS = 0.03  # Of each turn.
MAX_PART_BYTES = 512 << 10


@dataclass(slots=True)
class _Restore:
    store: TopicStore
    committed: Committed | None


class Assignment:
    def __init__(
        self, deployment: Deployment, intake: Intake, notifier: Notifier, seeds: Fetch | None
    ) -> None:
        self.member = deployment.cluster.member(deployment.group, deployment.input.name)
        self.partitions: dict[int, Partition] = {}
        self.restores: dict[int, _Restore] = {}
        self.bounds: dict[Log, Bounds] = {}  # As of the assignment.
        self.generation = 0
        self._deployment, self._intake, self._notifier, self._seeds = deployment, intake, notifier, seeds
        self._fetcher = cache(lambda: deployment.cluster.reader(deployment.group, wait_ms=5))
        self._max_bytes = 0
        self._moved = time.monotonic()  # When a rebalance or a restore last made headway.

    @property
    def note(self) -> str:
        """On this session's offsets."""
        return f"{OURS}{self._deployment.session} {self.member.id}"

    def follow(self) -> bool:
        """Keep up with the group. False during a rebalance. All work must have been committed."""
        if self.member.assigned is not None:
            self.member.poll(0)
        if self.member.assigned is None:
            self.member.poll(JOIN_SECONDS)
        if self.member.assigned is None:
            self._warn_if_stalled(
                f"group {self._deployment.group} is still rebalancing; one of its members may be stuck"
            )
            return False
        if self.generation != self.member.generation:
            self._assign(sorted(self.member.assigned))
            self.generation, self._moved = self.member.generation, time.monotonic()
        if not self.restores:
            self._moved = time.monotonic()
        return True

    def restore(self) -> None:
        """Take in what has been read of the state topic, and start each partition whose state is complete."""
        for number, restore in list(self.restores.items()):
            state = restore.store.log
            while messages := self._intake.take(state):
                restore.store.restore(messages, self._max_bytes)
                self._moved = time.monotonic()
            # The end counts open transactions, so a dead writer's last one is waited out, not missed.
            if self._intake.position(state) >= self.bounds[state].end:
                self._intake.close(state)
                self._start(self.restores.pop(number))
                self._moved = time.monotonic()
            else:
                place = f"topic {state.topic}, partition {number}, offset {self._intake.position(state)}"
                self._warn_if_stalled(
                    f"the restore still waits at {place}; `kafka-transactions find-hanging` may say why"
                )

    def load(self) -> None:
        """Go on loading restored models. Scoring does not wait for that, but metrics need them."""
        until = time.monotonic() + LOAD_SECONDS
        for partition in self.partitions.values():
            while partition.store.held and not partition.replaying and time.monotonic() < until:
                partition.load_more()

    def progress(self) -> float:
        """Reading the state counts for half, and the replay for the rest."""
        shares = [
            self._intake.position(restore.store.log) / max(1, self.bounds[restore.store.log].end) / 2
            for restore in self.restores.values()
        ]
        for each in self.partitions.values():
            left = (each.point.delivered - each.cursor) / max(1, each.point.delivered - each.point.replay)
            shares.append(1 - left / 2)
        return min(1.0, sum(shares) / len(shares)) if shares else 1.0

    def close(self) -> None:
        for number in self.partitions:
            self._notifier.release(number)

    def _warn_if_stalled(self, problem: str) -> None:
        if time.monotonic() - self._moved > STALL_SECONDS:
            log.warning("%s", problem)
            self._moved = time.monotonic()

    def _assign(self, numbers: list[int]) -> None:
        deployment = self._deployment
        if numbers and numbers[-1] >= deployment.input.info.partitions:
            raise Interrupted(f"topic {deployment.input.name} has gained partitions")
        log.info("assigned partitions: %s", ", ".join(map(str, numbers)) or "none; this process stands by")
        if deployment.settings.kafka.transactions and not self.partitions.keys() >= set(numbers):
            self._fence_the_departed()
        committed = self.member.committed(numbers) if numbers else {}
        # Whoever takes a partition commits its offset before all else, so our note means that nobody did.
        kept = {
            number
            for number, offset in committed.items()
            if offset.note.startswith(OURS + deployment.session)
        }
        for number in {*self.partitions.keys() - kept, *self.restores.keys() - set(numbers)}:
            self._release(number)
        self._max_bytes = (deployment.settings.state.max_memory_mib << 20) // max(1, len(numbers))
        for partition in self.partitions.values():
            partition.scorer.max_bytes = self._max_bytes

        wanted = [number for number in numbers if number not in self.partitions]
        bounds = deployment.cluster.bounds([each for n in wanted for each in self._logs(n)]) if wanted else {}
        self.bounds.update(bounds)
        for each, (_, end) in bounds.items():
            self._intake.expect(each, end)
        for number in wanted:
            if number not in self.restores:
                state = Log(deployment.state.name, number)
                part_bytes = min(MAX_PART_BYTES, deployment.state.room // 2)
                self.restores[number] = _Restore(
                    TopicStore(state, part_bytes, self._fetcher, self._seeds), None
                )
                self._intake.open(state, bounds[state].start)
            self.restores[number].committed = committed.get(number)

    def _fence_the_departed(self) -> None:
        """A killed process's open transaction would hold everything up until the broker timed it out."""
        cluster, group = self._deployment.cluster, self._deployment.group
        try:
            words = (
                note.removeprefix(OURS).split(" ", 1)
                for note in cluster.notes(group)
                if note.startswith(OURS)
            )
            writers = [each for each in words if len(each) == 2 and each[0] != self._deployment.session]
            members = cluster.members(group) if writers else set()
            for session in {session for session, member in writers if member not in members}:
                cluster.fence(transactional_id(group, session))
        except StreamerError as error:
            log.info("%s; a crashed process's transaction, if there is one, is waited out", error)

    def _start(self, restore: _Restore) -> None:
        store, number = restore.store, restore.store.log.partition
        store.check()
        point, jump = resume(
            self._deployment, number, store.notes.get(CHECKPOINT), restore.committed, self.bounds
        )
        self.partitions[number] = partition = Partition(self._deployment, store, point, jump, self._max_bytes)
        self._notifier.load(number, store.notes.get(ALERTS) or None)
        if store.notes.pop(
            CHECKPOINT, None
        ):  # So that it is written, and the offset bears this session's note.
            counts = number, count(len(store.keys()), "model"), point.delivered - point.replay
            log.info("partition %d: restored %s; offsets to replay: %d", *counts)
        if (
            self._deployment.settings.state.frozen
            and partition.route
            and not (self._seeds or partition.scorer.keys())
        ):
            log.warning(
                "partition %d is frozen with no models, so it scores nothing; add --state DIR", number
            )
        if jump is None or (partition.replaying and not partition.routed):
            self._intake.open(partition.input, point.input if partition.routed else point.replay)
        if partition.route:
            self._intake.open(
                partition.route, point.replay if partition.routed else self.bounds[partition.route].start
            )

    def _release(self, number: int) -> None:
        self.restores.pop(number, None)
        if self.partitions.pop(number, None):
            self._notifier.release(number)
        for each in self._logs(number):
            self._intake.close(each)

    def _logs(self, number: int) -> list[Log]:
        deployment = self._deployment
        places = [
            deployment.input,
            deployment.state,
            *([deployment.route] if number < deployment.homes else []),
        ]
        return [Log(place.name, number) for place in places]
