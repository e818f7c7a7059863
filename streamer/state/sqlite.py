"""Keeps models in a folder, in one SQLite database that changes only by whole snapshots."""

import fcntl
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec

from streamer.errors import StreamerError
from streamer.state import retention

FILE_NAME = "state.sqlite"
APPLICATION_ID = int.from_bytes(b"strm")
VERSION = 2
PAGE_BYTES = 4096
SCHEMA = f"""
    PRAGMA page_size = {PAGE_BYTES};
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = 1;
    CREATE TABLE models (key TEXT PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL);
    PRAGMA journal_mode = WAL;
"""
UPGRADE = """
    BEGIN;
    ALTER TABLE models ADD COLUMN snapshot INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX models_by_age ON models (snapshot);
    PRAGMA user_version = 2;
    COMMIT;
"""
TIMELINE = "timeline"  # A note: the number of the next snapshot, and the times of some earlier ones.
CHUNK = 500  # Records handled at once: bounds memory, and stays under SQLite's limit on parameters.


class InUse(StreamerError):
    """Another process holds the folder."""


class SqliteStore:
    """A state folder, held against other processes until closed. Implements `scorer.Store`.

    Shelved records wait in an open transaction that the next `save` commits, so a kill leaves
    exactly the last snapshot. A read-only store shares the folder with other read-only ones,
    and shelves in a temporary table; without `lock`, it reads beside a running process too.
    """

    def __init__(self, folder: str | Path, *, read_only: bool = False, lock: bool = True) -> None:
        self.folder = Path(folder).expanduser()
        self._shelf = "temp.models" if read_only else "main.models"
        with ExitStack() as stack, _explained(self.folder):
            if read_only:
                _require(self.folder)
            else:
                self.folder.mkdir(parents=True, exist_ok=True)
            if lock:
                handle = stack.enter_context(_locked(self.folder, shared=read_only))
            if not (self.folder / FILE_NAME).exists():
                _create(self.folder)
                os.fsync(handle)
            at_rest = read_only and (lock or not os.access(self.folder, os.W_OK))
            self._db = stack.enter_context(_connect(self.folder, read_only=read_only, at_rest=at_rest))
            if read_only:
                self._db.execute("CREATE TEMP TABLE models (key TEXT PRIMARY KEY, record BLOB, snapshot)")
            note = None if read_only else self._notes().get(TIMELINE)
            self._snapshot, self._timeline = msgspec.json.decode(
                note or b"[0,[]]", type=tuple[int, retention.Timeline]
            )
            self._held = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop whatever was shelved since the last save, and release the folder."""
        self._held.close()

    def count(self) -> int:
        with _explained(self.folder):
            return self._db.execute("SELECT count(*) FROM main.models").fetchone()[0]

    def chunks(self) -> Iterator[dict[str, bytes]]:
        """All records, a few at a time."""
        with _explained(self.folder):
            rows = self._db.execute("SELECT key, CAST(record AS BLOB) FROM main.models")
            while chunk := rows.fetchmany(CHUNK):
                yield dict(chunk)

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        found: dict[str, bytes] = {}
        with _explained(self.folder):
            for table in dict.fromkeys(("main.models", self._shelf)):
                for start in range(0, len(keys), CHUNK):
                    some = keys[start : start + CHUNK]
                    query = f"SELECT key, record FROM {table} WHERE key IN ({','.join('?' * len(some))})"
                    found.update(self._db.execute(query, some))
        return found

    def shelve(self, records: Mapping[str, bytes]) -> None:
        self.put((key, record) for key, record in records.items() if record)
        with _explained(self.folder):
            deleted = [(key,) for key, record in records.items() if not record]
            self._db.executemany(f"DELETE FROM {self._shelf} WHERE key = ?", deleted)

    def keys(self) -> list[str]:
        with _explained(self.folder):
            return [key for (key,) in self._db.execute(f"SELECT key FROM {self._shelf}")]

    def notes(self) -> dict[str, bytes]:
        """What was saved beside the models, by name."""
        return {name: value for name, value in self._notes().items() if name != TIMELINE}

    def expire(self, seconds: float) -> list[str]:
        """Delete, in the next snapshot, the models that have not been written for this long."""
        position = retention.advance(self._timeline, time.time(), (0, self._snapshot - 1), seconds)
        if not position:
            return []
        with _explained(self.folder):
            keys = [
                key for (key,) in self._db.execute("SELECT key FROM models WHERE snapshot <= ?", position[1:])
            ]
            self._db.execute("DELETE FROM models WHERE snapshot <= ?", position[1:])
        return keys

    def _notes(self) -> dict[str, bytes]:
        with _explained(self.folder):
            rows = self._db.execute("SELECT name, value, checksum FROM notes").fetchall()
        if not all(isinstance(row[1], bytes) and _checksum(*row[:2]) == row[2] for row in rows):
            raise _damaged(self.folder, "a checksum does not match")
        return {name: value for name, value, _ in rows}

    def put(self, records: Iterable[tuple[str, bytes]]) -> None:
        """Add to the next snapshot."""
        with _explained(self.folder):
            self._db.executemany(
                f"INSERT OR REPLACE INTO {self._shelf} VALUES (?, ?, {self._snapshot})", records
            )

    def save(self, records: Iterable[tuple[str, bytes]], notes: Mapping[str, bytes] | None = None) -> None:
        """Commit `records`, `notes` and all that was shelved, as one."""
        self.put(records)
        self._snapshot += 1
        notes = {**(notes or {}), TIMELINE: msgspec.json.encode((self._snapshot, self._timeline))}
        with _explained(self.folder):
            rows = [(name, value, _checksum(name, value)) for name, value in notes.items()]
            self._db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", rows)
            self._db.commit()
        with suppress(sqlite3.OperationalError):  # With no room to copy it, the snapshot is safe in the log.
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def read_records(folder: str | Path) -> Iterator[dict[str, bytes]]:
    """The last snapshot, a few records at a time. A process that holds the folder is not disturbed."""
    with SqliteStore(folder, read_only=True, lock=False) as store:
        yield from store.chunks()


def is_written(folder: Path) -> bool:
    """Whether a process holds the folder in order to save there."""
    try:
        with _explained(folder), _locked(folder, shared=True):
            return False
    except InUse:
        return True


def _checksum(name: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(str(name).encode()))


def _require(folder: Path) -> None:
    if not (folder / FILE_NAME).exists():
        remedy = "`streamer fit` or `streamer run --state` builds them"
        raise StreamerError(f"state.dir is {str(folder)!r}, which holds no models; {remedy}")


@contextmanager
def _locked(folder: Path, *, shared: bool) -> Iterator[int]:
    """The kernel drops this lock with the process, so it is never stale."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            remedy = "stop that one, or give this one a folder of its own"
            raise InUse(f"the state in {folder} is in use by another process; {remedy}") from None
        yield handle
    finally:
        os.close(handle)


