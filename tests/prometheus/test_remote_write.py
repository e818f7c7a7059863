"""Remote write: to a real Prometheus, and to receivers that misbehave."""

import threading
import time
from contextlib import closing

import numpy as np
import pytest
import snappy

from streamer.batch import Batch, Results
from streamer.detector.runner import blank_verdicts
from streamer.remote_write import RemoteWriter, send, sink
from streamer.settings import Settings
from streamer.settings.prometheus import RemoteWrite
from streamer.status import Status
from tests.conftest import free_port, records, run_streamer, wait_until
from tests.prometheus.servers import Prometheus, calm, minutes_ago

PER_POINT = 6  # Samples, with one feature.


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(send, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """With the present in it, as its scrapes would put there."""
    with closing(Prometheus(tmp_path_factory.mktemp("receiver"))) as server:
        server.start()
        write(server.url, results([time.time()], "present"))
        yield server


def results(seconds, key="web-1"):
    count = len(seconds)
    times = (np.array(seconds, float) * 1e6).astype(np.int64).view("M8[us]")
    batch = Batch(np.arange(count), times, [key], np.zeros(count, np.int32), ("cpu",), np.ones((count, 1)))
    verdicts = blank_verdicts(batch, expected=True)
    for column in (verdicts.score, verdicts.observed, verdicts.expected, verdicts.low, verdicts.high):
        column[:] = 1
    return Results(batch, verdicts)


def writer(url, status, **more):
    return closing(RemoteWriter(Settings(remote_write=RemoteWrite(url=url, **more)), status))


def counts(status):
    return {name[-1].removeprefix("remote_write_"): n for name, n in status.figures.items() if n}


def write(url, *batches, **more):
    status = Status()
    with writer(url, status, **more) as each:
        for batch in batches:
            each.write(batch)
            wait_until(lambda: "waiting" not in counts(status))
    return counts(status)


def test_bands_come_back_from_a_query_though_the_history_is_refused(prometheus):
    points = calm(minutes_ago(3000), 3000) | {minutes_ago(3): 900}
    lines = [
        f"disk,mount\\ point=/é,key=k,__name__=x used={value} {when}000000000\n"
        for when, value in points.items()
    ]
    done = run_streamer(
        *("run", "--bands", "--remote-write", prometheus.url),
        stdin="".join(lines),
        env={"STREAMER_REMOTE_WRITE_LABELS": '{detector = "a"}'},
    )
    assert "refuses old history" in done.stderr
    recent = list(zip(points, records(done.stdout), strict=True))[-50:]
    for name in ("value", "expected", "low", "high"):
        stored = prometheus.samples(f'streamer_series_{name}{{feature="used"}}')
        assert [stored[when] for when, _ in recent] == [record["bands"]["used"][name] for _, record in recent]
    scores, incident = (
        prometheus.samples(f'streamer_series_{n}{{detector="a"}}') for n in ("score", "incident")
    )
    assert [scores[when] for when, _ in recent] == pytest.approx([record["score"] for _, record in recent])
    spike = max(points, key=points.get)
    assert incident[spike] == 1
    (series,) = prometheus.query('streamer_series_score{detector="a"}')
    assert series["metric"] == {
        "__name__": "streamer_series_score",
        "detector": "a",
        "key": recent[0][1]["key"],
        "name": "disk",
        "mount_point": "/é",
        "key_key": "k",
        "key___name__": "x",
    }


def test_what_a_crash_repeats_costs_no_new_sample(prometheus):
    seconds = list(range(int(time.time()) - 20, int(time.time())))
    write(prometheus.url, results(seconds[:10], "crashed"))
    write(prometheus.url, results(seconds[5:], "crashed"))
    assert list(prometheus.samples('streamer_series_low{key="crashed"}')) == seconds


def test_late_repeated_and_future_points_are_counted_and_cost_no_other(prometheus):
    now = int(time.time())
    batches = (
        results([now - 5, now - 9, now - 5, now + 86_400], "odd"),
        results([now - 7, now - 1, -5], "odd"),
    )
    found = write(prometheus.url, *batches)
    assert found == {
        "sent_total": 3 * PER_POINT,
        "out_of_order": 2 * PER_POINT,
        "too_new": PER_POINT,
        "too_old": PER_POINT,
    }
    assert list(prometheus.samples('streamer_series_high{key="odd"}')) == [now - 9, now - 5, now - 1]


def test_only_5xx_and_429_are_retried(scripted, caplog):
    codes = [500, 429, 503, 204, 400, 404, 200]
    server = scripted(lambda request: (codes.pop(0), b"a label is too long"))
    now = time.time()
    found = write(
        server.url, *(results([now + n]) for n in range(4)), token="s3cret", headers={"content-type": "x"}
    )
    assert found == {"sent_total": 2 * PER_POINT, "refused": 2 * PER_POINT}
    bodies = [request.body for request in server.requests]
    assert [bodies.index(body) for body in bodies] == [0, 0, 0, 0, 4, 5, 6]
    assert b"streamer_series_expected" in snappy.uncompress(bodies[0])
    first = server.requests[0]
    assert first.path == "/api/v1/write"
    names = "Content-Type", "Content-Encoding", "X-Prometheus-Remote-Write-Version", "Authorization"
    assert [first.headers[name] for name in names] == [
        "application/x-protobuf",
        "snappy",
        "0.1.0",
        "Bearer s3cret",
    ]
    assert "a label is too long" in caplog.text
    assert "--web.enable-remote-write-receiver" in caplog.text


def test_a_receiver_that_takes_history_gets_all_of_it(scripted):
    server, status = scripted(lambda request: (204, b"")), Status()
    with writer(server.url, status, max_samples=2000) as each:
        for day in range(30):
            each.write(results(1.7e9 + day * 86_400 + np.arange(200)))
    assert counts(status) == {"sent_total": 30 * 200 * PER_POINT}


@pytest.mark.parametrize("hangs", [False, True])
def test_a_dead_receiver_holds_up_nothing_and_drops_are_counted(scripted, monkeypatch, hangs):
    monkeypatch.setattr(sink, "STALL_SECONDS", 0.1)
    over, status = threading.Event(), Status()
    url = scripted(lambda request: over.wait()).url if hangs else f"http://127.0.0.1:{free_port()}"
    with writer(url, status, max_samples=2000) as each:
        for day in range(30):
            each.write(results(1.7e9 + day * 86_400 + np.arange(100)))
            assert counts(status)["waiting"] <= 2000
    over.set()
    assert counts(status)["overflow"] + counts(status)["shutdown"] == 30 * 100 * PER_POINT


def test_a_query_may_not_name_what_is_written():
    url = f"http://127.0.0.1:{free_port()}"
    done = run_streamer("run", url, "--query", "streamer_series_score", "--remote-write", url, check=False)
    assert "could feed on itself" in done.stderr
