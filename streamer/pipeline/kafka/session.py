"""One connection's worth of work: follow the group, read, score or forward, commit; and again."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from streamer.batch import Messages, Results
from streamer.formats import MessageDecoder
from streamer.notify import Notifier
from streamer.pipeline.dispatch import Dispatcher
from streamer.pipeline.kafka import routing
from streamer.pipeline.kafka.assignment import Assignment
from streamer.pipeline.kafka.commands import Commander
from streamer.pipeline.kafka.commit import Committer
from streamer.pipeline.kafka.deployment import Deployment
from streamer.pipeline.kafka.forwarder import Decoded, Forwarder
from streamer.pipeline.kafka.intake import MAX_LIMIT, Intake
from streamer.pipeline.kafka.partition import Partition
from streamer.pipeline.kafka.silence import SilenceWatch
from streamer.rows import take
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.state.topic import Fetch
from streamer.status import Status
from streamer.transport.kafka.client import Interrupted, Log

log = logging.getLogger(__name__)

# Between looks at the group. Each first waits for the commit under way, which slows a backlog.
FOLLOW_SECONDS, BUSY_FOLLOW_SECONDS = 0.3, 1.5
PROBE_SECONDS = 5.0  # After this much silence, ask whether the broker is still there.
POINT_BYTES = 30  # In a block, roughly.
OWING_LIMIT = 1000  # Messages in a turn.
NO_ROWS = np.empty(0, np.int64)


class Session:
    def __init__(
        self,
        deployment: Deployment,
        sinks: Sequence[Sink],
        status: Status,
        notifier: Notifier,
        seeds: Fetch | None,
        rules: Callable[[], Settings],
    ) -> None:
        self._deployment, self._status, self._notifier = deployment, status, notifier
        self._decoder = MessageDecoder(deployment.settings.input)
        self._dispatcher = Dispatcher([*deployment.sinks, *sinks], status)
        self._intake = Intake(deployment.cluster.reader(deployment.group, wait_ms=50))
        self._assignment = Assignment(deployment, self._intake, notifier, seeds)
        self._committer = Committer(deployment, self._assignment, self._dispatcher, notifier)
        self._forwarder = Forwarder(deployment, self._intake)
        self._commander = Commander(deployment, notifier, rules, self._committer.settle)
        self._silence = SilenceWatch(deployment, self._assignment, self._intake, self._committer)
        self._at_home: set[int] = set()  # Partitions whose points have all been at home, so far.
        self._contact, self._followed = time.monotonic(), -FOLLOW_SECONDS
        self._busy = False
        status.scorers = lambda: [
            partition.scorer for partition in list(self._assignment.partitions.values())
        ]

    def turn(self) -> None:
        status, intake = self._status, self._intake
        status.heartbeat = time.monotonic()
        if status.heartbeat - self._followed > (BUSY_FOLLOW_SECONDS if self._busy else FOLLOW_SECONDS):
            self._committer.wait()
            if not self._assignment.follow():
                status.lag = {}
                self._notifier.report()
                self._probe()
                return
            self._followed = time.monotonic()
        self._report()
        count = self._read()
        began = status.read_time = time.monotonic()
        self._busy = count >= intake.limit
        if count:
            self._contact = began
        else:
            self._probe()
        self._assignment.restore()
        partitions = list(self._assignment.partitions.values())
        self._commander.serve(partitions)
        for partition in partitions:
            self._steer(partition)
        crowded = self._score_routes([each for each in partitions if each.routed])
        self._replay_input([each for each in partitions if each.replaying and not each.routed])
        self._take_input([each for each in partitions if not each.replaying and each.jump is None], crowded)
        self._committer.commit(backlog=self._busy)
        intake.pace(count, time.monotonic() - began)
        self._assignment.load()
        for partition, seconds in self._silence.silent():
            self._committer.settle([partition])
            self._deliver(partition.pass_time(seconds))
            self._committer.commit()

    def finish(self) -> None:
        """Leave the next owner nothing to replay. Mid-rebalance the group would refuse, and it replays."""
        self._notifier.drain()
        if self._assignment.member.assigned is not None:
            self._committer.settle(list(self._assignment.partitions.values()))

    def close(self) -> None:
        self._committer.close()
        self._assignment.close()
        self._notifier.report()
        status = self._status
        status.scorers, status.lag, status.restoring, status.restore_progress = tuple, {}, True, 0.0

    def _read(self) -> int:
        """A snapshot's steps wait for no input. While it is owed models, each point may cost one."""
        partitions = self._assignment.partitions.values()
        until = self._committer.time + self._deployment.settings.kafka.commit_seconds
        most = OWING_LIMIT if any(each.scorer.saving for each in partitions) else MAX_LIMIT
        return self._intake.fill(until, any(each.saving for each in partitions), most)

    def _steer(self, partition: Partition) -> None:
        """Make the changes of course that had to wait for the replay."""
        if partition.replaying:
            return
        if partition.jump is not None:
            self._committer.settle([partition])
            partition.take_jump()
            self._committer.settle([partition])
            self._intake.open(partition.input, partition.point.input)
            self._forwarder.restart(partition)
        if not partition.routed and (not partition.route or self._intake.peek(partition.route)):
            self._reroute([partition])

    def _reroute(self, partitions: list[Partition]) -> None:
        self._committer.settle(partitions)
        for partition in partitions:
            partition.reroute(self._intake.position(partition.route) if partition.route else 0)
        self._committer.settle(partitions)
        numbers = ", ".join(str(partition.number) for partition in partitions)
        notice = "the input is not partitioned by series, so partitions %s now go through topic %s"
        log.info(notice, numbers, self._deployment.route.name)

    def _score_routes(self, partitions: list[Partition]) -> bool:
        """Returns whether blocks were left waiting, in which case no more are made this turn."""
        spare, crowded = self._intake.limit * POINT_BYTES, False
        for partition in sorted(
            partitions, key=lambda each: -self._intake.lag(each.route) if each.route else 0
        ):
            if not partition.route:
                continue
            while spare > 0 and (block := self._intake.take(partition.route, 1)):
                before = partition.scored
                self._deliver(partition.score_routed(block))
                spare -= max(len(block.values[0] or b""), (partition.scored - before) * POINT_BYTES)
            partition.reach(self._intake.position(partition.route))
            crowded |= self._intake.peek(partition.route) is not None
        return crowded

    def _replay_input(self, partitions: list[Partition]) -> None:
        for partition in partitions:
            end = partition.point.input
            waiting = self._intake.peek(partition.input)
            count = int(np.searchsorted(waiting.offsets, end)) if waiting else 0
            if messages := self._intake.take(partition.input, count):
                self._deliver(partition.score(self._decoder.decode(messages), _end(messages)))
            partition.reach(min(end, self._intake.position(partition.input)))

    def _take_input(self, partitions: list[Partition], crowded: bool) -> None:
        intake, by_log = self._intake, {partition.input: partition for partition in partitions}
        self._forwarder.follow([each for each in partitions if each.routed])
        free = [each.input for each in partitions if each.number in self._at_home and not each.routed]
        taken = {source: messages for source in free if (messages := intake.take(source))}
        if not crowded:
            starting = [
                *self._assignment.restores,
                *(n for n, each in self._assignment.partitions.items() if each.replaying),
            ]
            awaited = [Log(self._deployment.input.name, number) for number in starting]
            rest = [each.input for each in partitions if not self._forwarder.is_ahead(each)]
            taken |= intake.take_oldest([source for source in rest if source not in free], awaited)
        decoded = {by_log[source]: self._decoder.decode(messages) for source, messages in taken.items()}

        direct = {partition: batches for partition, batches in decoded.items() if not partition.routed}
        if any(
            routing.strays(batch, taken[partition.input], self._deployment.homes)
            for partition, batches in direct.items()
            for batch in batches
        ):
            for source, messages in taken.items():
                intake.put_back(source, messages)
            self._reroute([partition for partition in partitions if not partition.routed])
            return
        for partition, batches in direct.items():
            self._at_home.add(partition.number)
            self._deliver(partition.score(batches, _end(taken[partition.input])))
        self._forward({each: (taken[each.input], some) for each, some in decoded.items() if each.routed})
        for partition in partitions:
            if partition.routed:
                partition.point.input = intake.position(partition.input)
            else:
                partition.reach(intake.position(partition.input))

    def _forward(self, decoded: Decoded) -> None:
        """Rejects are not routed: they are reported where they were found."""
        too_large = self._forwarder.forward(decoded)
        for partition, (_, batches) in decoded.items():
            rejects = [reject for batch in batches for reject in batch.rejects]
            if rejects := rejects + too_large.get(partition.number, []):
                batch = replace(take(batches[0], NO_ROWS), rejects=rejects)
                self._dispatcher.deliver(Results(batch, partition.scorer.score(batch)))

    def _deliver(self, scored: Iterable[Results]) -> None:
        for results in scored:
            self._dispatcher.deliver(results)

    def _probe(self) -> None:
        """Clients wait out a lost broker or topic in silence, which would pass for a quiet stream."""
        if time.monotonic() - self._contact > PROBE_SECONDS:
            source = self._deployment.input
            info = self._deployment.cluster.describe(source.name)
            if not info or info.id != source.info.id:
                raise Interrupted(f"topic {source.name} was deleted")
            self._contact = time.monotonic()

    def _report(self) -> None:
        status, assignment, lag = self._status, self._assignment, self._intake.lag
        live = [partition for partition in assignment.partitions.values() if not partition.replaying]
        status.restoring = bool(assignment.restores) or len(live) < len(assignment.partitions)
        status.restore_progress = assignment.progress()
        status.lag = {each.number: lag(each.input) + (lag(each.route) if each.route else 0) for each in live}
        self._notifier.report(lag=status.lag)
        saves = not self._deployment.settings.state.frozen
        status.snapshot_time = min((each.snapshot_time for each in live if saves), default=None)


def _end(messages: Messages) -> int:
    return int(messages.offsets[-1]) + 1
