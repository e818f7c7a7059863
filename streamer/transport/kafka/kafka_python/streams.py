"""The group member, the reader and the writer."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from itertools import repeat
from typing import Any

import numpy as np
from kafka import OffsetAndMetadata, TopicPartition

from streamer.batch import Messages, groups
from streamer.transport.kafka import client
from streamer.transport.kafka.address import partition_of
from streamer.transport.kafka.client import Committed, Keys, Log, Values
from streamer.transport.kafka.kafka_python.faults import KafkaPythonFaults
from streamer.transport.kafka.schema_ids import framed
from streamer.transport.kafka.waiting import in_background, within


class KafkaPythonMember:
    """Drives the consumer's coordinator itself: a join that `poll` leaves unfinished may never be resumed."""

    def __init__(self, faults: KafkaPythonFaults, consumer: Any, group: str, topic: str) -> None:
        self._faults, self._consumer, self._group, self._topic = faults, consumer, group, topic
        self._joining: Future[object] | None = None
        self.assigned: frozenset[int] | None = None
        self.generation, self.id = 0, ""
        consumer.subscribe([topic])
        with faults.explained(f"describe topic {topic}"):  # A leader that has yet to see it assigns nothing.
            consumer.beginning_offsets([TopicPartition(topic, 0)], faults.timeout * 1000)

    def poll(self, seconds: float) -> None:
        with self._faults.explained(f"join group {self._group}"):
            self._consumer.check_heartbeat()
            if not self._joining and (self.assigned is None or self._consumer.must_rejoin()):
                self.assigned, self._joining = None, in_background(self._consumer.start_join())
            if not self._joining or not wait([self._joining], seconds).done:
                return
            joined, self._joining = self._joining, None
            joined.result()
        # Taken now: once expelled, the consumer reports an empty identity, which brokers do not fence.
        self.identity = self._consumer.group_metadata()
        if self.identity.generation_id > 0:
            self.assigned = frozenset(place.partition for place in self._consumer.assignment())
            self.generation, self.id = self.generation + 1, self.identity.member_id

    def committed(self, partitions: Sequence[int]) -> dict[int, Committed]:
        timeout_ms = self._faults.timeout * 1000
        with self._faults.explained(f"read the offsets of group {self._group}"):
            found = {
                p: self._consumer.committed(TopicPartition(self._topic, p), True, timeout_ms)
                for p in partitions
            }
        return {p: Committed(each.offset, each.metadata or "") for p, each in found.items() if each}

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        with self._faults.explained("commit offsets"):
            self._consumer.commit(self.native(offsets), self._faults.timeout * 1000)

    def native(self, offsets: Mapping[int, Committed]) -> dict[Any, Any]:
        return {TopicPartition(self._topic, p): OffsetAndMetadata(*each) for p, each in offsets.items()}


class KafkaPythonReader:
    def __init__(self, faults: KafkaPythonFaults, consumer: Any) -> None:
        self._faults, self._consumer = faults, consumer

    def start(self, log: Log, offset: int) -> None:
        self._consumer.assign([*self._consumer.assignment() | {TopicPartition(*log)}])
        self._consumer.seek(TopicPartition(*log), offset)

    def stop(self, log: Log) -> None:
        self._consumer.assign([*self._consumer.assignment() - {log}])

    def poll(self, seconds: float, limit: int) -> dict[Log, Messages]:
        with self._faults.explained("read"):
            polled = self._consumer.poll(seconds * 1000, limit)
        found = {}
        for place, records in polled.items():
            _, _, _, offsets, times, _, keys, values, headers, *_ = zip(*records, strict=True)
            found[Log(*place)] = client.messages(
                place.partition, offsets, *framed(values, keys, headers), times
            )
        return found

    def position(self, log: Log) -> int:
        with self._faults.explained("read"):
            return self._consumer.position(TopicPartition(*log), 0) or 0

    def end(self, log: Log) -> int:
        return self._consumer.highwater(TopicPartition(*log)) or 0


class KafkaPythonWriter:
    def __init__(self, faults: KafkaPythonFaults, producer: Any) -> None:
        self._faults, self._producer = faults, producer
        self._sent: list[Any] = []
        self._watched: list[tuple[Any, Callable[[int], object]]] = []

    def send(self, topic: str, keys: Keys, values: Values) -> None:
        with self._faults.explained(f"write to topic {topic}"):
            count = len(self._producer.partitions_for(topic))
            homes = np.fromiter(map(partition_of, keys, repeat(count)), np.int32, len(keys))
            for partition, rows in groups(homes):
                messages = ((keys[row], values[row]) for row in rows.tolist())
                self._sent += self._producer.send_all(TopicPartition(topic, partition), messages)

    def append(
        self, log: Log, key: bytes, value: bytes | None, placed: Callable[[int], object] | None
    ) -> None:
        with self._faults.explained(f"write to topic {log.topic}"):
            self._sent.append(self._producer.send(log.topic, value, key, None, log.partition))
        if placed:
            self._watched.append((self._sent[-1], placed))

    def flush(self, seconds: float) -> None:
        sent, watched, self._sent, self._watched = self._sent, self._watched, [], []
        with self._faults.explained("write"):
            self._producer.flush(seconds)
            for future in sent:
                if not future.succeeded():
                    future.get(seconds)
        for future, placed in watched:
            placed(future.value.offset)

    def begin(self) -> None:
        with self._faults.explained("begin a transaction"):
            self._producer.begin_transaction()

    def commit(self, offsets: Mapping[int, Committed], member: Any) -> None:
        def commit() -> None:
            self._producer.send_offsets_to_transaction(member.native(offsets), member.identity)
            self._producer.commit_transaction()

        with self._faults.explained("commit a transaction"):
            within(self._faults.timeout, commit)
