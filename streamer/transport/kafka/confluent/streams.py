"""The group member, the reader and the writer."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from streamer.batch import Messages
from streamer.transport.kafka import client
from streamer.transport.kafka.client import Committed, Keys, Log, Values
from streamer.transport.kafka.confluent.faults import REFUSALS, ConfluentFaults
from streamer.transport.kafka.schema_ids import framed
from streamer.transport.kafka.waiting import within


class ConfluentMember:
    def __init__(self, faults: ConfluentFaults, consumer: Any, group: str, topic: str) -> None:
        self._faults, self._consumer, self._group, self._topic = faults, consumer, group, topic
        self.assigned: frozenset[int] | None = None
        self.generation, self.id = 0, ""
        consumer.subscribe([topic], on_assign=self._assign, on_revoke=self._revoke)

    def _revoke(self, consumer: Any, places: Any) -> None:
        self.assigned = None

    def _assign(self, consumer: Any, places: Any) -> None:
        consumer.assign([TopicPartition(place.topic, place.partition, 0) for place in places])
        consumer.pause(places)
        self.identity = consumer.consumer_group_metadata()
        self.assigned = frozenset(place.partition for place in places)
        self.generation, self.id = self.generation + 1, consumer.memberid() or ""

    def poll(self, seconds: float) -> None:
        with self._faults.explained(f"join group {self._group}"):
            event = self._consumer.poll(seconds)
            if event is not None and (error := event.error()) and (error.fatal() or error.code() in REFUSALS):
                raise KafkaException(error)

    def committed(self, partitions: Sequence[int]) -> dict[int, Committed]:
        with self._faults.explained(f"read the offsets of group {self._group}"):
            places = [TopicPartition(self._topic, partition) for partition in partitions]
            found = _checked(self._consumer.committed(places, self._faults.timeout))
        return {
            each.partition: Committed(each.offset, each.metadata or "") for each in found if each.offset >= 0
        }

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        with self._faults.explained("commit offsets"):
            _checked(self._consumer.commit(offsets=self.native(offsets), asynchronous=False))

    def native(self, offsets: Mapping[int, Committed]) -> list[Any]:
        return [TopicPartition(self._topic, partition, *each) for partition, each in offsets.items()]


class ConfluentReader:
    def __init__(self, faults: ConfluentFaults, consumer: Any) -> None:
        self._faults, self._consumer = faults, consumer
        self._positions: dict[Log, int] = {}
        self._known: set[str] = set()

    def start(self, log: Log, offset: int) -> None:
        self.stop(log)
        if log.topic not in self._known:  # Left to find the topic's leaders, it takes half a second.
            with self._faults.explained(f"describe topic {log.topic}"):
                self._known.update(self._consumer.list_topics(log.topic, self._faults.timeout).topics)
        self._consumer.incremental_assign([TopicPartition(*log, offset)])
        self._positions[log] = offset

    def stop(self, log: Log) -> None:
        if self._positions.pop(log, None) is not None:
            self._consumer.incremental_unassign([TopicPartition(*log)])

    def poll(self, seconds: float, limit: int) -> dict[Log, Messages]:
        with self._faults.explained("read"):
            polled = self._consumer.consume(limit, seconds)
            if any(map(Message.error, polled)):
                polled = [message for message in polled if not (message.error() and self._note(message))]
        runs: dict[Any, list[Any]] = {}
        for topic, of_topic in groupby(polled, Message.topic):
            for partition, run in groupby(of_topic, Message.partition):
                runs.setdefault((topic, partition), []).extend(run)
        found = {}
        for place, messages in runs.items():
            getters: list[Any] = [Message.offset, Message.value, Message.key, Message.timestamp]
            offsets, values, keys, stamps = (list(map(get, messages)) for get in getters)
            times, headers = list(map(itemgetter(1), stamps)), list(map(Message.headers, messages))
            found[Log(*place)] = client.messages(place[1], offsets, *framed(values, keys, headers), times)
            self._positions[place] = max(self._positions[place], offsets[-1] + 1)
        return found

    def _note(self, event: Any) -> bool:
        if event.error().code() != KafkaError._PARTITION_EOF:
            raise KafkaException(event.error())
        self._positions[Log(event.topic(), event.partition())] = event.offset()
        return True

    def position(self, log: Log) -> int:
        return self._positions[log]

    def end(self, log: Log) -> int:
        return max(0, self._consumer.get_watermark_offsets(TopicPartition(*log), cached=True)[1])


class ConfluentWriter:
    def __init__(self, faults: ConfluentFaults, producer: Any, transactional: bool) -> None:
        # A transaction fails if any message did, which spares a report on each.
        self._reporter = None if transactional else self._report
        self._faults, self._producer = faults, producer
        self._error = None

    def send(self, topic: str, keys: Keys, values: Values) -> None:
        produce, report = self._producer.produce, self._reporter
        with self._faults.explained(f"write to topic {topic}"):
            for key, value in zip(keys, values, strict=True):
                produce(topic, value, key, -1, report)

    def append(
        self, log: Log, key: bytes, value: bytes | None, placed: Callable[[int], object] | None
    ) -> None:
        def report(error: Any, message: Any) -> None:
            self._report(error, message)
            if placed and not error:
                placed(message.offset())

        with self._faults.explained(f"write to topic {log.topic}"):
            self._producer.produce(log.topic, value, key, log.partition, report)

    def _report(self, error: Any, _: Any) -> None:
        self._error = self._error or error

    def flush(self, seconds: float) -> None:
        with self._faults.explained("write"):
            if self._producer.flush(seconds) or self._error:
                raise KafkaException(self._error or KafkaError(KafkaError._TIMED_OUT))

    def begin(self) -> None:
        with self._faults.explained("begin a transaction"):
            self._producer.begin_transaction()

    def commit(self, offsets: Mapping[int, Committed], member: Any) -> None:
        timeout = self._faults.timeout

        def commit() -> None:
            self._producer.send_offsets_to_transaction(member.native(offsets), member.identity, timeout)
            self._producer.commit_transaction(timeout)

        with self._faults.explained("commit a transaction"):
            try:
                within(timeout, commit)  # The library can overrun its own limit when a broker restarts.
            except TimeoutError:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None


def _checked(places: list[Any]) -> list[Any]:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return places
