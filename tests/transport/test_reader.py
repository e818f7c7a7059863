import gzip
import os
import threading

import pytest

from streamer.errors import StreamerError
from streamer.formats import read
from streamer.settings.input import Input


@pytest.mark.parametrize(
    ("first", "line"), [(b"", b'{"v": %d}\n'), (b"v\n", b"%d\n"), (b"", b"%d\n"), (b"", b"m v=%d\n")]
)
def test_a_pipe_is_answered_line_by_line_until_stopped(first, line):
    source, writer = os.pipe()
    stream = read(Input(source=f"/dev/fd/{source}"), stop := threading.Event())
    os.write(writer, first)
    for number in range(3):
        os.write(writer, line % number)
        assert next(stream).values.tolist() == [[number]]
    os.write(writer, (line % 34).removesuffix(b"\n"))
    threading.Timer(0.05, stop.set).start()
    assert list(stream) == [] and stream.progress is None
    os.close(source)
    os.close(writer)


def test_a_file_tells_its_progress(tmp_path):
    (path := tmp_path / "long.csv").write_text("v\n" + "1.2345678\n" * 100_000)
    stream = read(Input(source=str(path)))
    shares = [stream.progress for _ in stream]
    assert shares == sorted(shares) and 0 < shares[0] < shares[-1] == 1


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "No such file"), (".", "Is a directory")])
def test_a_source_that_cannot_be_opened(tmp_path, name, cause):
    with pytest.raises(StreamerError, match=f"cannot read .*{cause}"):
        read(Input(source=str(tmp_path / name)))


def test_a_named_pipe_waits_for_its_writer_but_not_in_opening(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    stream = read(Input(source=str(path)))
    threading.Timer(0.15, path.write_text, ["5\n"]).start()
    assert [batch.values.tolist() for batch in stream] == [[[5]]]


@pytest.mark.parametrize(
    ("source", "hint"),
    [("localhost:9092/cpu", "kafka://localhost:9092/cpu"), ("prom:9090", "http://prom:9090")],
)
def test_an_address_without_its_scheme_gets_a_hint(source, hint):
    with pytest.raises(StreamerError, match=f"write {hint}$"):
        read(Input(source=source))


def test_a_compressed_pipe_is_answered_as_it_is_flushed():
    source, writer = os.pipe()
    stream = read(Input(source=f"/dev/fd/{source}"))
    with os.fdopen(writer, "wb") as end, gzip.open(end, "wb") as packed:
        for number in range(3):
            packed.write(b"%d\n" % number)
            packed.flush()
            assert next(stream).values.tolist() == [[number]]
    assert list(stream) == []
    os.close(source)
