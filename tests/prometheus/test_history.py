"""The commands on a real Prometheus's history."""

import itertools
import json
import shutil
import subprocess
from contextlib import closing
from datetime import datetime

import pytest

from tests.conftest import records, require, run_streamer
from tests.prometheus.servers import Prometheus, calm, minutes_ago
from tests.report.pages import embedded, streamer

START = minutes_ago(12_100)  # More steps than one request may have.
SPIKE, END = START + 60 * 11_500, START + 60 * 11_999
WEB_1, WEB_2 = "load,instance=web-1,job=node", r"load,instance=web\,2,job=node"


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    rises = calm(SPIKE - 60 * 400, 600, seed=3, level=600)
    totals = dict(zip(rises, itertools.accumulate(rises.values()), strict=True))
    history = {
        'load{instance="web-1",job="node"}': calm(START, 12_000) | {SPIKE: 900},
        'load{instance="web,2",job="node"}': calm(START, 12_000, seed=1),
        'requests_total{job="api"}': {t: n for t, n in totals.items() if not SPIKE < t < SPIKE + 600},
        'ratio{job="api"}': {SPIKE: "NaN", SPIKE + 60: 1, SPIKE + 120: "+Inf", SPIKE + 180: -2.5e-7},
        'streamer_series_score{job="api"}': {SPIKE: 1000},
    }
    with closing(Prometheus(tmp_path_factory.mktemp("history"), "--query.max-samples=5000")) as server:
        server.load(history)
        yield server.start()


def seconds(record):
    return datetime.fromisoformat(record["time"]).timestamp()


def run(prometheus, query, *more, since=START, until=END):
    return records(
        run_streamer(
            "run", prometheus.url, "--query", query, "--since", since, "--until", until, *more
        ).stdout
    )


def test_every_step_is_scored_once_under_the_servers_limits(prometheus):
    scored = run(prometheus, "load")
    for key in (WEB_1, WEB_2):
        assert [seconds(each) for each in scored if each["key"] == key] == list(range(START, END + 1, 60))
    (spike,) = (each for each in scored if (each["key"], seconds(each)) == (WEB_1, SPIKE))
    assert spike["anomaly"]
    assert (spike["why"][0]["feature"], spike["why"][0]["value"]) == ("load", 900)


def test_a_run_goes_on_from_where_fit_or_another_run_stopped(prometheus, tmp_path):
    since, query = SPIKE - 60 * 400, "load"
    whole = run(prometheus, query, since=since)
    first = run(prometheus, query, "--state", tmp_path / "run", since=since, until=SPIKE - 1)
    edited = 'load{job="node"}'
    assert first + run(prometheus, edited, "--state", tmp_path / "run", since=since) == whole
    streamer(
        "fit",
        prometheus.url,
        "--query",
        query,
        "--since",
        since,
        "--until",
        SPIKE - 1,
        "--state",
        tmp_path / "fit",
    )
    after_fit = run(prometheus, query, "--state", tmp_path / "fit", since=since)
    assert (seconds(after_fit[0]), len(after_fit)) == (SPIKE, len(whole) - len(first))


def observed(prometheus, tmp_path, *options):
    """Each feature's values as the models saw them."""
    page = tmp_path / "page.html"
    streamer("report", prometheus.url, "--until", END, "-o", page, *options)
    keys = [key["name"] for key in embedded(page, "overview")["index"]]
    lines = [embedded(page, f"key-{n}")["series"]["features"][0]["y"] for n in range(len(keys))]
    return {
        key: [value for value in line.tolist() if value == value]
        for key, line in zip(keys, lines, strict=True)
    }


def test_a_raw_counter_becomes_a_rate_even_over_missed_scrapes(prometheus, tmp_path):
    (rates,) = observed(prometheus, tmp_path, "--query", "requests_total").values()
    assert len(rates) == 590
    assert 8.9 < min(rates) < max(rates) < 11.1


def test_named_queries_from_a_file_and_values_that_are_no_numbers(prometheus, tmp_path):
    config = tmp_path / "streamer.toml"
    config.write_text(
        '[prometheus.queries]\nall = "sum by (job) (requests_total)"\nshare = \'ratio{job="api"}\''
    )
    found = observed(prometheus, tmp_path, "--config", config)
    assert set(found) == {"all,job=api", "share,job=api"}
    assert sorted(found["all,job=api"])[300] == pytest.approx(10, abs=1)
    assert set(found["share,job=api"]) == {1, -2.5e-7}


