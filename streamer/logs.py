"""Logs: on stderr, one line each, rate-limited, as text or JSON."""

import json
import logging
import sys
from dataclasses import dataclass
from datetime import UTC, datetime

from streamer.settings.operations import Monitoring

WINDOW_SECONDS = 60
LINES_PER_WINDOW = 20  # From one place in the code.


def configure(settings: Monitoring) -> None:
    handler = _Handler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Below WARNING libraries log URLs and client settings, which hold secrets.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("streamer").setLevel(level)
    logging.captureWarnings(True)


def printable(text: str) -> str:
    """`text` with its line breaks and terminal controls spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@dataclass(slots=True)
class _Window:
    start: float
    lines: int = 0
    withheld: logging.LogRecord | None = None  # The newest.


class _Handler(logging.Handler):
    """Limits each place in the code apart, so that a flood of one message hides no other."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int], _Window] = {}

    def emit(self, record: logging.LogRecord) -> None:
        place = record.pathname, record.lineno
        window = self._windows.get(place)
        if window is None or record.created - window.start >= WINDOW_SECONDS:
            if window:
                self._sum_up(window)
            window = self._windows[place] = _Window(record.created)
        window.lines += 1 + getattr(record, "others", 0)  # Those like it that the caller left out.
        if window.lines <= LINES_PER_WINDOW:
            self._print(record)
        else:
            window.withheld = record

    def close(self) -> None:
        while self._windows:
            self._sum_up(self._windows.popitem()[1])
        super().close()

    def _sum_up(self, window: _Window) -> None:
        if record := window.withheld:
            if others := window.lines - LINES_PER_WINDOW - 1:
                record.msg, record.args = f"{record.getMessage()} (and {others} more like it)", None
            self._print(record)

    def _print(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")  # Looked up each time: the live view replaces it.
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


def _worker(record: logging.LogRecord) -> str | None:
    return None if record.processName == "MainProcess" else record.processName


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        level = record.levelname.lower() if record.levelno != logging.INFO else None
        return ": ".join(filter(None, ("streamer", _worker(record), level, printable(record.message))))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "worker": _worker(record),
            "message": record.getMessage(),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in fields.items() if value})
