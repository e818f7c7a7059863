"""The connection, and the questions for its admin client."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka
from streamer.transport.kafka import client
from streamer.transport.kafka.client import Bounds, Log, TopicInfo
from streamer.transport.kafka.confluent.faults import ConfluentFaults, ignoring
from streamer.transport.kafka.confluent.streams import ConfluentMember, ConfluentReader, ConfluentWriter
from streamer.transport.kafka.properties import request_limit, resolve
from streamer.transport.kafka.waiting import within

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
        self._servers, self._faults = servers, ConfluentFaults(servers, settings.timeout_seconds)
        self._properties = resolve(settings.properties)
        self.request_bytes = request_limit(self._properties)
        self._made = ExitStack()
        self._admin = self._make(AdminClient, {})
        self._faults.poll = partial(self._admin.poll, 0)
        with self._faults.explained("connect"):
            self.id = self._admin.describe_cluster(request_timeout=self._faults.timeout).result().cluster_id

    def topics(self) -> list[str]:
        with self._faults.explained("list topics"):
            return list(self._admin.list_topics(timeout=self._faults.timeout).topics)

    def describe(self, topic: str) -> TopicInfo | None:
        with self._faults.explained(f"describe topic {topic}"), ignoring(KafkaError.UNKNOWN_TOPIC_OR_PART):
            found = self._ask(self._admin.describe_topics, TopicCollection([topic]))
            halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
            identity = "".join(f"{half % (1 << 64):016x}" for half in halves)
            return TopicInfo(len(found.partitions), len(found.partitions[0].replicas), identity)
        return None

    def config(self, topic: str) -> dict[str, str]:
        with (
            self._faults.explained(f"describe topic {topic}"),
            ignoring(KafkaError.TOPIC_AUTHORIZATION_FAILED),
        ):
            deadline = time.monotonic() + self._faults.timeout
            while True:  # The broker that answers may not have heard of a new topic yet.
                with ignoring(*LEADER_CHANGES if time.monotonic() < deadline else ()):
                    found = self._ask(self._admin.describe_configs, [ConfigResource("topic", topic)])
                    return {name: entry.value for name, entry in found.items()}
                time.sleep(0.1)
        return {}

    def create(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> bool:
        with self._faults.explained(f"create topic {topic}"), ignoring(KafkaError.TOPIC_ALREADY_EXISTS):
            self._ask(self._admin.create_topics, [NewTopic(topic, partitions, replicas, config=dict(config))])
            return True
        return False

    def grow(self, topic: str, partitions: int) -> None:
        with self._faults.explained(f"add partitions to topic {topic}"):
            self._ask(self._admin.create_partitions, [NewPartitions(topic, partitions)])

    def bounds(self, logs: Sequence[Log]) -> dict[Log, Bounds]:
        def offsets(spec: Any) -> list[int]:
            wanted = {TopicPartition(*log): spec for log in logs}
            options = {
                "isolation_level": IsolationLevel.READ_UNCOMMITTED,
                "request_timeout": self._faults.timeout,
            }
            futures = self._admin.list_offsets(wanted, **options)
            return [futures[place].result().offset for place in wanted]

        deadline = time.monotonic() + self._faults.timeout
        with self._faults.explained("list offsets"):
            while True:
                with ignoring(*LEADER_CHANGES if time.monotonic() < deadline else ()):
                    found = map(Bounds, offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest()))
                    return dict(zip(logs, found, strict=True))
                time.sleep(0.1)

    def members(self, group: str) -> set[str]:
        with self._faults.explained(f"describe group {group}"):
            return {
                each.member_id for each in self._ask(self._admin.describe_consumer_groups, [group]).members
            }

    def notes(self, group: str) -> set[str]:
        with self._faults.explained(f"read the offsets of group {group}"):
            found = self._ask(self._admin.list_consumer_group_offsets, [ConsumerGroupTopicPartitions(group)])
            return {each.metadata or "" for each in found.topic_partitions}

    def fence(self, transactional_id: str) -> None:
        producer = self._make(Producer, {"transactional.id": transactional_id})
        with self._faults.explained("abort a transaction"):
            producer.cluster_id(self._faults.timeout)
            producer.init_transactions(self._faults.timeout)

    def member(self, group: str, topic: str) -> ConfluentMember:
        return ConfluentMember(
            self._faults, self._consumer(group, {"partition.assignment.strategy": "range"}), group, topic
        )

    def reader(self, group: str, wait_ms: int) -> ConfluentReader:
        config = {"fetch.wait.max.ms": wait_ms, "enable.partition.eof": True}
        return ConfluentReader(self._faults, self._consumer(group, config))

    def writer(self, batch_bytes: int, transactional_id: str | None = None) -> ConfluentWriter:
        config = {
            "batch.size": min(batch_bytes, int(self._properties.get("batch.size", batch_bytes))),
            "message.max.bytes": 2 * client.MAX_MESSAGE_BYTES,
            "partitioner": "murmur2_random",  # Java's. The default disagrees with it.
            "queue.buffering.max.messages": 0,  # No limit: callers bound what they queue between flushes.
        }
        producer = self._make(Producer, config | {"transactional.id": transactional_id})
        self._made.callback(producer.purge, blocking=False)
        if transactional_id:
            with self._faults.explained("start transactions"):
                producer.cluster_id(self._faults.timeout)  # Unconnected, the next call idles half a second.
                producer.init_transactions(self._faults.timeout)
            self._made.callback(_abort, producer)
        return ConfluentWriter(self._faults, producer, bool(transactional_id))

    def close(self) -> None:
        self._made.close()

    def _ask(self, request: Callable[..., Any], subject: Any) -> Any:
        [future] = request(subject, request_timeout=self._faults.timeout).values()
        return future.result()

    def _consumer(self, group: str, config: Mapping[str, Any]) -> Any:
        fixed = {
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "group.protocol": "classic",  # Whatever the library's default. The newer has no eager rebalance.
        }
        consumer = self._make(Consumer, {**fixed, **config, "group.id": group})
        self._made.callback(_close, consumer)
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
            return kind({**defaults, **self._properties, **fixed, **config, "error_cb": self._faults.note})
        except KafkaException as error:
            raise StreamerError(
                f"kafka.properties does not suit confluent-kafka: {error.args[0].str()}"
            ) from None


def _close(consumer: Any) -> None:
    """The library's own call has no time limit, and the next session must not wait on it."""
    with suppress(TimeoutError):
        within(client.CLOSE_SECONDS, consumer.close)


def _abort(producer: Any) -> None:
    with suppress(KafkaException, TimeoutError):
        within(client.CLOSE_SECONDS, producer.abort_transaction, client.CLOSE_SECONDS)
