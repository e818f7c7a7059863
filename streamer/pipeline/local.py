"""The loop for files and pipes."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.pipeline.checkpoint import Checkpoint
from streamer.pipeline.dispatch import Dispatcher
from streamer.pipeline.prefetch import Prefetch
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.state.sqlite import SqliteStore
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
    state = settings.state
    with ExitStack() as stack:
        store = stack.enter_context(SqliteStore(state.dir, read_only=state.frozen)) if state.dir else None
        scorer = Scorer(settings, store)
        status.scorers = lambda: (scorer,)
        checkpoint = Checkpoint(store, scorer, notifier, status) if store else None
        if checkpoint:
            checkpoint.restore()
        if state.frozen:
            checkpoint = None
        notifier.load(None, store.note("notifier") if store and checkpoint else None)
        status.restoring, status.restore_progress = False, 1.0

        dispatcher = Dispatcher(sinks, status)
        source = stack.enter_context(closing(Prefetch(settings.input, stop)))
        last, due = None, time.monotonic() + state.snapshot_seconds
        for arrival in source:
            if arrival:
                batch, status.read_time, status.input_progress = arrival
                dispatcher.process(scorer, batch)
                last = batch if len(batch) else last
            else:
                status.heartbeat = status.idle_time = time.monotonic()
            if time.monotonic() >= due:
                dispatcher.flush()
                if checkpoint:
                    checkpoint.save(last)
                due = time.monotonic() + state.snapshot_seconds

        stopped = stop.is_set()
        dispatcher.flush()
        notifier.drain()
        if checkpoint:
            checkpoint.save(last, finished=not (stopped or source.error))
    if source.error:
        raise source.error
    _conclude(status, stopped)


def _conclude(status: Status, stopped: bool) -> None:
    rejected = ", ".join(f"{count} {reason}" for reason, count in status.rejected.most_common())
    if not status.points and not stopped:
        cause = f"every record was rejected ({rejected})" if rejected else "it is empty"
        raise StreamerError(f"the input has no usable record: {cause}; `streamer check` shows how it is read")
    if rejected:
        log.warning("scored %d points and skipped %d: %s", status.points, status.rejected.total(), rejected)
