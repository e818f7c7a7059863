"""Prometheus metrics and health checks.

A process sums itself up in a `Readout`. The server shows one readout, or the sum of all workers'.
"""

import threading
from collections.abc import Callable

from streamer.batch import Results
from streamer.metrics.meter import Meter
from streamer.metrics.readout import Readout
from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.status import Status

REPORT_SECONDS = 1.0

_send: Callable[[Readout], None] | None = None


def report_to(send: Callable[[Readout], None]) -> None:
    """In a worker: make `serve` send readouts to the supervisor, which has the port."""
    global _send
    _send = send


def serve(settings: Settings, status: Status, notifier: Notifier) -> Sink:
    """Start serving, if the settings ask for it. The sink counts results; closing it ends the service."""
    return Sink() if settings.monitoring.metrics is None else _Metered(settings, status, notifier)


class _Metered(Sink):
    def __init__(self, settings: Settings, status: Status, notifier: Notifier) -> None:
        self._meter = meter = Meter(settings, status, notifier)
        if _send:
            closed = threading.Event()
            threading.Thread(target=_report, args=(meter, _send, closed), name="metrics", daemon=True).start()
            self._stop: Callable[[], None] = closed.set
        else:
            from streamer.metrics.server import Server

            self._stop = Server(settings, lambda: [meter.read()], lambda: [meter.pulse()]).close

    def write(self, results: Results) -> None:
        self._meter.count(results)

    def close(self) -> None:
        self._stop()


def _report(meter: Meter, send: Callable[[Readout], None], closed: threading.Event) -> None:
    while not closed.is_set():
        send(meter.read())
        closed.wait(REPORT_SECONDS)
