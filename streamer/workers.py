"""Several processes in one consumer group, under one supervisor.

They live and die together. Restarting is left to whatever started the command, which sees it fail.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, wait

from streamer import logs, metrics
from streamer.control.reload import Hangups
from streamer.errors import StreamerError
from streamer.metrics.readout import Pulse, Readout
from streamer.settings import Settings

log = logging.getLogger(__name__)

Work = Callable[[Settings], object]
STOP_SECONDS = 60.0  # For a worker to save its state and leave the group, before it is killed.


def supervise(settings: Settings, work: Work) -> None:
    """Run `work(settings)` in each of `kafka.workers` new processes. `work` must be picklable.

    Once one ends or a signal comes, all are sent SIGTERM. Raises StreamerError if any failed.
    """
    workers = [_Worker(f"worker-{n + 1}", settings, work) for n in range(settings.kafka.workers)]
    signals: list[int] = []
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda n, _: signals.append(n)))
        hangups = Hangups()
        if settings.monitoring.metrics is not None:
            from streamer.metrics.server import Server

            server = Server(
                settings, lambda: [w.readout for w in workers], lambda: [w.readout.pulse for w in workers]
            )
            stack.enter_context(closing(server))
        for worker in workers:
            worker.start()
            stack.callback(worker.kill)
        hangups.obey(lambda: _hang_up(workers))
        log.info("started %d workers: %s", len(workers), ", ".join(f"pid {w.process.pid}" for w in workers))

        while not signals and all(worker.process.is_alive() for worker in workers):
            _receive(workers)
        first = [worker for worker in workers if not worker.process.is_alive()]
        if not signals:
            log.warning("%s has ended; stopping the others", first[0].process.name)
        for worker in workers:
            worker.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        while any(worker.process.is_alive() for worker in workers):
            if time.monotonic() > deadline or signals.count(signal.SIGINT) > 1:
                break
            _receive(workers)
    if failures := [failure for worker in [*first, *workers] if (failure := worker.failure())]:
        raise StreamerError(failures[0])


class _Worker:
    """The supervisor's view of one process."""

    def __init__(self, name: str, settings: Settings, work: Work) -> None:
        context = multiprocessing.get_context("spawn")  # Forking a process that has threads is unsafe.
        self.inbox, self._outbox = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(settings, work, self._outbox), name=name)
        self.readout = Readout(Pulse(time.monotonic(), restoring=True))
        self._error: str | None = None

    def start(self) -> None:
        # Ctrl-C goes to the whole process group. A worker ignores it, and is stopped by SIGTERM.
        # Nor may SIGHUP kill one that is still starting.
        handlers = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGHUP)}
        self.process.start()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        self._outbox.close()

    def receive(self) -> None:
        try:
            while not self.inbox.closed and self.inbox.poll():
                message = self.inbox.recv()
                if isinstance(message, Readout):
                    self.readout = message
                else:
                    self._error = message
        except (EOFError, OSError):
            self.inbox.close()

    def kill(self) -> None:
        if self.process.is_alive():
            self._error = "it had not stopped in time, and was killed"
        self.process.kill()
        self.process.join()
        self.receive()

    def failure(self) -> str | None:
        name, code = self.process.name, self.process.exitcode or 0
        if self._error:
            return f"{name}: {self._error}"
        if code == -signal.SIGKILL:
            return f"{name} was killed by SIGKILL; if nobody did that, the machine ran out of memory"
        if code < 0:
            # SIGTERM kills only a worker that is still starting, and so has nothing to save.
            return None if code == -signal.SIGTERM else f"{name} was killed by {signal.Signals(-code).name}"
        return f"{name} ended with status {code}; its error is above" if code else None


def _hang_up(workers: list[_Worker]) -> None:
    for worker in workers:
        if worker.process.pid and not wait([worker.process.sentinel], timeout=0):
            os.kill(worker.process.pid, signal.SIGHUP)


def _receive(workers: list[_Worker]) -> None:
    wait([worker.inbox for worker in workers if not worker.inbox.closed], timeout=0.1)
    for worker in workers:
        worker.receive()


def _work(settings: Settings, work: Work, outbox: Connection) -> None:
    """The life of a worker."""
    logs.configure(settings.monitoring)
    sending = threading.Lock()

    def send(message: Readout | str) -> None:
        with sending, suppress(BrokenPipeError):
            outbox.send(message)

    metrics.report_to(send)
    threading.Thread(target=_end_with_supervisor, name="supervisor", daemon=True).start()
    try:
        work(settings)
    except StreamerError as error:
        send(str(error))
        sys.exit(1)
    except Exception:
        log.exception("failed")
        sys.exit(1)
    finally:
        logging.shutdown()


def _end_with_supervisor() -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)
        log.error("the supervisor has gone; stopping")