def test_written_series_are_read_only_when_named(prometheus, tmp_path):
    assert set(observed(prometheus, tmp_path, "--query", '{job="api"}')) == {
        "ratio,job=api",
        "requests_total,job=api",
    }
    assert (
        observed(prometheus, tmp_path, "--query", 'count({job="api"}) > 2 or vector(0)')["value"].count(3)
        == 0
    )
    assert list(observed(prometheus, tmp_path, "--query", "streamer_series_score")) == [
        "streamer_series_score,job=api"
    ]


def test_a_step_that_cannot_be_computed_costs_no_other(prometheus):
    # At the spike alone, the right side of * has two series, which is an error.
    query = "load{instance='web-1'} unless vector(1) * on () (load > 800 or load > 0 and on () load > 800)"
    done = run_streamer(
        "run", prometheus.url, "--query", query, "--since", SPIKE - 600, "--until", SPIKE + 600
    )
    assert [seconds(each) for each in records(done.stdout)] == [SPIKE + 60 * n for n in range(-10, 11) if n]
    assert "skipped 1: 1 refused" in done.stderr


def test_check(prometheus):
    shown = streamer(
        "check", f"{prometheus.url}/graph", "--query", '{job=~".+"}', "--until", SPIKE - 60
    ).output
    assert "the name and labels (3 seen" in shown
    assert "requests_total (learned as rates)" in shown


@pytest.mark.parametrize(
    ("path", "options", "complaint"),
    [
        ("", ["--query", "rate(load"], "parse error"),
        ("", ["--query", "lod"], "gives no series"),
        ("", ["--query", "load[5m]"], "range vector"),
        ("", ["--query", "load", "--since", "1h", "--until", "2h"], "no step lies"),
        ("", ["--query", "load", "--since", "14"], "input.since is '14'"),
        ("", ["--query", "load", "--step", "fast"], "prometheus.step is 'fast'"),
        ("", ["--query", "load", "--query", "ratio"], "give each its own"),
        ("", ["--query", "load", "--key", "job"], "sum by (job)"),
        ("", ["--query", "load", "--query", "load=ratio"], "two queries give series named load"),
        ("", [], "add --query"),
        ("/metrics", ["--query", "load"], "404 Not Found; check the address"),
    ],
)
def test_mistakes_are_named(prometheus, tmp_path, path, options, complaint):
    assert (
        complaint
        in streamer("report", prometheus.url + path, *options, "-o", tmp_path / "x", fails=True).output
    )


def test_a_query_needs_a_server(tmp_path):
    assert "http://HOST:9090" in streamer("check", "localhost:9090", "--query", "up", fails=True).output


def test_tls_and_a_password_from_a_file(tmp_path):
    require(shutil.which("openssl"), "openssl")
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run(
        [*certify.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True
    )
    web = {
        "tls_server_config": {"cert_file": "cert.pem", "key_file": "key.pem", "client_ca_file": "cert.pem"}
        | {"client_auth_type": "RequireAndVerifyClientCert"},
        "basic_auth_users": {
            "reader": "$2b$04$WdBC8FguHDhHqBQDQeK8ZOB0.tqqrYZRo3.AeYpKGhG7j/f/8HscK"
        },  # sesame
    }
    (tmp_path / "web.yml").write_text(json.dumps(web))
    config, password = tmp_path / "streamer.toml", tmp_path / "password"
    files = {
        "ca_file": "cert.pem",
        "cert_file": "cert.pem",
        "key_file": "key.pem",
        "password_file": "password",
    }
    config.write_text(
        "[prometheus]\nusername = 'reader'\n" + "".join(f"{k} = '{tmp_path / v}'\n" for k, v in files.items())
    )
    with closing(Prometheus(tmp_path, f"--web.config.file={tmp_path}/web.yml")) as server:
        arguments = "check", server.url.replace("http", "https"), "--query", "vector(1)", "--config", config
        password.write_text("sesame\n")
        server.start(ready=lambda: run_streamer(*arguments, check=False).returncode == 0)
        assert "60 points" in streamer(*arguments).output
        assert "CERTIFICATE_VERIFY_FAILED" in streamer(*arguments[:4], fails=True).output
        password.write_text("hunter2")
        refusal = streamer(*arguments, fails=True).output
        assert "401 Unauthorized; check the login" in refusal
        assert "hunter2" not in refusal
