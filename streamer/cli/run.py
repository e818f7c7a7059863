"""`streamer run`: joins a source, the detector and the sinks."""

import _thread
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamer.cli.options import ALL, settings_reader, with_settings
from streamer.control.reload import Hangups, reload
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources import Source, source_of
from streamer.status import Status
from streamer.transport import STANDARD

if TYPE_CHECKING:
    from streamer.sink import Sink

log = logging.getLogger(__name__)

YOUNG_OBJECTS = 200_000  # Clients and decoders make objects for each record. Few last, so collect rarely.
SWITCH_SECONDS = 0.001  # Scoring needs the GIL only for moments, and a core idles while it waits for one.

REPEAT_SECONDS = 1.0  # `timeout` and other launchers deliver one signal twice in quick succession.


@click.command("run")
@with_settings(*ALL)
def command(settings: Settings) -> None:
    """Score each point of SOURCE, and learn from it.

    SOURCE is - (stdin, the default), a file, kafka://HOST:PORT/TOPIC, or a Prometheus server's URL.

    \b
    Examples:
      vmstat 1 | streamer run
      streamer run metrics.csv --key host --emit alerts
      streamer run http://localhost:9090 --query node_load1 --state models
      streamer run kafka://localhost:9092/metrics --to kafka://localhost:9092/scores
    """
    try:
        _check(settings)
        if settings.kafka.workers > 1:
            from streamer.workers import supervise

            supervise(settings, partial(work, read=settings_reader()))
        else:
            work(settings, settings_reader())
    except StreamerError as error:
        if settings.monitoring.log_format == "text":
            raise
        log.error("%s", error)
        sys.exit(1)


def work(settings: Settings, read: Callable[[], Settings]) -> None:
    """The life of one process. `read` gives the settings afresh."""
    stop, hangups = Stop(), Hangups()  # Before the slow imports, so that an early signal is heard.
    source = source_of(settings)
    with _quick_imports():
        from streamer import metrics
        from streamer.notify import Notifier
        from streamer.pipeline.destinations import check_distinct, open_sinks
        from streamer.pipeline.rules import RuleWatch

        loop = import_module(f"streamer.pipeline.{'kafka' if source.partitioned else 'local'}")
    stop.listen()  # Importing polars added a handler that would abort a batch halfway.
    sys.setswitchinterval(SWITCH_SECONDS)
    check_distinct(settings)
    status, live = Status(), _shows_live_view(source)
    with ExitStack() as stack:
        durable = source.partitioned or bool(settings.state.dir and not settings.state.frozen)
        notifier = stack.enter_context(closing(Notifier(settings, source.labels, durable=durable)))
        counter = stack.enter_context(closing(metrics.serve(settings, status, notifier)))
        sinks = [stack.enter_context(closing(sink)) for sink in open_sinks(source, stop, stdout=not live)]
        sinks.append(stack.enter_context(closing(RuleWatch(settings))))
        if settings.remote_write.url:
            from streamer.remote_write import RemoteWriter

            sinks.append(stack.enter_context(closing(RemoteWriter(settings, status))))
        if view := _view(source, status, live):
            sinks.append(stack.enter_context(closing(view)))
        if source.keyboard:
            log.info("reading points from the keyboard until Ctrl-D; or pipe them in, or name a file")
        hangups.obey(partial(reload, source, read, notifier, sinks))
        loop.run(source, [*sinks, notifier, counter], status, notifier, stop)
    if stop.signal and source.finite and status.input_progress != 1:
        sys.exit(128 + stop.signal)  # A stream ends this way, but a file was left unfinished.


class Stop(threading.Event):
    """Set by Ctrl-C or SIGTERM. A second Ctrl-C ends the process at once."""

    def __init__(self) -> None:
        super().__init__()
        self.signal, self._first_time = 0, 0.0
        self.listen()

    def listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._handle)

    def _handle(self, number: int, _: object) -> None:
        if not self.signal:
            self.signal, self._first_time = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._first_time > REPEAT_SECONDS:
            os._exit(128 + number)
        _thread.start_new_thread(self.set, ())  # The interrupted code may hold this event's lock.


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Spare this process work that its libraries would do for nothing."""
    # No kernel uses linear algebra, yet NumPy would start threads for it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # What imports make lasts for ever, so the collector need never look at it.
    yield
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    gc.enable()


def _shows_live_view(source: Source) -> bool:
    """In place of JSON on a terminal, unless the points are typed there, or workers would share it."""
    to_stdout = any(output.to == STANDARD for output in source.settings.output)
    return to_stdout and os.isatty(1) and not source.keyboard and source.settings.kafka.workers == 1


def _view(source: Source, status: Status, live: bool) -> "Sink | None":
    # A bar would garble what the next command in a pipe prints on the same terminal.
    piped = Path("/dev/stdout").is_fifo() and any(output.to == STANDARD for output in source.settings.output)
    if not (live or ((source.finite or source.has_history) and os.isatty(2) and not piped)):
        return None
    from streamer.terminal import LiveView, ProgressBar

    return LiveView(status) if live else ProgressBar(status)


def _check(settings: Settings) -> None:
    if source_of(settings).partitioned:
        return
    if (workers := settings.kafka.workers) > 1:
        raise StreamerError(f"kafka.workers is {workers}, but only a Kafka source can be shared; use 1")
    if settings.state.frozen and not settings.state.dir:
        raise StreamerError("state.frozen is set, but there are no models to score with; add --state DIR")
