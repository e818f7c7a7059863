"""The client interface on kafka-python."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.compat import KafkaNetClient
from kafka.protocol.producer import EndTxnRequest

from streamer.batch import Messages
from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka
from streamer.transport.kafka import client
from streamer.transport.kafka.address import partition_of
from streamer.transport.kafka.client import Bounds, Committed, Interrupted, Keys, Log, TopicInfo, Values
from streamer.transport.kafka.properties import resolve

T = TypeVar("T")

# Its names for the properties that differ from librdkafka's by more than underscores for dots.
NAMES = {
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
    "ssl.crl.location": "ssl_crlfile",
}
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
KNOWN = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.KafkaConfigurationError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.InconsistentGroupProtocolError,
    errors.FencedInstanceIdError,
    errors.PolicyViolationError,
    errors.UnsupportedCodecError,
)
INTERRUPTIONS = (
    (errors.MessageSizeTooLargeError, client.TooLarge),
    (errors.IncompatibleBrokerVersion | errors.UnsupportedVersionError, client.Unsupported),
)


class _Causes(logging.Handler):
    """Keeps the library's log, which can hold secrets, out of ours. Only it says why a connection failed."""

    latest: tuple[float, object] = (0.0, None)

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg == "Connection failed: %s" and isinstance(record.args, tuple):
            self.latest = time.monotonic(), record.args[0]


_causes = _Causes()
logging.getLogger("kafka").addHandler(_causes)
logging.getLogger("kafka").propagate = False


