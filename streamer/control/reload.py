"""SIGHUP: reopen the output files, and read the rules again."""

from __future__ import annotations

import _thread
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.settings import Settings

if TYPE_CHECKING:
    from streamer.notify import Notifier
    from streamer.sink import Sink
    from streamer.sources import Source

log = logging.getLogger(__name__)

NOTIFY_RULES = ("labels", "label_fields", "critical_score")


class Hangups:
    """Made early, so that the signal never kills. One that comes before `obey` is put off until then.

    The same signal tells that the terminal has closed, and then stands for SIGTERM.
    """

    def __init__(self) -> None:
        self._came = threading.Event()
        ignored = signal.signal(signal.SIGHUP, self._handle) == signal.SIG_IGN  # As under nohup.
        self._terminals = [] if ignored else list(filter(os.isatty, range(3)))

    def obey(self, action: Callable[[], object]) -> None:
        """Call `action` after each signal, on a thread of its own."""

        def serve() -> None:
            while self._came.wait():
                self._came.clear()
                action()

        threading.Thread(target=serve, name="reload", daemon=True).start()

    def _handle(self, *_: object) -> None:
        if all(map(os.isatty, self._terminals)):
            _thread.start_new_thread(self._came.set, ())  # The interrupted code may hold this event's lock.
        else:
            os.kill(os.getpid(), signal.SIGTERM)


def reload(source: Source, read: Callable[[], Settings], notifier: Notifier, sinks: Iterable[Sink]) -> None:
    """The loops find the new rules in `source.settings`, and take them at their next snapshot."""
    for sink in sinks:
        try:
            sink.reopen()
        except StreamerError as error:
            log.error("the old file is still being written: %s", error)
    old = source.settings
    try:
        new = read()
        if _counters(new) != _counters(old):
            raise StreamerError("a `counter` setting has changed, which changes what a model has learned")
        notify = replace(old.notify, **{name: getattr(new.notify, name) for name in NOTIFY_RULES})
        merged = replace(old, alerts=new.alerts, features=new.features, keys=new.keys, notify=notify)
        notifier.reload(merged)
    except StreamerError as error:
        log.error("the old rules stay in force: %s", error)
        return
    source.settings = merged
    log.info("reloaded the rules")
    if others := ", ".join(_differences(merged, new)):
        log.warning("these changes need a restart: %s", others)


def _counters(settings: Settings) -> dict[str, bool]:
    return {name: table.counter for name, table in settings.features.items() if table.counter is not None}


def _differences(old: Settings, new: Settings) -> Iterator[str]:
    """Names alone, since a value may be a secret."""
    for table in old.__struct_fields__:
        if (before := getattr(old, table)) != (after := getattr(new, table)):
            names = [
                n for n in getattr(before, "__struct_fields__", ()) if getattr(before, n) != getattr(after, n)
            ]
            yield from [f"{table}.{name}" for name in names] or [table]
