import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from streamer.errors import StreamerError
from streamer.state.sqlite import CHUNK, FILE_NAME, SqliteStore, read_records

RECORDS = {f"key {number}": random.Random(number).randbytes(1500) for number in range(20)}


def stored(folder):
    return {key: record for chunk in read_records(folder) for key, record in chunk.items()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "odd ?#% name" / "state"
    with SqliteStore(folder) as store:
        store.save(RECORDS.items(), {"notifier": b"open incidents"})
    return folder


def test_records_and_notes_come_back(folder):
    with SqliteStore(folder) as store:
        assert store.count() == len(RECORDS)
        assert store.fetch(["key 3", "absent"]) == {"key 3": RECORDS["key 3"]}
        assert store.notes() == {"notifier": b"open incidents"}
    assert stored(folder) == RECORDS


def test_any_text_is_a_key_and_any_number_can_be_fetched(tmp_path):
    keys = ["", "1", "1.0", "a\0b", "a\0c", "'; --", "é", *map(str, range(2, 3 * CHUNK))]
    records = {key: key.encode() + b"!" for key in keys}
    with SqliteStore(tmp_path) as store:
        store.save(records.items())
        assert store.fetch(keys) == records
    assert stored(tmp_path) == records


def test_shelved_records_belong_to_the_next_snapshot(folder):
    with SqliteStore(folder) as store:
        store.shelve({"key 1": b"evicted"})
        assert store.fetch(["key 1"]) == {"key 1": b"evicted"}
        assert stored(folder) == RECORDS
        store.save([("key 2", b"in memory")])
        store.shelve({"key 3": b"never saved"})
    assert stored(folder) == RECORDS | {"key 1": b"evicted", "key 2": b"in memory"}


def test_a_kill_in_the_middle_of_a_save_leaves_the_last_snapshot(folder):
    script = """if True:
        import os, sys
        from streamer.state.sqlite import SqliteStore
        def records():
            yield from ((f"key {number}", bytes(10_000)) for number in range(1, 1000))
            os.kill(os.getpid(), 9)
        store = SqliteStore(sys.argv[1])
        store.shelve({"key 0": b"evicted"})
        store.save(records(), {"notifier": b"later"})
    """
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == -9
    assert (folder / f"{FILE_NAME}-wal").stat().st_size > 1_000_000  # It did reach the disk.
    for read_only in (True, False):
        with SqliteStore(folder, read_only=read_only) as store:
            assert next(store.chunks()) == RECORDS
            assert store.notes()["notifier"] == b"open incidents"


def test_reading_sees_one_snapshot_and_does_not_hold_up_a_save(tmp_path):
    keys = [str(number) for number in range(3 * CHUNK)]
    with SqliteStore(tmp_path) as store:
        store.save((key, b"old") for key in keys)
        chunks = read_records(tmp_path)
        seen = next(chunks)
        store.save((key, b"new") for key in keys)
        for chunk in chunks:
            seen |= chunk
    assert seen == dict.fromkeys(keys, b"old")


@pytest.mark.parametrize(("first", "second"), [(False, False), (False, True), (True, False)])
def test_a_folder_in_use_is_refused(folder, first, second):
    with (
        SqliteStore(folder, read_only=first),
        pytest.raises(StreamerError, match="in use by another process"),
    ):
        SqliteStore(folder, read_only=second)
    SqliteStore(folder).close()


def test_read_only_stores_share_a_folder_and_change_nothing(folder):
    before = contents(folder)
    with SqliteStore(folder, read_only=True) as one, SqliteStore(folder, read_only=True) as other:
        one.shelve({"key 1": b"evicted"})
        assert one.fetch(["key 1", "key 2"]) == {"key 1": b"evicted", "key 2": RECORDS["key 2"]}
        assert other.fetch(["key 1"]) == {"key 1": RECORDS["key 1"]}
    assert contents(folder) == before


def test_a_folder_with_no_state_is_not_made_by_reading(tmp_path):
    for read in (stored, lambda folder: SqliteStore(folder, read_only=True)):
        with pytest.raises(StreamerError, match="holds no models"):
            read(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StreamerError, match=r"state\.dir is .*name a folder"):
        SqliteStore(tmp_path / "file")


def test_truncated_state_is_refused_and_left_alone(folder):
    whole = (folder / FILE_NAME).read_bytes()
    for size in [0, 1, 50, 100, *range(2048, len(whole), 2048), len(whole) - 1]:
        (folder / FILE_NAME).write_bytes(whole[:size])
        with pytest.raises(StreamerError, match="is damaged"):
            SqliteStore(folder)
        assert (folder / FILE_NAME).read_bytes() == whole[:size]


@pytest.mark.parametrize(
    "text", [b"key 7", b"open incidents", b"notifier", b"SQLite format", b"strm", b"record"]
)
def test_a_flipped_bit_outside_the_records_is_noticed(folder, text):
    damaged = bytearray((folder / FILE_NAME).read_bytes())
    damaged[damaged.rindex(text) if text == b"key 7" else damaged.index(text)] ^= 1
    (folder / FILE_NAME).write_bytes(damaged)
    with pytest.raises(StreamerError, match="is damaged"), SqliteStore(folder) as store:
        store.notes()
        store.fetch(["key 7"])
    assert (folder / FILE_NAME).read_bytes() == damaged


def test_a_log_without_its_database_is_not_taken_for_a_fresh_start(tmp_path):
    (tmp_path / f"{FILE_NAME}-wal").write_bytes(b"the newest snapshot")
    with pytest.raises(StreamerError, match="is damaged"):
        SqliteStore(tmp_path)


def test_state_from_a_newer_version_is_refused_and_left_alone(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        db.execute("PRAGMA user_version = 99")
    before = contents(folder)
    with pytest.raises(StreamerError, match=r"newer streamer \(format 99"):
        SqliteStore(folder)
    assert contents(folder) == before
