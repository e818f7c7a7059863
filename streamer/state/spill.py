"""Where models wait when memory is full and there is no state to keep them in."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from streamer.state import retention

log = logging.getLogger(__name__)


class Spill:
    """Implements `scorer.Store` in a nameless temporary file, which ends with the process."""

    def __init__(self, retention_seconds: float) -> None:
        self._seconds = retention_seconds
        self._timeline: retention.Timeline = []
        self._writes = 0
        self._expired: retention.Position | None = None

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        found: dict[str, bytes] = {}
        with self._forgiving():
            for key in keys if self._writes else ():
                found.update(self._db.execute("SELECT key, record FROM models WHERE key = ?", [key]))
        return found

    def shelve(self, records: Mapping[str, bytes]) -> None:
        self._writes += 1
        expired = retention.advance(self._timeline, time.time(), (0, self._writes), self._seconds)
        with self._forgiving(), self._db:
            self._db.executemany("DELETE FROM models WHERE key = ?", zip(records))
            rows = ((key, self._writes, record) for key, record in records.items() if record)
            self._db.executemany("INSERT INTO models VALUES (?, ?, ?)", rows)
            if expired and expired != self._expired:
                self._db.execute("DELETE FROM models WHERE written <= ?", expired[1:])
                self._expired = expired

    def keys(self) -> list[str]:
        return [key for (key,) in self._db.execute("SELECT key FROM models")] if self._writes else []

    def records(self) -> Iterator[tuple[str, bytes]]:
        if self._writes:
            yield from self._db.execute("SELECT key, record FROM models")

    @cached_property
    def _db(self) -> sqlite3.Connection:
        db = sqlite3.connect("", check_same_thread=False)
        db.execute("CREATE TABLE models (key TEXT PRIMARY KEY, written INTEGER, record BLOB)")
        return db

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """With no disk to be had, the keys that fit in memory are still worth scoring."""
        try:
            yield
        except sqlite3.OperationalError as error:
            remedy = "set TMPDIR to a folder with room, or raise state.max_memory_mib"
            log.error("models that do not fit in memory are being lost: %s; %s", error, remedy)
