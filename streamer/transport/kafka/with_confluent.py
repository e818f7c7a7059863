"""The client interface on confluent-kafka."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from streamer.batch import Messages
from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka
from streamer.transport.kafka import client
from streamer.transport.kafka.client import Bounds, Committed, Interrupted, Keys, Log, TopicInfo, Values
from streamer.transport.kafka.properties import resolve

REFUSALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.FENCED_INSTANCE_ID,
    KafkaError.POLICY_VIOLATION,
}
INTERRUPTIONS = {
    KafkaError.MSG_SIZE_TOO_LARGE: client.TooLarge,
    KafkaError._UNSUPPORTED_FEATURE: client.Unsupported,
    KafkaError.UNSUPPORTED_VERSION: client.Unsupported,
}
LEADER_CHANGES = {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._TRANSPORT,
}

_silence = logging.getLogger("librdkafka")  # Left alone, it writes to stderr.
_silence.disabled = True


class ConfluentCluster:
    def __init__(self, settings: Kafka, servers: str) -> None:
        self._servers, self.timeout = servers, settings.timeout_seconds
        self._properties = resolve(settings.properties)
        self._made = ExitStack()
        self._cause: tuple[float, Any] = (0.0, None)
        self._admin = self._make(AdminClient, {})
        with self.explained("connect"):
            self.id = self._admin.describe_cluster(request_timeout=self.timeout).result().cluster_id

    def describe(self, topic: str) -> TopicInfo | None:
        with self.explained(f"describe topic {topic}"), _ignoring(KafkaError.UNKNOWN_TOPIC_OR_PART):
            found = self._ask(self._admin.describe_topics, TopicCollection([topic]))
            halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
            identity = "".join(f"{half % (1 << 64):016x}" for half in halves)
            return TopicInfo(len(found.partitions), len(found.partitions[0].replicas), identity)
        return None

    def config(self, topic: str) -> dict[str, str]:
        with self.explained(f"describe topic {topic}"), _ignoring(KafkaError.TOPIC_AUTHORIZATION_FAILED):
            found = self._ask(self._admin.describe_configs, [ConfigResource("topic", topic)])
            return {name: entry.value for name, entry in found.items()}
        return {}

    def create(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        with self.explained(f"create topic {topic}"), _ignoring(KafkaError.TOPIC_ALREADY_EXISTS):
            self._ask(self._admin.create_topics, [NewTopic(topic, partitions, replicas, config=dict(config))])

    def grow(self, topic: str, partitions: int) -> None:
        with self.explained(f"add partitions to topic {topic}"):
            self._ask(self._admin.create_partitions, [NewPartitions(topic, partitions)])

    def bounds(self, logs: Sequence[Log]) -> dict[Log, Bounds]:
        def offsets(spec: Any) -> list[int]:
            wanted = {TopicPartition(*log): spec for log in logs}
            options = {"isolation_level": IsolationLevel.READ_UNCOMMITTED, "request_timeout": self.timeout}
            futures = self._admin.list_offsets(wanted, **options)
            return [futures[place].result().offset for place in wanted]

        deadline = time.monotonic() + self.timeout
        with self.explained("list offsets"):
            while True:
                with _ignoring(*LEADER_CHANGES if time.monotonic() < deadline else ()):
                    found = map(Bounds, offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest()))
                    return dict(zip(logs, found, strict=True))
                time.sleep(0.1)

    def member(self, group: str, topic: str) -> "_Member":
        return _Member(self, self._consumer(group, {"partition.assignment.strategy": "range"}), group, topic)

    def reader(self, group: str, wait_ms: int) -> "_Reader":
        config = {"fetch.wait.max.ms": wait_ms, "enable.partition.eof": True}
        return _Reader(self, self._consumer(group, config))

    def writer(self, batch_bytes: int, transactional_id: str | None = None) -> "_Writer":
        config = {
            "batch.size": min(batch_bytes, int(self._properties.get("batch.size", batch_bytes))),
            "message.max.bytes": 2 * client.MAX_MESSAGE_BYTES,
            "partitioner": "murmur2_random",  # Java's. The default disagrees with it.
            "queue.buffering.max.messages": 0,  # No limit: callers bound what they queue between flushes.
        }
        producer = self._make(Producer, config | {"transactional.id": transactional_id})
        self._made.callback(producer.purge, blocking=False)
        if transactional_id:
            with self.explained("start transactions"):
                producer.init_transactions(self.timeout)
        return _Writer(self, producer)

    def close(self) -> None:
        self._made.close()

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except KafkaException as exception:
            self._admin.poll(0)
            when, reported = self._cause
            error = exception.args[0]
            if when >= began and error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                error = reported
            if error.code() in REFUSALS:
                raise client.refusal(self._servers, action, error.str()) from None
            message = client.failure(self._servers, action, error.str())
            raise INTERRUPTIONS.get(error.code(), Interrupted)(message) from None

    def _hear(self, error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._cause = time.monotonic(), error

    def _ask(self, request: Callable[..., Any], subject: Any) -> Any:
        [future] = request(subject, request_timeout=self.timeout).values()
        return future.result()

    def _consumer(self, group: str, config: Mapping[str, Any]) -> Any:
        fixed = {
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
        }
        consumer = self._make(Consumer, {**fixed, **config, "group.id": group})
        self._made.callback(consumer.close)
        return consumer

    def _make(self, kind: Any, config: Mapping[str, Any]) -> Any:
        defaults = {
            "topic.metadata.refresh.interval.ms": self._properties["metadata.max.age.ms"],
            "fetch.queue.backoff.ms": 10,  # The default idles for a second whenever the queue fills.
            "queued.max.messages.kbytes": 16 << 10,
            "enable.idempotence": kind is Producer,
            "check.crcs": True,
        }
        fixed = {"bootstrap.servers": self._servers, "allow.auto.create.topics": False, "logger": _silence}
        try:
            return kind({**defaults, **self._properties, **fixed, **config, "error_cb": self._hear})
        except KafkaException as error:
            raise StreamerError(
                f"kafka.properties does not suit confluent-kafka: {error.args[0].str()}"
            ) from None


class _Member:
    def __init__(self, cluster: ConfluentCluster, consumer: Any, group: str, topic: str) -> None:
        self._cluster, self._consumer, self._group, self._topic = cluster, consumer, group, topic
        self.assigned: frozenset[int] | None = None
        self.generation = 0
        consumer.subscribe([topic], on_assign=self._assign, on_revoke=self._revoke)

    def _revoke(self, consumer: Any, places: Any) -> None:
        self.assigned = None

    def _assign(self, consumer: Any, places: Any) -> None:
        consumer.assign([TopicPartition(place.topic, place.partition, 0) for place in places])
        consumer.pause(places)
        self.identity = consumer.consumer_group_metadata()
        self.assigned = frozenset(place.partition for place in places)
        self.generation += 1

    def poll(self, seconds: float) -> None:
        with self._cluster.explained(f"join group {self._group}"):
            event = self._consumer.poll(seconds)
            if event is not None and (error := event.error()) and (error.fatal() or error.code() in REFUSALS):
                raise KafkaException(error)

    def committed(self, partitions: Sequence[int]) -> dict[int, Committed]:
        with self._cluster.explained(f"read the offsets of group {self._group}"):
            places = [TopicPartition(self._topic, partition) for partition in partitions]
            found = _checked(self._consumer.committed(places, self._cluster.timeout))
        return {
            each.partition: Committed(each.offset, each.metadata or "") for each in found if each.offset >= 0
        }

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        with self._cluster.explained("commit offsets"):
            _checked(self._consumer.commit(offsets=self.native(offsets), asynchronous=False))

    def native(self, offsets: Mapping[int, Committed]) -> list[Any]:
        return [TopicPartition(self._topic, partition, *each) for partition, each in offsets.items()]


class _Reader:
    def __init__(self, cluster: ConfluentCluster, consumer: Any) -> None:
        self._cluster, self._consumer = cluster, consumer
        self._positions: dict[Log, int] = {}

    def start(self, log: Log, offset: int) -> None:
        self.stop(log)
        self._consumer.incremental_assign([TopicPartition(*log, offset)])
        self._positions[log] = offset

    def stop(self, log: Log) -> None:
        if self._positions.pop(log, None) is not None:
            self._consumer.incremental_unassign([TopicPartition(*log)])

    def poll(self, seconds: float, limit: int) -> dict[Log, Messages]:
        with self._cluster.explained("read"):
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
            times = list(map(itemgetter(1), stamps))
            found[Log(*place)] = client.messages(place[1], offsets, values, keys, times)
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


class _Writer:
    def __init__(self, cluster: ConfluentCluster, producer: Any) -> None:
        self._cluster, self._producer = cluster, producer
        self._error = None

    def send(self, topic: str, keys: Keys, values: Values) -> None:
        produce, report = self._producer.produce, self._report
        with self._cluster.explained(f"write to topic {topic}"):
            for key, value in zip(keys, values, strict=True):
                produce(topic, value, key, -1, report)

    def append(self, log: Log, key: bytes, value: bytes, placed: Callable[[int], object] | None) -> None:
        def report(error: Any, message: Any) -> None:
            self._report(error, message)
            if placed and not error:
                placed(message.offset())

        with self._cluster.explained(f"write to topic {log.topic}"):
            self._producer.produce(log.topic, value, key, log.partition, report)

    def _report(self, error: Any, _: Any) -> None:
        self._error = self._error or error

    def flush(self, seconds: float) -> None:
        with self._cluster.explained("write"):
            if self._producer.flush(seconds) or self._error:
                raise KafkaException(self._error or KafkaError(KafkaError._TIMED_OUT))

    def begin(self) -> None:
        with self._cluster.explained("begin a transaction"):
            self._producer.begin_transaction()

    def commit(self, offsets: Mapping[int, Committed], member: Any) -> None:
        timeout = self._cluster.timeout
        with self._cluster.explained("commit a transaction"):
            self._producer.send_offsets_to_transaction(member.native(offsets), member.identity, timeout)
            self._producer.commit_transaction(timeout)


def _checked(places: list[Any]) -> list[Any]:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return places


@contextmanager
def _ignoring(*codes: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() not in codes:
            raise
