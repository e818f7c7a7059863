"""Operators' commands and new rules. Each takes effect between two snapshots, so no replay ever crosses one.

The topic of commands has one partition, which every process reads. `streamer models` creates it.
"""

import logging
import time
from collections.abc import Callable, Sequence
from functools import cache

import msgspec

from streamer.control.command import Command, Journal
from streamer.control.controls import Controls, Running
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.pipeline.kafka.deployment import Deployment, prefix_of
from streamer.pipeline.kafka.partition import Partition
from streamer.settings import Settings
from streamer.transport.kafka.client import Interrupted, Log

log = logging.getLogger(__name__)

LOOK_SECONDS, RETRY_SECONDS, REFUSED_SECONDS = 1.0, 10.0, 60.0


def topic_of(group: str) -> str:
    return f"{prefix_of(group)}-commands"


class Commander:
    def __init__(
        self,
        deployment: Deployment,
        notifier: Notifier,
        rules: Callable[[], Settings],
        settle: Callable[[Sequence[Partition]], None],
    ) -> None:
        self._feed, self._notifier, self._rules, self._settle = _Feed(deployment), notifier, rules, settle
        self._controls: dict[Partition, Controls] = {}

    def serve(self, partitions: Sequence[Partition]) -> None:
        """Call it before these partitions score anything, in each turn."""
        self._controls = {each: self._controls.get(each) or self._adopt(each) for each in partitions}
        self._feed.look()
        for partition, controls in self._controls.items():
            if partition.replaying:
                continue
            if (settings := self._rules()) is not controls.settings:
                self._settle([partition])
                self._reload(partition, controls, settings)
            journal = controls.journal
            if journal.begun:
                self._finish(partition, controls, journal.begun)
            for offset, command in self._feed.after(journal):
                journal.topic, journal.next = self._feed.topic_id, offset + 1
                if command:
                    self._begin(partition, controls, command)
                partition.journal = journal.dump()

    def _begin(self, partition: Partition, controls: Controls, command: Command) -> None:
        if partition.cursor != partition.point.replay or partition.point.ticks:
            self._settle([partition])
        if command.action == "save" or (command.action != "forget" and not controls.matching(command)):
            controls.apply(command, partition.cursor)
            return
        # After a crash, only some of the models may reflect it. It is then done again, at this offset.
        controls.journal.begun = command
        self._store(partition, controls.journal)
        self._finish(partition, controls, command)

    def _finish(self, partition: Partition, controls: Controls, command: Command) -> None:
        controls.apply(command, partition.cursor)
        self._settle([partition])
        controls.journal.begun = None
        self._store(partition, controls.journal)

    def _store(self, partition: Partition, journal: Journal) -> None:
        partition.journal = journal.dump()
        self._settle([partition])

    def _adopt(self, partition: Partition) -> Controls:
        journal = Journal.load(partition.journal)
        running = Running(self._notifier, partition.stages.forget, partition.number)
        controls = Controls(partition.scorer, journal, running)
        self._reload(partition, controls, self._rules())
        return controls

    def _reload(self, partition: Partition, controls: Controls, settings: Settings) -> None:
        controls.reload(settings)
        partition.stages.reload(settings)


class _Feed:
    """All the commands in the topic, by offset. None stands for a message that is no command."""

    def __init__(self, deployment: Deployment) -> None:
        self.topic_id = ""
        self._deployment, self._log = deployment, Log(topic_of(deployment.group), 0)
        self._reader = cache(lambda: deployment.cluster.reader(deployment.group, wait_ms=50))
        self._commands: dict[int, Command | None] = {}
        self._end, self._due = 0, 0.0

    def after(self, journal: Journal) -> list[tuple[int, Command | None]]:
        start = journal.next if journal.topic == self.topic_id else 0
        return [pair for pair in self._commands.items() if pair[0] >= start] if start < self._end else []

    def look(self) -> None:
        """Scoring goes on whether or not this user may read commands."""
        if time.monotonic() >= self._due:
            try:
                self._read()
                pause = LOOK_SECONDS
            except StreamerError as error:
                log.debug("cannot look for commands: %s", error)
                pause = RETRY_SECONDS if isinstance(error, Interrupted) else REFUSED_SECONDS
            self._due = time.monotonic() + pause

    def _read(self) -> None:
        cluster = self._deployment.cluster
        if not (info := cluster.describe(self._log.topic)):
            return
        start, end = cluster.bounds([self._log])[self._log]
        if info.id != self.topic_id:
            self.topic_id, self._commands, self._end = info.id, {}, 0
        if (position := max(start, self._end)) >= end:
            return
        reader, deadline = self._reader(), time.monotonic() + self._deployment.settings.kafka.timeout_seconds
        reader.start(self._log, position)
        try:
            while reader.position(self._log) < end and time.monotonic() < deadline:
                for messages in reader.poll(0.02, 500).values():
                    self._commands.update(
                        zip(messages.offsets.tolist(), map(_decode, messages.values), strict=True)
                    )
                    self._end = int(messages.offsets[-1]) + 1
            self._end = max(self._end, reader.position(self._log))
        finally:
            reader.stop(self._log)


def _decode(message: bytes | None) -> Command | None:
    try:
        return msgspec.json.decode(message or b"", type=Command)
    except msgspec.DecodeError as error:
        log.warning("skipped a message that is no command that this release can read: %s", error)
        return None
