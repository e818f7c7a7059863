"""The local loop, in this process."""

import itertools
import logging
import os
import sqlite3
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from streamer import formats, logs
from streamer.errors import StreamerError
from streamer.pipeline.local import prefetch
from streamer.state.sqlite import FILE_NAME, SqliteStore, read_records
from streamer.status import Status
from tests.conftest import wait_until
from tests.pipeline.conftest import Collector
from tests.streams import lines


@pytest.fixture
def pipe(tmp_path, run):
    """Start a run on a named pipe. Returns the pipe's open end."""
    os.mkfifo(path := tmp_path / "pipe")
    stop, runs = threading.Event(), []
    with ThreadPoolExecutor() as pool, os.fdopen(os.open(path, os.O_RDWR), "wb", buffering=0) as end:

        def start(**options):
            runs.append(pool.submit(run, source=path, stop=stop, **options))
            return end

        yield start
        stop.set()
    runs[0].result()


def stored(tmp_path):
    return {key: record for chunk in read_records(tmp_path / "state") for key, record in chunk.items()}


def test_runs_over_the_parts_of_a_stream_equal_one_run(run):
    text = lines(1500, spikes=(450, 453, 900))
    whole = run(text, state="")
    cuts = (0, 1, 200, 451, 470, 901, 1500)  # Within warm-up, and within incidents.
    assert [row for a, b in itertools.pairwise(cuts) for row in run(text[a:b])] == whole
    assert {row[2] for row in whole} == {0, 1, 2}


def test_evicted_models_come_back(run):
    keys = 1500
    text = lines(3 * keys, keys=keys, spikes=())
    text += lines(303, keys=1, spikes=(250,))[3:]
    status = Status()
    capped = run(text[:2000], state_max_memory_mib=1, status=status)
    capped += run(text[2000:], state_max_memory_mib=1)
    assert status.scorers()[0].health().evictions
    assert capped == run(text, state="")


def test_a_new_threshold_keeps_the_models(run):
    text = lines(spikes=())
    whole = run(text, state="")
    run(text[:450])
    assert [row[1] for row in run(text[450:], threshold=30)] == [row[1] for row in whole[450:]]


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"model_clusters": 5}, "model.clusters is 5"), ({"key": ""}, "built with keys.*same --key")],
)
def test_settings_that_no_longer_fit_are_refused(run, tmp_path, variables, message):
    run(lines())
    before = stored(tmp_path)
    with pytest.raises(StreamerError, match=message):
        run(lines(900), **variables)
    assert stored(tmp_path) == before


def test_a_damaged_model_stops_start_up_even_if_its_key_never_comes(run, tmp_path):
    run(lines())
    with closing(sqlite3.connect(tmp_path / "state" / FILE_NAME)) as db, db:
        db.execute("UPDATE models SET record = substr(record, 1, 100) WHERE key = 'web-2'")
    before, sink = stored(tmp_path), Collector()
    with pytest.raises(StreamerError, match=r"web-2.* is damaged"):
        run(lines(keys=1), sink)
    assert (stored(tmp_path), sink.rows) == (before, [])


def test_a_frozen_run_scores_at_once_and_writes_nothing(run, tmp_path):
    text = lines(900, spikes=(700,))
    run(text[:600])
    before = {path: path.read_bytes() for path in (tmp_path / "state").iterdir()}
    rows = run(text[600:], frozen="true")
    assert all(row[1] is not None for row in rows)
    assert rows[100][1] > 4
    assert {path: path.read_bytes() for path in (tmp_path / "state").iterdir()} == before


def test_state_is_saved_only_after_the_sinks_have_flushed(run, tmp_path):
    class Failing(Collector):
        def flush(self):
            raise StreamerError("not delivered")

    with pytest.raises(StreamerError, match="not delivered"):
        run(lines(), Failing())
    assert stored(tmp_path) == {}


def test_undelivered_alerts_are_saved_with_the_models(run):
    class Remembering:
        def load(self, partition, blob):
            self.blob = blob or b""

        def drain(self):
            self.blob += b"drained "

        def dump(self, partition):
            return self.blob

        def report(self, idle):
            pass

        def mute(self, partition, mutes):
            pass

    notifier = Remembering()
    run(lines(3), notifier=Remembering())
    run(lines(6), notifier=notifier)
    assert notifier.blob == b"drained drained "


def test_state_is_saved_while_the_pipe_is_silent(pipe, tmp_path):
    SqliteStore(tmp_path / "state").close()
    pipe(state_snapshot_seconds=0.3).write("".join(lines(3)).encode())
    assert wait_until(lambda: len(stored(tmp_path)) == 3)


def waits_in(function):
    """Whether some thread is blocked inside a function of this name."""
    stacks = [[call.name for call in traceback.extract_stack(top)] for top in sys._current_frames().values()]
    return any(function in stack and stack[-1] == "wait" for stack in stacks)


def test_a_blocked_sink_stops_the_reading(pipe, monkeypatch):
    class Blocked(Collector):
        def write(self, results):
            released.wait()
            super().write(results)

    class Endless:
        """A source that always has another batch ready."""

        progress = inferred_key = None

        def __init__(self, *arguments):
            self.batch = next(iter(real(*arguments)))

        def __iter__(self):
            for _ in range(100):
                reads.append(released.is_set())
                yield self.batch

    released, reads, real, sink, status = threading.Event(), [], formats.read, Blocked(), Status()
    monkeypatch.setattr(formats, "read", Endless)
    pipe(sink=sink, status=status).write(lines(1)[0].encode())
    try:
        wait_until(lambda: waits_in("send") and waits_in("put") and len(reads) >= prefetch.DEPTH + 3)
    finally:
        released.set()
    wait_until(lambda: len(sink.rows) == 100)
    assert reads.count(False) == prefetch.DEPTH + 3  # And one each being written, scored and queued.


def test_a_failing_source_loses_nothing_that_it_gave(run, tmp_path, monkeypatch):
    class Failing:
        progress = inferred_key = None

        def __init__(self, *arguments):
            self.batches = real(*arguments)

        def __iter__(self):
            yield from self.batches
            raise StreamerError("cut short")

    real, sink = formats.read, Collector()
    with monkeypatch.context() as patch, pytest.raises(StreamerError, match="cut short"):
        patch.setattr(formats, "read", Failing)
        run(lines(30), sink)
    assert (len(sink.rows), len(stored(tmp_path))) == (30, 3)
    assert len(run(lines(33))) == 3


def test_bad_records_are_counted_and_only_the_first_are_reported(run, caplog):
    text, status = lines(), Status()
    text[100:150] = ["{\x1b[2J broken\n"] * 50
    with caplog.at_level(logging.WARNING):
        assert len(run(text, status=status)) == 550
    assert (status.points, status.rejected.total()) == (550, 50)
    assert caplog.messages[0].startswith("skipped line 101")
    assert len(caplog.messages) <= logs.LINES_PER_WINDOW + 2
    assert "skipped 50" in caplog.messages[-1]
