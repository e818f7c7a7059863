"""A Kafka deployment. Commands go into its command topic, and receipts come back in its state topic."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

import msgspec

from streamer.admin.target import Receipts
from streamer.batch import Messages
from streamer.control.command import Command, Journal
from streamer.errors import StreamerError
from streamer.pipeline.kafka.commands import topic_of
from streamer.pipeline.kafka.deployment import group_of, prefix_of
from streamer.pipeline.kafka.partition import JOURNAL
from streamer.settings import Settings
from streamer.state.topic import TopicStore
from streamer.transport.kafka import topics
from streamer.transport.kafka.address import parse
from streamer.transport.kafka.client import Log, connect

SAVE_SECONDS = 5.0
STALL_SECONDS = 90.0  # Longer than a crashed writer's transaction stays open.
POLL_SECONDS, POLL_MESSAGES = 0.05, 2_000
TOPIC_CONFIG = {"cleanup.policy": "delete"}


class KafkaTarget:
    """It never joins the group."""

    def __init__(self, settings: Settings) -> None:
        self._group, self._timeout = group_of(settings), settings.kafka.timeout_seconds
        servers, state = parse(settings.input.source).servers, f"{prefix_of(self._group)}-state"
        with ExitStack() as stack:
            self._cluster = stack.enter_context(closing(connect(settings.kafka, servers)))
            if not (info := self._cluster.describe(state)):
                remedy = "give the detector's own --group, --to or --config"
                raise StreamerError(
                    f"group {self._group} has no models, as there is no topic {state}; {remedy}"
                )
            self._logs, self._replicas = [Log(state, n) for n in range(info.partitions)], info.replicas
            self._reader = self._cluster.reader(self._group, wait_ms=50)
            self._open = stack.pop_all()

    def send(self, command: Command, seconds: float) -> Receipts:
        ends, topic = self._cluster.bounds(self._logs), topic_of(self._group)
        topics.ensure(self._cluster, topic, 1, self._replicas, TOPIC_CONFIG)
        writer = self._cluster.writer(topics.BATCH_BYTES)
        writer.append(Log(topic, 0), command.id.encode(), msgspec.json.encode(command), None)
        writer.flush(self._timeout)

        receipts: Receipts = {log.partition: None for log in self._logs}
        stores = {log: self._store(log) for log in self._logs}
        for log in self._logs:
            self._reader.start(log, ends[log].end)
        deadline = time.monotonic() + seconds
        while not all(receipts.values()) and time.monotonic() < deadline:
            for log, messages in self._reader.poll(POLL_SECONDS, POLL_MESSAGES).items():
                stores[log].restore(messages, 0)
                journal = Journal.load(stores[log].notes.get(JOURNAL))
                receipts[log.partition] = receipts[log.partition] or journal.receipts.get(command.id)
        for log in self._logs:
            self._reader.stop(log)
        return receipts

    def refresh(self) -> bool:
        try:
            return all(self.send(Command("save"), SAVE_SECONDS).values())
        except StreamerError:  # This user may only read.
            return False

    def read(self) -> Iterator[tuple[Journal, dict[str, bytes]]]:
        for log in self._logs:
            store = self._store(log)
            for messages in self._messages(log):
                store.restore(messages, sys.maxsize)
            store.check()
            journal = Journal.load(store.notes.get(JOURNAL))
            yield from ((journal, records) for records in store.restored())

    def close(self) -> None:
        self._open.close()

    def _store(self, log: Log) -> TopicStore:
        return TopicStore(log, topics.BATCH_BYTES, lambda: self._reader, None)

    def _messages(self, log: Log) -> Iterator[Messages]:
        (start, end), moved = self._cluster.bounds([log])[log], time.monotonic()
        self._reader.start(log, start)
        while start < end and self._reader.position(log) < end:
            for messages in self._reader.poll(POLL_SECONDS, POLL_MESSAGES).values():
                yield messages
                moved = time.monotonic()
            if time.monotonic() - moved > STALL_SECONDS:
                raise StreamerError(
                    f"topic {log.topic}, partition {log.partition}, cannot be read to its end"
                )
        self._reader.stop(log)