def _create(folder: Path) -> None:
    """The file appears complete or not at all, so an empty one can only be a truncated one."""
    if (folder / f"{FILE_NAME}-wal").exists():
        raise _damaged(folder, f"{FILE_NAME} is missing, though its log is there")
    draft = folder / f"{FILE_NAME}.new"
    for leftover in folder.glob(f"{draft.name}*"):
        leftover.unlink()
    with closing(sqlite3.connect(draft)) as db:
        db.executescript(SCHEMA)
    draft.rename(folder / FILE_NAME)


@contextmanager
def _connect(folder: Path, *, read_only: bool, at_rest: bool) -> Iterator[sqlite3.Connection]:
    """`at_rest` promises that nobody writes, which lets SQLite read without making side files."""
    path = folder.resolve() / FILE_NAME
    size, has_log = path.stat().st_size, Path(f"{path}-wal").exists()
    # SQLite takes an empty file for a new one, and pads a short page. Only the log can make that good.
    if not size or (size % PAGE_BYTES and not has_log):
        raise _damaged(folder, f"{FILE_NAME} is cut short")
    immutable = at_rest and not has_log
    uri = f"{path.as_uri()}?mode={'ro' if read_only else 'rw'}&immutable={immutable:d}"
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as db:
        application, version = (
            db.execute(f"PRAGMA {p}").fetchone()[0] for p in ("application_id", "user_version")
        )
        if application != APPLICATION_ID:
            raise _damaged(folder, f"{FILE_NAME} is not a streamer database")
        if version > VERSION:
            versions = f"format {version}; this one reads up to {VERSION}"
            raise StreamerError(
                f"the state in {folder} is from a newer streamer ({versions}); upgrade streamer"
            )
        if (problem := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise _damaged(folder, problem.splitlines()[-1])
        db.execute("PRAGMA synchronous = FULL")
        if version == 1 and not read_only:
            db.executescript(UPGRADE)
        yield db


def _damaged(folder: Path, cause: str) -> StreamerError:
    remedy = "restore it from a backup, or move the folder away to start afresh"
    return StreamerError(f"the state in {folder} is damaged ({cause}) and was left as it is; {remedy}")


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "name a folder that this user can write"
        raise StreamerError(f"state.dir is {str(folder)!r}: {error.strerror}; {remedy}") from None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            remedy = "free some disk space and start again from the last snapshot, which is intact"
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            remedy = "let this user write the folder and its files, or use --frozen"
        elif code == sqlite3.SQLITE_BUSY:
            remedy = "close the other program that has it open"
        else:
            raise _damaged(folder, str(error)) from None
        raise StreamerError(f"cannot keep state in {folder}: {error}; {remedy}") from None