class KafkaPythonCluster:
    def __init__(self, settings: Kafka, servers: str) -> None:
        self._servers, self.timeout = servers, settings.timeout_seconds
        self._properties = _translate(resolve(settings.properties))
        self._made = ExitStack()
        try:
            self._admin = self._make(KafkaAdminClient)
            self.id = self._ask("connect", self._admin.describe_cluster)["cluster_id"]
        except BaseException:
            self.close()
            raise

    def describe(self, topic: str) -> TopicInfo | None:
        def describe() -> TopicInfo | None:
            [found] = self._admin.describe_topics([topic])
            if (error := errors.for_code(found["error_code"])) is errors.UnknownTopicOrPartitionError:
                return None
            if error is not errors.NoError:
                raise error(topic)
            identity = uuid.UUID(str(found.get("topic_id") or uuid.UUID(int=0))).hex
            return TopicInfo(len(found["partitions"]), len(found["partitions"][0]["replica_nodes"]), identity)

        return self._ask(f"describe topic {topic}", describe)

    def config(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        found = self._ask(f"describe topic {topic}", self._admin.describe_configs, [resource], False, "all")
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def create(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        wanted = {topic: {"num_partitions": partitions, "replication_factor": replicas, "configs": config}}

        def create() -> None:
            [outcome] = self._admin.create_topics(wanted, raise_errors=False)["topics"]
            error = errors.for_code(outcome["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise error(outcome["error_message"])

        self._ask(f"create topic {topic}", create)

    def grow(self, topic: str, partitions: int) -> None:
        self._ask(f"add partitions to topic {topic}", self._admin.create_partitions, {topic: partitions})

    def bounds(self, logs: Sequence[Log]) -> dict[Log, Bounds]:
        places = [TopicPartition(*log) for log in logs]
        starts, ends = (
            self._ask("list offsets", self._admin.list_partition_offsets, dict.fromkeys(places, spec))
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        return {log: Bounds(starts[log].offset, ends[log].offset) for log in logs}

    def member(self, group: str, topic: str) -> "_Member":
        consumer = self._consumer(group_id=group, partition_assignment_strategy=[RangePartitionAssignor])
        return _Member(self, consumer, group, topic)

    def reader(self, group: str, wait_ms: int) -> "_Reader":
        return _Reader(self, self._consumer(fetch_max_wait_ms=wait_ms, group_instance_id=None))

    def writer(self, batch_bytes: int, transactional_id: str | None = None) -> "_Writer":
        producer = self._make(
            KafkaProducer,
            transactional_id=transactional_id,
            batch_size=min(batch_bytes, self._properties.get("batch_size", batch_bytes)),
            linger_ms=self._properties.get("linger_ms", 100 if transactional_id else 5),
            max_request_size=2 * client.MAX_MESSAGE_BYTES,
            max_block_ms=self.timeout * 1000,
        )
        self._made.callback(_quietly, producer.close, timeout=0.2)
        if transactional_id:
            with self.explained("start transactions"):
                self._network.api_version(EndTxnRequest, max_version=3)  # Raises if the broker lacks it.
                producer.init_transactions()
        return _Writer(self, producer)

    def close(self) -> None:
        self._made.close()

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (errors.KafkaError, TimeoutError) as error:
            when, logged = _causes.latest
            causes = [error, *error.args, logged if when >= began else None]
            if refused := next((cause for cause in causes if isinstance(cause, REFUSALS)), None):
                raise client.refusal(self._servers, action, refused) from None
            kinds = (
                kind for native, kind in INTERRUPTIONS if any(isinstance(cause, native) for cause in causes)
            )
            message = client.failure(self._servers, action, causes[-1] or str(error) or "no answer in time")
            raise next(kinds, Interrupted)(message) from None

    def _ask(self, action: str, request: Callable[..., T], *args: Any) -> T:
        """The admin client leaves retries to its caller."""
        deadline = time.monotonic() + self.timeout
        with self.explained(action):
            while True:
                try:
                    return _within(self.timeout, request, *args)
                except errors.RetriableError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def _consumer(self, **config: Any) -> Any:
        fixed = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
        }
        consumer = self._make(KafkaConsumer, **fixed, **config)
        self._made.callback(_quietly, consumer.close, timeout_ms=2000)
        return consumer

    def _make(self, kind: Any, **config: Any) -> Any:
        def network(**options: Any) -> Any:
            made = self._network = KafkaNetClient(**options)
            if kind is not KafkaProducer:  # Its thread would outlive a constructor that fails.
                self._made.callback(_quietly, made.close)
            return made

        defaults = {"metrics_enabled": False, "bootstrap_timeout_ms": self.timeout * 1000}
        fixed = {
            "bootstrap_servers": self._servers,
            "allow_auto_create_topics": False,
            "kafka_client": network,
        }
        config = defaults | self._properties | fixed | config
        with self.explained("connect"):
            try:
                return kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
            except (ValueError, TypeError) as error:
                raise StreamerError(f"kafka.properties does not suit kafka-python: {error}") from None


class _Member(ConsumerRebalanceListener):
    def __init__(self, cluster: KafkaPythonCluster, consumer: Any, group: str, topic: str) -> None:
        self._cluster, self._consumer, self._group, self._topic = cluster, consumer, group, topic
        self.assigned: frozenset[int] | None = None
        self.generation = 0
        consumer.subscribe([topic], listener=self)

    def on_partitions_revoked(self, revoked: Any) -> None:
        self.assigned = None

    def on_partitions_assigned(self, assigned: Any) -> None:
        for place in assigned:
            self._consumer.seek(place, 0)
            self._consumer.pause(place)
        # Taken now: once expelled, the consumer reports an empty identity, which brokers do not fence.
        self.identity = self._consumer.group_metadata()
        self.assigned = frozenset(place.partition for place in assigned)
        self.generation += 1

    def poll(self, seconds: float) -> None:
        with self._cluster.explained(f"join group {self._group}"):
            self._consumer.poll(seconds * 1000)
            if self._consumer.group_metadata() != getattr(self, "identity", None):
                self.assigned = None

    def committed(self, partitions: Sequence[int]) -> dict[int, Committed]:
        timeout_ms = self._cluster.timeout * 1000
        with self._cluster.explained(f"read the offsets of group {self._group}"):
            found = {
                p: self._consumer.committed(TopicPartition(self._topic, p), True, timeout_ms)
                for p in partitions
            }
        return {p: Committed(each.offset, each.metadata or "") for p, each in found.items() if each}

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        with self._cluster.explained("commit offsets"):
            self._consumer.commit(self.native(offsets), self._cluster.timeout * 1000)

    def native(self, offsets: Mapping[int, Committed]) -> dict[Any, Any]:
        return {TopicPartition(self._topic, p): OffsetAndMetadata(*each) for p, each in offsets.items()}


class _Reader:
    def __init__(self, cluster: KafkaPythonCluster, consumer: Any) -> None:
        self._cluster, self._consumer = cluster, consumer

    def start(self, log: Log, offset: int) -> None:
        self._consumer.assign([*self._consumer.assignment() | {TopicPartition(*log)}])
        self._consumer.seek(TopicPartition(*log), offset)

    def stop(self, log: Log) -> None:
        self._consumer.assign([*self._consumer.assignment() - {log}])

    def poll(self, seconds: float, limit: int) -> dict[Log, Messages]:
        with self._cluster.explained("read"):
            polled = self._consumer.poll(seconds * 1000, limit)
        found = {}
        for place, records in polled.items():
            _, _, _, offsets, times, _, keys, values, *_ = zip(*records, strict=True)
            found[Log(*place)] = client.messages(place.partition, offsets, values, keys, times)
        return found

    def position(self, log: Log) -> int:
        with self._cluster.explained("read"):
            return self._consumer.position(TopicPartition(*log), 0) or 0

    def end(self, log: Log) -> int:
        return self._consumer.highwater(TopicPartition(*log)) or 0


class _Writer:
    def __init__(self, cluster: KafkaPythonCluster, producer: Any) -> None:
        self._cluster, self._producer = cluster, producer
        self._sent: list[Any] = []
        self._watched: list[tuple[Any, Callable[[int], object]]] = []

    def send(self, topic: str, keys: Keys, values: Values) -> None:
        with self._cluster.explained(f"write to topic {topic}"):
            count, send = len(self._producer.partitions_for(topic)), self._producer.send
            pairs = zip(keys, values, strict=True)
            self._sent += [send(topic, value, key, None, partition_of(key, count)) for key, value in pairs]

    def append(self, log: Log, key: bytes, value: bytes, placed: Callable[[int], object] | None) -> None:
        with self._cluster.explained(f"write to topic {log.topic}"):
            self._sent.append(self._producer.send(log.topic, value, key, None, log.partition))
        if placed:
            self._watched.append((self._sent[-1], placed))

    def flush(self, seconds: float) -> None:
        sent, watched, self._sent, self._watched = self._sent, self._watched, [], []
        with self._cluster.explained("write"):
            self._producer.flush(seconds)
            for future in sent:
                if not future.succeeded():
                    future.get(seconds)
        for future, placed in watched:
            placed(future.value.offset)

    def begin(self) -> None:
        with self._cluster.explained("begin a transaction"):
            self._producer.begin_transaction()

    def commit(self, offsets: Mapping[int, Committed], member: Any) -> None:
        def commit() -> None:
            self._producer.send_offsets_to_transaction(member.native(offsets), member.identity)
            self._producer.commit_transaction()

        with self._cluster.explained("commit a transaction"):
            _within(self._cluster.timeout, commit)


def _translate(properties: Mapping[str, Any]) -> dict[str, Any]:
    translated = {}
    for dotted, value in properties.items():
        name = NAMES.get(dotted, dotted.replace(".", "_"))
        if name not in KNOWN:
            raise StreamerError(
                f"kafka.properties has {dotted}, which kafka-python lacks; check its spelling"
            )
        if isinstance(value, str) and isinstance(KNOWN[name], int | float):
            with suppress(ValueError):
                value = value.lower() == "true" if isinstance(KNOWN[name], bool) else int(value)
        translated[name] = value.upper() if name in ("security_protocol", "sasl_mechanism") else value
        if dotted.endswith(".location") and not os.access(value, os.R_OK):
            raise StreamerError(
                f"kafka.properties: {dotted} is {value!r}, which cannot be read; check the path"
            )
    if (protocol := translated.get("security_protocol", "PLAINTEXT")) not in PROTOCOLS:  # It would use none.
        raise StreamerError(
            f"kafka.properties: security.protocol is {protocol!r}; use {', '.join(PROTOCOLS)}"
        )
    return translated


def _within(seconds: float, call: Callable[..., T], *args: Any) -> T:
    """Some of the library's calls wait for ever on a broker that is gone."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call(*args))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return outcome.result(seconds)


def _quietly(close: Callable[..., object], **options: Any) -> None:
    with suppress(errors.KafkaError):
        close(**options)
