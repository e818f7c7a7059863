"""What streamer needs from a Kafka client library. Two implement it, and hold no other logic."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamer.batch import Messages
from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka

MAX_MESSAGE_BYTES = 8 << 20  # Nothing larger is written, whatever a topic allows.
MAX_TIME_MS = 253_402_300_800_000  # The year 10000. A producer may stamp a message with any number.
CLOSE_SECONDS = 3.0  # For each goodbye to a broker that may be gone.

Keys = Sequence[bytes]
Values = Sequence[bytes]


class Interrupted(StreamerError):
    """The broker is out of reach, or this process was fenced. Connecting afresh may cure it."""


class TooLarge(Interrupted):
    """A topic refused a message for its size."""


class Unsupported(Interrupted):
    """The broker does not implement a request."""


class Disallowed(StreamerError):
    """The cluster's policy forbids a topic's settings."""


class Log(NamedTuple):
    """One partition of one topic."""

    topic: str
    partition: int


class Bounds(NamedTuple):
    start: int
    end: int  # The high watermark, which counts open transactions.


class TopicInfo(NamedTuple):
    partitions: int
    replicas: int
    id: str  # As a UUID's hex digits. It changes when the topic is deleted and created again.


class Committed(NamedTuple):
    """A group's offset in one partition, with the text that its committer attached."""

    offset: int
    note: str


class Member(Protocol):
    """A seat in a consumer group. It fetches nothing, and gives partitions up only in `poll`."""

    assigned: frozenset[int] | None  # None during a rebalance.
    generation: int  # Counts assignments.
    id: str  # As the group knows it, at the last assignment.

    def poll(self, seconds: float) -> None: ...

    def committed(self, partitions: Sequence[int]) -> dict[int, Committed]:
        """Waits for any transaction that holds these partitions' offsets."""

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        """Fails if the group has moved on without this member."""


class LogReader(Protocol):
    """Reads committed messages from chosen offsets. An offset out of range is an interruption."""

    def start(self, log: Log, offset: int) -> None: ...

    def stop(self, log: Log) -> None: ...

    def poll(self, seconds: float, limit: int) -> dict[Log, Messages]: ...

    def position(self, log: Log) -> int:
        """The next offset to read, past any transaction markers."""

    def end(self, log: Log) -> int:
        """The high watermark at the last fetch; 0 before the first."""


class Writer(Protocol):
    """An idempotent producer. With a transactional id, it sends only between `begin` and `commit`."""

    def send(self, topic: str, keys: Keys, values: Values) -> None:
        """Queue messages, each for its key's partition."""

    def append(
        self, log: Log, key: bytes, value: bytes | None, placed: Callable[[int], object] | None
    ) -> None:
        """Queue one message, or a tombstone. `placed` is given its offset before `flush` returns."""

    def flush(self, seconds: float) -> None:
        """Return once all is delivered, or raise."""

    def begin(self) -> None: ...

    def commit(self, offsets: Mapping[int, Committed], member: Member) -> None:
        """Commit the transaction with `offsets`, unless the group has moved on since `member` last polled."""


class Cluster(Protocol):
    """A connection to the brokers. Closing it aborts any open transaction, and closes all that it made."""

    id: str
    request_bytes: int | None  # The user's limit on a request's size.

    def topics(self) -> list[str]:
        """Those that this user may see."""

    def describe(self, topic: str) -> TopicInfo | None: ...

    def config(self, topic: str) -> dict[str, str]:
        """Empty where this user may not see it."""

    def create(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> bool:
        """False if the topic exists. A count of -1 takes the broker's default."""

    def grow(self, topic: str, partitions: int) -> None: ...

    def bounds(self, logs: Sequence[Log]) -> dict[Log, Bounds]: ...

    def members(self, group: str) -> set[str]:
        """Their ids."""

    def notes(self, group: str) -> set[str]:
        """Those on the group's offsets, without waiting for any transaction."""

    def fence(self, transactional_id: str) -> None:
        """Abort that writer's open transaction, and refuse it any other."""

    def member(self, group: str, topic: str) -> Member: ...

    def reader(self, group: str, wait_ms: int) -> LogReader:
        """It neither joins `group` nor commits. `wait_ms` is how long the broker may hold an empty fetch."""

    def writer(self, batch_bytes: int, transactional_id: str | None = None) -> Writer: ...

    def close(self) -> None: ...


def messages(
    partition: int,
    offsets: Sequence[int],
    values: Sequence[bytes | None],
    keys: Sequence[bytes | None],
    times_ms: Sequence[int],
) -> Messages:
    times = np.array(times_ms, np.int64)
    known = (times >= 0) & (times < MAX_TIME_MS)
    stamps = np.where(known, times * 1000, np.iinfo(np.int64).min).view("datetime64[us]")
    return Messages(partition, np.array(offsets, np.int64), values, keys, stamps)


def refusal(servers: str, action: str, cause: object) -> StreamerError:
    remedy = "check [kafka.properties], and the ACLs that docs/kafka.md lists"
    return StreamerError(f"Kafka at {servers} refused to {action}: {cause}; {remedy}")


def disallowed(servers: str, action: str, cause: object) -> Disallowed:
    remedy = "create it by hand, with settings that this cluster allows"
    return Disallowed(f"Kafka at {servers} refused to {action}: {cause}; {remedy}")


def failure(servers: str, action: str, cause: object) -> str:
    return f"Kafka at {servers}: could not {action}: {cause}"


def connect(settings: Kafka, servers: str) -> Cluster:
    try:
        return _library(settings.client)(settings, servers)
    except Interrupted as error:
        remedy = "check the address, and the login and security.protocol in [kafka.properties]"
        raise Interrupted(f"{error}; {remedy}") from None


def _library(name: str) -> Callable[[Kafka, str], Cluster]:
    if name == "kafka-python":
        from streamer.transport.kafka.kafka_python.cluster import KafkaPythonCluster

        return KafkaPythonCluster
    try:
        from streamer.transport.kafka.confluent.cluster import ConfluentCluster
    except ModuleNotFoundError:
        remedy = "install streamer with its `confluent` extra"
        raise StreamerError(f"kafka.client is 'confluent-kafka', which is missing; {remedy}") from None
    return ConfluentCluster
