"""The connection, and the questions for its admin client."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.coordinator.assignors.range import RangePartitionAssignor

from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka
from streamer.transport.kafka import client
from streamer.transport.kafka.client import Bounds, Log, TopicInfo
from streamer.transport.kafka.kafka_python.config import translate
from streamer.transport.kafka.kafka_python.faults import KafkaPythonFaults
from streamer.transport.kafka.kafka_python.private import Consumer, Network, Producer
from streamer.transport.kafka.kafka_python.streams import (
    KafkaPythonMember,
    KafkaPythonReader,
    KafkaPythonWriter,
)
from streamer.transport.kafka.properties import request_limit, resolve
from streamer.transport.kafka.topics import REQUEST_SHARE, USUAL_MESSAGE_BYTES
from streamer.transport.kafka.waiting import within


class KafkaPythonCluster:
    def __init__(self, settings: Kafka, servers: str) -> None:
        self._servers, self._faults = servers, KafkaPythonFaults(servers, settings.timeout_seconds)
        properties = resolve(settings.properties)
        self.request_bytes = request_limit(properties)
        self._properties = translate(properties, settings.timeout_seconds)
        self._made = ExitStack()
        try:
            self._admin = self._make(KafkaAdminClient)
            self.id = self._faults.ask("connect", self._admin.describe_cluster)["cluster_id"]
        except BaseException:
            self.close()
            raise

    def topics(self) -> list[str]:
        return self._faults.ask("list topics", self._admin.list_topics)

    def describe(self, topic: str) -> TopicInfo | None:
        def describe() -> TopicInfo | None:
            [found] = self._admin.describe_topics([topic])
            if (error := errors.for_code(found["error_code"])) is errors.UnknownTopicOrPartitionError:
                return None
            if error is not errors.NoError:
                raise error(topic)
            identity = uuid.UUID(str(found.get("topic_id") or uuid.UUID(int=0))).hex
            return TopicInfo(len(found["partitions"]), len(found["partitions"][0]["replica_nodes"]), identity)

        return self._faults.ask(f"describe topic {topic}", describe)

    def config(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        found = self._faults.ask(
            f"describe topic {topic}", self._admin.describe_configs, [resource], False, "all"
        )
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def create(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> bool:
        wanted = {topic: {"num_partitions": partitions, "replication_factor": replicas, "configs": config}}

        def create() -> bool:
            [outcome] = self._admin.create_topics(wanted, raise_errors=False)["topics"]
            error = errors.for_code(outcome["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise error(outcome["error_message"])
            return error is errors.NoError

        return self._faults.ask(f"create topic {topic}", create)

    def grow(self, topic: str, partitions: int) -> None:
        self._faults.ask(
            f"add partitions to topic {topic}", self._admin.create_partitions, {topic: partitions}
        )

    def bounds(self, logs: Sequence[Log]) -> dict[Log, Bounds]:
        places = [TopicPartition(*log) for log in logs]
        starts, ends = (
            self._faults.ask("list offsets", self._admin.list_partition_offsets, dict.fromkeys(places, spec))
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        return {log: Bounds(starts[log].offset, ends[log].offset) for log in logs}

    def members(self, group: str) -> set[str]:
        found = self._faults.ask(f"describe group {group}", self._admin.describe_groups, [group])
        return {member["member_id"] for member in found[group]["members"]}

    def notes(self, group: str) -> set[str]:
        found = self._faults.ask(f"read the offsets of group {group}", self._admin.list_group_offsets, group)
        return {offset.metadata or "" for offset in found[group].values()}

    def fence(self, transactional_id: str) -> None:
        producer = self._make(
            Producer, transactional_id=transactional_id, max_block_ms=self._faults.timeout * 1000
        )
        with closing(producer), self._faults.explained("abort a transaction"):
            producer.init_transactions()

    def member(self, group: str, topic: str) -> KafkaPythonMember:
        consumer = self._consumer(group_id=group, partition_assignment_strategy=[RangePartitionAssignor])
        return KafkaPythonMember(self._faults, consumer, group, topic)

    def reader(self, group: str, wait_ms: int) -> KafkaPythonReader:
        return KafkaPythonReader(
            self._faults, self._consumer(fetch_max_wait_ms=wait_ms, group_instance_id=None)
        )

    def writer(self, batch_bytes: int, transactional_id: str | None = None) -> KafkaPythonWriter:
        producer = self._make(
            Producer,
            transactional_id=transactional_id,
            batch_size=min(batch_bytes, self._properties.get("batch_size", batch_bytes)),
            linger_ms=self._properties.get("linger_ms", 100 if transactional_id else 5),
            max_request_size=int(REQUEST_SHARE * (self.request_bytes or USUAL_MESSAGE_BYTES)),
            max_block_ms=self._faults.timeout * 1000,
        )
        self._made.callback(producer.close)
        if transactional_id:
            with self._faults.explained("start transactions"):
                self._network.require_transactions()
                producer.init_transactions()
            self._made.callback(_quietly, producer.abort_transaction)
        return KafkaPythonWriter(self._faults, producer)

    def close(self) -> None:
        self._made.close()

    def _consumer(self, **config: Any) -> Any:
        fixed = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
        }
        consumer = self._make(Consumer, **fixed, **config)
        self._made.callback(_quietly, partial(consumer.close, timeout_ms=client.CLOSE_SECONDS * 500))
        return consumer

    def _make(self, kind: Any, **config: Any) -> Any:
        def network(**options: Any) -> Any:
            made = self._network = Network(**options)
            if kind is not Producer:  # Its thread would outlive a constructor that fails.
                self._made.callback(_quietly, made.close)
            return made

        defaults = {
            "metrics_enabled": False,
            "bootstrap_timeout_ms": self._faults.timeout * 1000,
            "socket_connection_setup_timeout_ms": self._faults.timeout
            * 200,  # Leaves time for other brokers.
        }
        fixed = {
            "bootstrap_servers": self._servers,
            "allow_auto_create_topics": False,
            "kafka_client": network,
        }
        config = defaults | self._properties | fixed | config
        with self._faults.explained("connect"):
            try:
                return kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
            except (ValueError, TypeError) as error:
                raise StreamerError(f"kafka.properties does not suit kafka-python: {error}") from None


def _quietly(close: Callable[[], object]) -> None:
    with suppress(errors.KafkaError, TimeoutError):
        within(client.CLOSE_SECONDS, close)
