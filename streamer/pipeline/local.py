"""The loop for files and pipes. Decoding, scoring and writing overlap, each in its own thread."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from streamer.batch import Results
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.pipeline.checkpoint import Checkpoint
from streamer.pipeline.delivery import Delivery
from streamer.pipeline.dispatch import Dispatcher
from streamer.pipeline.prefetch import Prefetch
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.status import Status

log = logging.getLogger(__name__)


def run(
    settings: Settings,
    sinks: Sequence[Sink],
    status: Status,
    notifier: Notifier,
    stop: threading.Event | None = None,
) -> None:
    """Score the source until it ends or `stop` is set. `sinks` include `notifier`, and stay open."""
    stop = stop or threading.Event()
    with ExitStack() as stack:
        checkpoint = stack.enter_context(closing(Checkpoint(settings, notifier, status)))
        scorer = checkpoint.restore()
        delivery = stack.enter_context(closing(Delivery(Dispatcher(sinks, status), status)))
        source = stack.enter_context(closing(Prefetch(settings.input, stop)))
        saved = time.monotonic()
        for arrival in source:
            if arrival:
                batch, read_time, progress = arrival
                checkpoint.admit(batch)
                delivery.send(Results(batch, scorer.score(batch)), read_time, progress)
            else:
                delivery.wait()
                status.heartbeat = status.idle_time = time.monotonic()
            if time.monotonic() - saved >= settings.state.snapshot_seconds:
                delivery.flush()
                checkpoint.save()
                saved = time.monotonic()

        stopped = stop.is_set()
        delivery.flush()
        notifier.drain()
        checkpoint.save(finished=not (stopped or source.error))
    if source.error:
        raise source.error
    conclude(status, stopped)


def conclude(status: Status, stopped: bool) -> None:
    rejected = ", ".join(f"{count} {reason}" for reason, count in status.rejected.most_common())
    if not status.points and not stopped:
        cause = f"every record was rejected ({rejected})" if rejected else "it is empty"
        raise StreamerError(f"the input has no usable record: {cause}; `streamer check` shows how it is read")
    if rejected:
        log.warning("scored %d points and skipped %d: %s", status.points, status.rejected.total(), rejected)
