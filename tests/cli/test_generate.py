import json
import signal
from datetime import UTC, datetime

import polars as pl

from tests.kafka.broker import broker  # noqa: F401
from tests.report.pages import streamer


def test_a_csv_file_holds_what_stdout_does(tmp_path):
    options = "generate", "clusters", "--points", 300, "--features", 2, "--keys", 3, "--seed", 7
    streamer(*options, "--to", tmp_path / "points.csv")
    lines = streamer(*options).stdout.splitlines()
    assert pl.read_csv(tmp_path / "points.csv").to_dicts() == list(map(json.loads, lines))
    assert len(lines) == 300


def test_a_topic_gets_the_same_points_keyed_by_series(broker):  # noqa: F811
    topic, options = broker.topic("generated", partitions=3), ("generate", "--points", 500, "--keys", 5)
    streamer(*options, "--to", broker.url(topic))
    messages = broker.read(topic)
    assert sorted(m.value().decode() for m in messages) == sorted(streamer(*options).stdout.splitlines())
    assert all(m.key().decode() == json.loads(m.value())["key"] for m in messages)


def test_a_paced_stream_follows_the_clock_until_interrupted(start_streamer):
    before = datetime.now(UTC)
    process = start_streamer("generate", "--points-per-second", 50)
    first, second = (datetime.fromisoformat(json.loads(process.stdout.readline())["time"]) for _ in range(2))
    assert before < first < datetime.now(UTC)
    assert (second - first).total_seconds() == 0.02
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 0)


def test_a_reader_that_leaves_ends_it_quietly(start_streamer):
    process = start_streamer("generate", "--points", 10**12, "--step-seconds", 0.001)
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_mistakes_are_named(tmp_path):
    for args, message in [
        (["--points-per-second", "nan"], "not a finite number"),
        (["--start", "yesterday"], "--start"),
        (["--to", tmp_path / "no" / "file"], "cannot write"),
        (["--format", "csv", "--to", "kafka://localhost:9092/topic"], "no header row"),
    ]:
        assert message in streamer("generate", *args, fails=True).stderr
