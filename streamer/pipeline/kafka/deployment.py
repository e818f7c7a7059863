"""What the processes of one group share: their names and their topics."""

import hashlib
import logging
import re
import uuid
from contextlib import ExitStack, closing
from dataclasses import dataclass

from streamer.errors import StreamerError
from streamer.pipeline.destinations import topic_sinks
from streamer.pipeline.kafka.outbox import DeferredTopic, Outbox
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.transport import is_kafka
from streamer.transport.kafka import topics
from streamer.transport.kafka.address import parse
from streamer.transport.kafka.client import (
    MAX_MESSAGE_BYTES,
    Cluster,
    Interrupted,
    TopicInfo,
    Writer,
    connect,
)
from streamer.transport.kafka.sinks import Destination

log = logging.getLogger(__name__)

# The segment being written is never compacted, and every restore reads it.
STATE_CONFIG = {"cleanup.policy": "compact", "segment.ms": "600000", "segment.bytes": str(64 << 20)}
ROUTE_CONFIG = {"cleanup.policy": "delete", "max.message.bytes": str(MAX_MESSAGE_BYTES)}


@dataclass(frozen=True, slots=True)
class Place:
    """A topic as this session found it."""

    name: str
    info: TopicInfo
    room: int = 0  # The most bytes in one message.


@dataclass(frozen=True, slots=True)
class Deployment:
    settings: Settings
    cluster: Cluster
    group: str
    session: str  # Random.
    input: Place
    state: Place  # As many partitions as the input.
    route: Place  # As many as the input had at first. Each is the home of some keys, for good.
    writer: Writer
    outbox: Outbox
    sinks: list[Sink]  # The topics among the outputs.

    @property
    def homes(self) -> int:
        return self.route.info.partitions


def group_of(settings: Settings) -> str:
    """By default a look at a topic from a terminal does not join the group that feeds a production topic."""
    outputs = [parse(output.to).topic for output in settings.output if is_kafka(output.to)]
    return settings.kafka.group or "-to-".join(
        [f"streamer-{parse(settings.input.source).topic}", *outputs[:1]]
    )


def prefix_of(group: str) -> str:
    """A group's id may hold any text; a topic's name may not."""
    legal = re.sub(r"[^A-Za-z0-9._-]", "-", group)[:200]
    return legal if legal == group else f"{legal}-{hashlib.sha256(group.encode()).hexdigest()[:8]}"


def transactional_id(group: str, session: str) -> str:
    return f"{group}-{session}"


def deploy(settings: Settings, assumed_bytes: int, stack: ExitStack) -> Deployment:
    """Connect, and create whichever topics are missing. `stack` closes the connections."""
    address, group = parse(settings.input.source), group_of(settings)
    cluster = stack.enter_context(closing(connect(settings.kafka, address.servers)))
    source = Place(address.topic, topics.require(cluster, address))

    def place(name: str, config: dict[str, str]) -> Place:
        info = topics.ensure(cluster, name, source.info.partitions, source.info.replicas, config)
        return Place(name, info, topics.room(cluster, name, assumed_bytes))

    if not settings.kafka.group:
        _warn_of_other_groups(cluster, group, source.name)
    state = place(f"{prefix_of(group)}-state", STATE_CONFIG)
    route = place(f"{prefix_of(group)}-route", ROUTE_CONFIG)
    _check(cluster, source, state, route)
    if state.info.partitions < source.info.partitions:
        _grow(cluster, state.name, source.info.partitions)
    if route.info.partitions < source.info.partitions:
        change = (
            "topic %s has grown from %d to %d partitions; every series keeps its model in one of the first %d"
        )
        log.warning(change, source.name, route.info.partitions, source.info.partitions, route.info.partitions)

    outbox, rooms = Outbox(), [topics.BATCH_BYTES, state.room, route.room]

    def destination(url: str) -> Destination:
        servers, name = parse(url)
        if servers != address.servers:
            with closing(connect(settings.kafka, servers)) as other:
                if other.id != cluster.id:
                    log.info("topic %s is on another cluster, so it is written at least once", name)
                    return stack.enter_context(closing(topics.Topic(settings.kafka, url, assumed_bytes)))
        if name in (source.name, state.name, route.name):
            raise StreamerError(f"{url} is an output, but streamer reads that topic; choose another")
        rooms.append(place(name, {}).room)
        return DeferredTopic(outbox, name, rooms[-1])

    sinks = list(topic_sinks(settings, destination))

    # New for each session: under a shared id, what a failed producer left behind could be committed as ours.
    session = uuid.uuid4().hex[:16]
    identity = transactional_id(group, session)
    writer = _writer(cluster, min(rooms), identity if settings.kafka.transactions else None)
    mode = "in transactions" if settings.kafka.transactions else "at least once"
    log.info("reading %s as group %s, %s; models are kept in topic %s", source.name, group, mode, state.name)
    return Deployment(settings, cluster, group, session, source, state, route, writer, outbox, sinks)


def _warn_of_other_groups(cluster: Cluster, group: str, topic: str) -> None:
    """The default group changes with the output topic, which leaves the models behind."""
    if cluster.describe(f"{prefix_of(group)}-state"):
        return
    pattern = re.compile(rf"(streamer-{re.escape(topic)}(-to-.+)?)-state")
    if others := sorted(match[1] for match in map(pattern.fullmatch, cluster.topics()) if match):
        log.warning(
            "group %s is new, so it has no models: the default group is named after the output topic. "
            "To keep the models and the position of an earlier run, use %s",
            group,
            " or ".join(f"--group {other}" for other in others),
        )


def _check(cluster: Cluster, source: Place, state: Place, route: Place) -> None:
    if (policy := topics.config_of(cluster, state.name).get("cleanup.policy", "compact")) != "compact":
        raise StreamerError(
            f"topic {state.name} would lose models: its cleanup.policy is {policy}; use compact"
        )
    if route.info.partitions > source.info.partitions:
        counts = f"{route.info.partitions} partitions, but {source.name} has {source.info.partitions}"
        raise StreamerError(
            f"topic {route.name} has {counts}; it serves another input, so choose another --group"
        )


def _grow(cluster: Cluster, topic: str, partitions: int) -> None:
    try:
        cluster.grow(topic, partitions)
    except Interrupted:  # Another process may have got there first.
        if not (info := cluster.describe(topic)) or info.partitions < partitions:
            raise


def _writer(cluster: Cluster, batch_bytes: int, identity: str | None) -> Writer:
    try:
        return cluster.writer(batch_bytes, identity)
    except Interrupted as error:
        if not identity:
            raise
        remedy = (
            "with fewer than three brokers, lower their transaction.state.log.replication.factor "
            "and transaction.state.log.min.isr, or set kafka.transactions = false"
        )
        raise type(error)(f"{error}; {remedy}") from None
