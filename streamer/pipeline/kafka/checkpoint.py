"""How far a partition has got, and where to go on from when the topics have changed meanwhile."""

import logging
import time
from collections.abc import Mapping

import msgspec

from streamer.errors import StreamerError
from streamer.pipeline.kafka.deployment import Deployment
from streamer.state.retention import Timeline
from streamer.transport.kafka.client import Bounds, Committed, Log

log = logging.getLogger(__name__)

OURS = "streamer "  # Starts the note on every offset that streamer commits. Kafka's own tools leave none.

Seen = dict[int, tuple[int, int]]  # By input partition: the epoch and offset up to which points have arrived.


class Owner(msgspec.Struct, frozen=True):
    """What must stay the same for stored models to mean the same."""

    group: str
    topic: str
    key: tuple[str, ...]
    features: tuple[str, ...]
    homes: int

    @classmethod
    def of(cls, deployment: Deployment) -> "Owner":
        chosen = deployment.settings.input
        features = tuple(sorted(chosen.features))
        return cls(deployment.group, deployment.input.name, chosen.key, features, deployment.homes)


class Checkpoint(msgspec.Struct, kw_only=True):
    """A partition scores its input until it is routed; then it forwards its input and scores its route."""

    owner: Owner
    input_id: str
    route_id: str
    epoch: int  # Rises whenever the offsets being scored stop following on from the earlier ones.
    input: int  # The next offset to read.
    route: int | None = None  # Likewise, once routed.
    replay: int  # The stored models reflect all that was scored before this offset.
    seen: Seen = {}  # As of `replay`.
    stages: int = 0  # Which of two notes has the stages' state as of `replay`.
    merge: int = 0  # Likewise for the routed points that were waiting.
    ticks: dict[str, int] = {}  # A silence that came at `replay`, before the input there.
    timeline: Timeline = []  # When `epoch` and `replay` had some of their earlier values.

    @property
    def delivered(self) -> int:
        """Results before this offset have been sent."""
        return self.input if self.route is None else self.route

    def deliver(self, offset: int) -> None:
        if self.route is None:
            self.input = max(self.input, offset)
        else:
            self.route = max(self.route, offset)


def next_epoch(epoch: int = 0) -> int:
    """From the clock, so that it rises even if the state topic is lost."""
    return max(epoch + 1, time.time_ns() // 1_000_000)


def resume(
    deployment: Deployment,
    number: int,
    stored: bytes | None,
    committed: Committed | None,
    bounds: Mapping[Log, Bounds],
) -> tuple[Checkpoint, int | None]:
    """The checkpoint to go on from, and the input offset to jump to once it has been replayed, if any."""
    source = bounds[Log(deployment.input.name, number)]
    if not stored:
        return _first(deployment, number, committed, source), None
    point = msgspec.json.decode(stored, type=Checkpoint)
    _check_owner(point.owner, deployment)
    where = f"topic {deployment.input.name}, partition {number}"
    jump, intact = None, point.input_id == deployment.input.info.id and point.input <= source.end
    if not intact:
        jump = source.start if point.input_id != deployment.input.info.id else source.end
        log.warning("%s was recreated or truncated; its models go on from offset %d", where, jump)
        point.replay = point.input if point.route is None else point.replay
    if committed and not committed.note.startswith(OURS):
        if committed.offset != point.input or not intact:
            jump = _within(source, committed.offset)
            log.warning(
                "the group's offset in %s was moved from %d to %d; following it", where, point.input, jump
            )
    elif intact and not committed:
        log.warning(
            "the group's offset in %s has expired; going on from %d, as stored with the models",
            where,
            point.input,
        )
    if intact:
        if point.route is None:
            point.replay = _retained(where, point.replay, point.input, source.start)
        if point.input < source.start and jump is None:
            log.warning(
                "%s: offsets %d to %d were deleted before they were read",
                where,
                point.input,
                source.start - 1,
            )
        point.input = max(point.input, source.start)
    if point.route is not None and number < deployment.homes:
        _resume_route(point, deployment, number, bounds[Log(deployment.route.name, number)])
    point.route_id = deployment.route.info.id
    return point, jump


def _first(deployment: Deployment, number: int, committed: Committed | None, source: Bounds) -> Checkpoint:
    latest = deployment.settings.kafka.start == "latest" and number < deployment.homes
    start = _within(source, committed.offset) if committed else source.end if latest else source.start
    if committed and committed.note.startswith(OURS):
        problem = "topic %s has lost partition %d's models; they are learned afresh from offset %d"
        log.warning(problem, deployment.state.name, number, start)
    return Checkpoint(
        owner=Owner.of(deployment),
        input_id=deployment.input.info.id,
        route_id=deployment.route.info.id,
        epoch=next_epoch(),
        input=start,
        replay=start,
    )


def _resume_route(point: Checkpoint, deployment: Deployment, number: int, route: Bounds) -> None:
    where = f"topic {deployment.route.name}, partition {number}"
    if point.route_id != deployment.route.info.id or point.delivered > route.end:
        log.warning("%s was recreated or truncated, so the points that waited in it are lost", where)
        point.epoch, point.route, point.replay = next_epoch(point.epoch), route.start, route.start
        return
    point.replay = _retained(where, point.replay, point.delivered, route.start)
    if point.delivered < route.start:
        log.warning(
            "%s: offsets %d to %d were deleted before they were read", where, point.route, route.start - 1
        )
        point.route = route.start


def _retained(where: str, replay: int, delivered: int, start: int) -> int:
    if replay < min(start, delivered):
        problem = "%s: offsets %d to %d were deleted before they could be replayed, so the models forget them"
        log.warning(problem, where, replay, min(start, delivered) - 1)
    return max(replay, start)


def _within(bounds: Bounds, offset: int) -> int:
    return min(max(offset, bounds.start), bounds.end)


def _check_owner(stored: Owner, deployment: Deployment) -> None:
    current = Owner.of(deployment)
    for field in Owner.__struct_fields__:
        if (was := getattr(stored, field)) != (now := getattr(current, field)):
            was, now = (list(each) if isinstance(each, tuple) else each for each in (was, now))
            name = f"partitions in {deployment.route.name}" if field == "homes" else field
            raise StreamerError(
                f"the models in topic {deployment.state.name} were built with {name} = {was!r}, not {now!r}; "
                "put that back, or give this deployment a --group of its own"
            )
