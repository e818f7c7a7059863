"""Runs one session after another. Whatever goes wrong, the cure is to start again from the last commit."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from msgspec.structs import replace

from streamer.detector.scorer import Scorer
from streamer.notify import Notifier
from streamer.pipeline.kafka.deployment import deploy
from streamer.pipeline.kafka.session import Session
from streamer.pipeline.stages import Stages
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.sources import Source
from streamer.state.sqlite import SqliteStore
from streamer.state.topic import Fetch
from streamer.status import Status
from streamer.transport.kafka.client import Interrupted, TooLarge, Unsupported
from streamer.transport.kafka.topics import USUAL_MESSAGE_BYTES

log = logging.getLogger(__name__)

MAX_PAUSE_SECONDS = 10.0
SETTLED_SECONDS = 60.0  # A session that lasts this long resets the pause.
MIN_ASSUMED_BYTES = 1 << 10


def run(
    source: Source, sinks: Sequence[Sink], status: Status, notifier: Notifier, stop: threading.Event
) -> None:
    """Score the topic until `stop` is set. The caller closes `sinks`, which include `notifier`."""
    settings = source.settings
    assumed, pause, connected = USUAL_MESSAGE_BYTES, 0.0, False
    with ExitStack() as lasting:
        seeds = _warm_up(settings, lasting)
        while not stop.wait(pause):
            began = status.heartbeat = time.monotonic()
            try:
                with ExitStack() as stack:
                    deployment = deploy(settings, assumed, stack)
                    session = stack.enter_context(
                        closing(Session(deployment, sinks, status, notifier, seeds, lambda: source.settings))
                    )
                    connected = True
                    while not stop.is_set():
                        session.turn()
                    session.finish()
            except BrokenPipeError:  # As under `head`. What its reader never got stays uncommitted.
                return
            except Interrupted as error:
                # Only a broker's plain no lowers the guarantee. Silence may be a passing fault.
                if isinstance(error, Unsupported) and settings.kafka.transactions:
                    log.warning("this broker has no transactions, so results may repeat after a crash")
                    settings = _without_transactions(settings)
                    continue
                if not connected:
                    raise
                if isinstance(error, TooLarge):
                    assumed = max(assumed // 2, MIN_ASSUMED_BYTES)
                pause = (
                    0.1
                    if time.monotonic() - began > SETTLED_SECONDS
                    else min(2 * pause + 0.1, MAX_PAUSE_SECONDS)
                )
                log.warning(
                    "%s; %s from the last commit",
                    error,
                    "the next run starts" if stop.is_set() else "starting again",
                )


def _without_transactions(settings: Settings) -> Settings:
    """Such a broker may lack idempotence too. One request at a time keeps messages in order without it."""
    plain = {"enable.idempotence": False, "max.in.flight.requests.per.connection": 1}
    kafka = replace(settings.kafka, transactions=False, properties=plain | settings.kafka.properties)
    return replace(settings, kafka=kafka)


def _warm_up(settings: Settings, stack: ExitStack) -> Fetch | None:
    """Compile, and check the starting models, while no group is waiting on this process."""
    scorer, _ = Scorer(settings), Stages(settings)
    if not settings.state.dir:
        return None
    seeds = stack.enter_context(SqliteStore(settings.state.dir, read_only=True, lock=False))
    scorer.load(next(seeds.chunks(), {}))
    return seeds.fetch
