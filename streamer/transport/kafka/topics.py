"""Finding and creating topics, and writing to one outside any transaction."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing

from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka
from streamer.transport.kafka.address import Address, parse
from streamer.transport.kafka.client import (
    MAX_MESSAGE_BYTES,
    Cluster,
    Disallowed,
    Interrupted,
    Keys,
    TopicInfo,
    Unsupported,
    Values,
    connect,
)

log = logging.getLogger(__name__)

USUAL_MESSAGE_BYTES = 1_000_000  # Within brokers' default limit, and Event Hubs' on a whole request.
REQUEST_SHARE = 0.95  # Of a request, what messages may take.
FRAMING_BYTES = 128  # What Kafka adds to a lone message, at most.
BATCH_BYTES = 256 << 10
UNFLUSHED_BYTES = 4 << 20  # Past this, a sender waits for the broker.
DELIVERY_SECONDS = 120.0  # Long enough for a broker to restart.
CREATION_SECONDS = 30.0


def require(cluster: Cluster, address: Address) -> TopicInfo:
    if info := cluster.describe(address.topic):
        return info
    raise StreamerError(
        f"Kafka at {address.servers} has no topic {address.topic}; create it, or check the name"
    )


def ensure(
    cluster: Cluster, topic: str, partitions: int = -1, replicas: int = -1, config: Mapping[str, str] = {}
) -> TopicInfo:
    """Describe a topic, creating it first if it is missing."""
    if info := cluster.describe(topic):
        return info
    try:
        created = cluster.create(topic, partitions, replicas, config)
    except Disallowed:  # Managed clusters keep the tuning to themselves.
        essential = {name: value for name, value in config.items() if name == "cleanup.policy"}
        created = cluster.create(topic, partitions, -1, essential)
        log.info("this cluster restricts topics' settings, so %s has its defaults", topic)
    deadline = time.monotonic() + CREATION_SECONDS
    while not (info := cluster.describe(topic)):
        if time.monotonic() > deadline:
            raise Interrupted(f"topic {topic} was created, but the brokers do not list it yet")
        time.sleep(0.05)
    if created:
        log.info("created topic %s (partitions: %d, replicas: %d)", topic, info.partitions, info.replicas)
    return info


def room(cluster: Cluster, topic: str, assumed: int = USUAL_MESSAGE_BYTES) -> int:
    """The most bytes of key and value in one message. `assumed` stands in for a limit that is hidden."""
    limit = min(int(config_of(cluster, topic).get("max.message.bytes", assumed)), MAX_MESSAGE_BYTES)
    if cluster.request_bytes:
        limit = min(limit, int(REQUEST_SHARE * cluster.request_bytes))
    return limit - FRAMING_BYTES


def config_of(cluster: Cluster, topic: str) -> dict[str, str]:
    """Empty where it is hidden."""
    try:
        return cluster.config(topic)
    except Unsupported:
        return {}


class Topic:
    """A topic to write to, on a connection of its own. It is created if it is missing."""

    def __init__(self, settings: Kafka, url: str, assumed: int = USUAL_MESSAGE_BYTES) -> None:
        servers, self.name = parse(url)
        with ExitStack() as stack:
            cluster = stack.enter_context(closing(connect(settings, servers)))
            ensure(cluster, self.name)
            self.room = room(cluster, self.name, assumed)
            self._writer = cluster.writer(min(self.room, BATCH_BYTES))
            self._open = stack.pop_all()
        self._unflushed = 0

    def send(self, keys: Keys, values: Values) -> None:
        self._writer.send(self.name, keys, values)
        self._unflushed += sum(map(len, values))
        if self._unflushed > UNFLUSHED_BYTES:
            self.flush()

    def flush(self) -> None:
        self._unflushed = 0
        self._writer.flush(DELIVERY_SECONDS)

    def close(self) -> None:
        with self._open:
            if self._unflushed:
                self.flush()
