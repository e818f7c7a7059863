import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from streamer.errors import StreamerError
from streamer.transport.writer import LineSink

OLD = b'{"offset":0,"score":null}\n'
NEW = b'{"offset":0,"score":1.5}\n'


def sink(path, append=False):
    return closing(
        LineSink(str(path), bytes, threading.Event(), use="resume" if append else "replace", shared=False)
    )


@pytest.mark.parametrize(
    ("before", "append", "after"),
    [
        (OLD, False, NEW + NEW),
        (OLD, True, OLD + NEW + NEW),
        (OLD + OLD[:15], True, OLD + NEW + NEW),
        (OLD + b"{" * 200_000, True, OLD + NEW + NEW),
        (OLD[:-3], True, NEW + NEW),
    ],
    ids=range(5),
)
def test_earlier_output_is_replaced_or_continued_after_its_last_whole_line(tmp_path, before, append, after):
    (path := tmp_path / "out").write_bytes(before)
    with sink(path, append) as lines:
        lines.write(NEW)
        lines.write(NEW)
    assert path.read_bytes() == after


def test_a_run_that_scores_nothing_replaces_nothing(tmp_path):
    (path := tmp_path / "out").write_bytes(OLD)
    with sink(path) as lines:
        lines.flush()
    assert path.read_bytes() == OLD


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("data", [b"time,cpu\n1,2", b'{"offset":0,"cpu":2}\n', b'{"offset":0,"cpu":2}'])
def test_a_file_of_anything_else_is_left_alone(tmp_path, data, append):
    (path := tmp_path / "data").write_bytes(data)
    with pytest.raises(StreamerError, match="other than streamer's output"):
        sink(path, append)
    assert path.read_bytes() == data


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(StreamerError, match="absent/out: No such file"):
        sink(tmp_path / "absent/out")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_device_is_named():
    with sink("/dev/full") as lines, pytest.raises(StreamerError, match="No space left"):
        lines.write(NEW)


def test_nothing_is_lost_in_a_non_blocking_pipe(monkeypatch):
    out, into = os.pipe()
    os.set_blocking(into, False)
    monkeypatch.setattr("streamer.transport.writer.STDOUT", into)
    monkeypatch.setattr(LineSink, "_watch", lambda _: None)
    with ThreadPoolExecutor() as pool, os.fdopen(out, "rb") as reader:
        received = pool.submit(reader.read)
        with sink("-") as lines:
            os.close(into)
            lines.write(NEW * 100_000)
        assert received.result() == NEW * 100_000


def test_lines_lost_to_a_broken_pipe_stop_the_run_and_never_count_as_delivered():
    (out, into), stop = os.pipe(), threading.Event()
    with closing(LineSink(f"/dev/fd/{into}", bytes, stop, use="replace", shared=False)) as lines:
        os.close(out)
        os.close(into)
        lines.write(NEW)
        assert stop.is_set()
        with pytest.raises(BrokenPipeError):
            lines.flush()
