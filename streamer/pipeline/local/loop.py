"""Decoding, scoring and writing overlap, each in its own thread."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing

from streamer.batch import Batch, Results
from streamer.notify import Notifier
from streamer.pipeline.dispatch import Dispatcher, conclude
from streamer.pipeline.local.delivery import Delivery
from streamer.pipeline.local.folder import StateFolder
from streamer.pipeline.local.prefetch import IDLE_SECONDS, Prefetch
from streamer.pipeline.local.saver import STEP_BYTES
from streamer.sink import Sink
from streamer.sources import Source
from streamer.status import Status


def run(
    source: Source, sinks: Sequence[Sink], status: Status, notifier: Notifier, stop: threading.Event
) -> None:
    """Score the source until it ends or `stop` is set. `sinks` include `notifier`, and stay open."""
    settings = source.settings
    with ExitStack() as stack:
        folder = stack.enter_context(closing(StateFolder(source, sinks, notifier, status)))
        scorer, stages = folder.restore()
        position = source.position  # Of the last batch scored; the source's own runs ahead.
        delivery = stack.enter_context(closing(Delivery(Dispatcher(sinks, status), status)))
        arrivals = stack.enter_context(closing(Prefetch(source, stop)))

        def score(batches: Iterable[Batch], read_time: float) -> None:
            for batch in batches:
                for part in scorer.saving.split(batch, STEP_BYTES) if scorer.saving else [batch]:
                    delivery.send(Results(part, scorer.score(part)), read_time)

        def settle() -> None:
            delivery.flush()
            folder.save(position)

        saved, commander = time.monotonic(), folder.commander()
        silence = 0.0
        for arrival in arrivals:
            commander.serve(settle)
            if arrival:
                folder.admit(arrival.batch)
                score(stages.process([arrival.batch]), arrival.time)
                silence *= not len(arrival.batch)
                position, status.input_progress = arrival.position, arrival.progress
            else:
                silence += IDLE_SECONDS  # Not by the clock, which also runs while the process is suspended.
                if source.pushed and silence >= stages.patience():
                    score(stages.advance(stages.ticks(silence)), time.monotonic())
                    silence = 0.0
                delivery.wait()
                status.heartbeat = time.monotonic()
                notifier.report(idle=True)
            if folder.saving:
                saved = time.monotonic()
            elif time.monotonic() - saved >= settings.state.snapshot_seconds:
                delivery.flush()
                folder.save(position, wait=False)
                saved = time.monotonic()
            while folder.advance() and not arrivals.waiting:
                status.heartbeat = time.monotonic()

        stopped = stop.is_set()
        score(stages.process([], last=not folder.keeps), time.monotonic())
        delivery.flush()
        notifier.drain()
        folder.save(position if arrivals.error else source.position, last=True)
    if arrivals.error:
        raise arrivals.error
    conclude(status, usable=stopped or folder.admitted or source.resumed)
