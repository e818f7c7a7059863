"""The source against answers that other servers give, or that a real one gives only in trouble."""

import threading
import time
from email.utils import formatdate

import numpy as np
import pytest

from streamer.errors import StreamerError
from streamer.settings.load import load
from streamer.sources import source_of
from streamer.sources.prometheus import api, promql, reader
from tests.prometheus.servers import minutes_ago

START = minutes_ago(200)
STEPS = list(range(START, START + 6000, 60))


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(reader, "LONGEST_PAUSE_SECONDS", 0.001)


def matrix(request, names=("load",), **more):
    if "start" not in request.fields:
        return 404, b""
    start, end, step = (int(request.fields[name]) for name in ("start", "end", "step"))
    values = [[when, str(when % 7)] for when in range(start, end + 1, step)]
    result = [{"metric": {"__name__": name}, "values": values} for name in names]
    return 200, {"status": "success", "data": {"resultType": "matrix", "result": result}, **more}


def is_page(request):
    return START <= int(request.fields.get("start", 0)) <= STEPS[-1]


def source(server, environ=None, **flags):
    flags = {"source": server.url, "query": "load", "since": str(START), "until": str(STEPS[-1])} | flags
    return source_of(load(None, environ or {}, flags))


def times(batches):
    return [when for batch in batches for when in batch.times.astype("M8[s]").astype(int).tolist()]


def read(source, follow=True):
    return list(source.read(threading.Event(), follow=follow))


def test_outages_and_partial_answers_lose_no_step(scripted, caplog):
    troubles = [
        lambda request: (503, b"Service Unavailable"),
        lambda request: (429, b"", {"Retry-After": "0"}),
        lambda request: (401, b""),
        lambda request: (200, b"<html>Log in</html>"),
        lambda request: (200, b'{"status":', {"Content-Length": 500}),
        lambda request: matrix(request, names=(), isPartial=True),
        lambda request: (503, {"status": "error", "errorType": "timeout", "error": "query timed out"}),
        lambda request: matrix(request, warnings=["a store is slow"]),
    ]
    server = scripted(lambda request: (troubles.pop(0) if troubles and is_page(request) else matrix)(request))
    assert times(read(source(server))) == STEPS
    assert not troubles
    assert "a store is slow" in caplog.text
    assert server.requests[-1].fields["partial_response"] == "false"


def test_work_that_has_an_end_does_not_wait_for_ever(scripted):
    server = scripted(lambda request: (503, b"") if is_page(request) else matrix(request))
    with pytest.raises(StreamerError, match="503"):
        read(source(server), follow=False)


def test_only_a_run_that_has_worked_waits_for_a_server_at_its_start(scripted):
    failures = []
    server = scripted(lambda request: failures.pop() if failures else matrix(request))
    read(earlier := source(server, until=str(STEPS[49])))
    failures += [(503, b"")] * 20
    with pytest.raises(StreamerError, match="503"):
        read(source(server))
    (later := source(server)).position = earlier.position
    assert times(read(later)) == STEPS[50:]


def test_an_answer_that_is_too_large_is_asked_for_in_parts(scripted, monkeypatch):
    monkeypatch.setattr(api, "MAX_ANSWER_BYTES", 500)
    batches = read(source(scripted(matrix)))
    assert times(batches) == STEPS
    assert max(map(len, batches)) < 25


def test_a_stop_between_the_batches_of_one_answer_repeats_nothing(scripted):
    names = [f"metric_{number}" for number in range(20)]
    server = scripted(lambda request: matrix(request, names))
    first, second = source(server), source(server)
    batches = [next(first.read(threading.Event(), follow=True))]
    second.position = first.position
    batches += read(second)
    points = [(batch.key(row), when) for batch in batches for row, when in enumerate(times([batch]))]
    assert sorted(points) == sorted((name, when) for name in names for when in STEPS)
    assert all(np.isfinite(batch.values).sum() == len(batch) for batch in batches)


def test_a_server_that_hangs_does_not_hold_up_a_stop(scripted):
    stop, over = threading.Event(), threading.Event()
    server = scripted(lambda request: (stop.set(), over.wait()))
    assert list(source(server).read(stop, follow=True)) == []
    over.set()


