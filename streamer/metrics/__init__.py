"""Prometheus metrics and health checks."""

from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.status import Status


def serve(settings: Settings, status: Status, notifier: Notifier) -> Sink:
    """Start serving, if the settings ask for it, until the sink is closed."""
    return Notifier(settings)