def test_native_histograms_are_rejected_with_a_remedy(scripted):
    def answer(request):
        status, body = matrix(request)
        if status == 200:
            histogram = [
                int(request.fields["start"]),
                {"count": "2", "sum": "3", "buckets": [[0, "1", "2", "2"]]},
            ]
            body["data"]["result"].append({"metric": {"__name__": "latency"}, "histograms": [histogram]})
        return status, body

    (batch,) = read(source(scripted(answer)))
    assert times([batch]) == STEPS
    (reject,) = batch.rejects
    assert reject.detail.startswith("latency is a native histogram")


def test_the_exporters_word_on_a_type_beats_the_name(scripted):
    types = {"node_netstat_TcpInSegs": "counter", "queue_count": "gauge"}

    def answer(request):
        if name := request.fields.get("metric"):
            return 200, {
                "status": "success",
                "data": {name: [{"type": types[name]}]} if name in types else {},
            }
        return matrix(request, [*types, "jobs_total"])

    (batch,) = read(source(scripted(answer)))
    assert [batch.counters[batch.places == place].max() for place in range(3)] == [1, 0, 2]


def test_the_types_of_many_metrics_take_one_request(scripted):
    names, asked = [f"m{number}" for number in range(50)], []

    def answer(request):
        if request.path.endswith("metadata"):
            asked.append(request.fields)
            return 200, {"status": "success", "data": {"m7": [{"type": "counter"}]}}
        return matrix(request, names)

    (batch,) = read(source(scripted(answer)))
    assert asked.count({}) == 1 and len(asked) < 3
    assert {batch.features[place] for place in batch.places[batch.counters > 0]} == {"m7"}


def test_it_does_not_ask_a_slow_clock_about_its_future(scripted):
    server = scripted(
        lambda request: (*matrix(request), {"Date": formatdate(time.time() - 3600, usegmt=True)})
    )
    assert (
        time.time() - 3800 < times(read(source(server, until="now"), follow=False))[-1] < time.time() - 3600
    )


def test_a_token_a_tenant_a_path_and_a_long_query(scripted, tmp_path):
    (token := tmp_path / "token").write_text("first\n")
    server = scripted(lambda request: (token.write_text("second"), matrix(request))[1])
    environ = {"STREAMER_PROMETHEUS_TOKEN_FILE": str(token), "STREAMER_PROMETHEUS_TENANT": "team-a"}
    query = 'load{host=~"' + "web,1|" * 500 + '"}'
    read(source(server, environ, source=f"{server.url}/prometheus/", query=query))
    first, *_, last = server.requests
    assert [each.headers["Authorization"] for each in (first, last)] == ["Bearer first", "Bearer second"]
    assert last.headers["X-Scope-OrgID"] == "team-a"
    assert (last.method, last.path, last.fields["query"]) == ("POST", "/prometheus/api/v1/query_range", query)


def test_a_password_in_the_url_is_sent_and_never_shown(scripted):
    server = scripted(lambda request: (403, b"who is reader:hunter2?"))
    secretive = source(server, source=server.url.replace("//", "//reader:hunter2@"))
    with pytest.raises(StreamerError, match="403") as caught:
        read(secretive)
    assert server.requests[0].headers["Authorization"] == "Basic cmVhZGVyOmh1bnRlcjI="
    assert "hunter2" not in f"{caught.value} {secretive.name}"


@pytest.mark.parametrize(
    ("query", "guards"),
    [
        ('up{job="a"} + up {job="b"}', 0),
        ('up or{job="a"} / sum({job=~"{b}"})', 2),
        ('label_replace(up, "a", "{b}", "", "") # {c}', 0),
        ('{__name__=~"streamer_series_.+"}', 0),
    ],
)
def test_only_selectors_with_no_name_are_kept_off_the_written_series(query, guards):
    guard = '__name__!~"streamer_series_.*",'
    guarded = promql.without_own_series(query)
    assert (guarded.count(guard), guarded.replace(guard, "")) == (guards, query)
