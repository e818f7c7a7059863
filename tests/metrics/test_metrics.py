import re
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streamer import metrics
from streamer.detector.scorer import Scorer
from streamer.detector.views import Health
from streamer.errors import StreamerError
from streamer.metrics.exposition import HISTOGRAMS, METRICS
from streamer.metrics.meter import Meter
from streamer.metrics.peaks import Peaks
from streamer.metrics.server import Server
from streamer.metrics.silence import Silence
from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.settings.detection import FeatureSettings
from streamer.settings.operations import Monitoring
from streamer.status import Status
from tests.conftest import free_port, require, wait_until
from tests.metrics.scrape import answers, get, scrape
from tests.notify.scripted import results

ODD_KEY = 'a"b\\c\nd} 1'


class Models:
    """Stands for a scorer with one warm key for each of `errors`."""

    def __init__(self, errors, evictions=0):
        ones = np.ones(len(errors))
        self.health = lambda: Health(
            len(errors), 0, 1, {}, evictions, 100, np.array(errors), ones, ones, ones
        )


@pytest.fixture
def served():
    port, status = free_port(), Status()
    settings = Settings(monitoring=Monitoring(metrics=port, top_keys=2))
    with closing(metrics.serve(settings, status, Notifier(settings))) as sink:
        yield SimpleNamespace(port=port, status=status, sink=sink, settings=settings)


def test_results_are_counted(served):
    hour_ago = time.time() - 3000
    served.sink.write(results(("new", "warm", None), (ODD_KEY, "fire", hour_ago), (ODD_KEY, "anomaly", None)))
    served.sink.write(results(*((f"k{n}", "calm", None) for n in range(1000))))
    values = scrape(served.port)
    assert (values["anomalies_total"], values["incidents_total"]) == (2, 1)
    assert (values["score_bucket", "0.5"], values["score_bucket", "8.0"]) == (1000, 1002)
    assert (values["score_sum"], values["latency_seconds_count"]) == (265, 1003)
    assert (values["point_age_seconds_bucket", "900.0"], values["point_age_seconds_bucket", "3600.0"]) == (
        0,
        1,
    )
    assert values["key_score", ODD_KEY] == 7.5
    assert sum(name[0] == "key_score" for name in values) == 2


def test_peaks_match_a_naive_count_and_fade():
    chance, peaks, highest = np.random.default_rng(0), Peaks(5), {}
    for _ in range(30):
        keys = [f"k{n}" for n in chance.integers(100, size=50)]
        scored = results(*((key, "calm", None) for key in keys))
        scored.verdicts.score[:] = chance.exponential(size=50)
        peaks.observe(scored, now=59)
        for key, score in zip(keys, scored.verdicts.score, strict=True):
            highest[key] = max(score, highest.get(key, 0))
    assert peaks.read(now=119) == dict(sorted(highest.items(), key=lambda item: item[1])[-5:])
    assert peaks.read(now=121) == {}


def test_health_checks(served):
    def codes():
        return [get(served.port, path).status_code for path in ("/healthz", "/readyz")]

    assert codes() == [200, 503]
    served.status.restoring = False
    assert codes() == [200, 200]
    served.status.heartbeat -= 121
    assert codes() == [503, 503]
    assert scrape(served.port)["healthy"] == 0


def test_evictions_do_not_fall_when_a_partition_leaves(served):
    scorers = [Models([1.0], evictions=5), Models([1.0], evictions=2)]
    served.status.scorers = lambda: scorers
    assert scrape(served.port)["evictions_total"] == 7
    scorers[0] = Models([1.0], evictions=1)
    assert scrape(served.port)["evictions_total"] == 8


def test_escalations_and_causes_are_counted():
    meter = Meter(Settings(), Status(), Notifier(Settings()))
    meter.count(results(*(("a", event, None) for event in ("fire", "escalate", "escalate", "adapt"))))
    sums = meter.read().sums
    assert (sums["incidents_total",], sums["escalations_total",]) == (1, 2)
    assert [sums["incidents_resolved_total", cause] for cause in ("recovered", "adapted")] == [0, 1]


def test_a_key_that_stops_reporting_leaves_the_open_incidents(monkeypatch):
    settings = Settings(features={"cpu": FeatureSettings(above=0)})
    scorer, clock = Scorer(settings), SimpleNamespace(monotonic=lambda: 0, time=time.time)
    monkeypatch.setattr("streamer.metrics.meter.time", clock)
    meter = Meter(settings, Status(scorers=lambda: [scorer]), Notifier(settings))
    scorer.score(results(("dead", "calm", 60), ("live", "calm", 60)).batch)
    assert meter.read().sums["open_incidents",] == 2
    scorer.score(results(("live", "calm", 120)).batch)
    clock.monotonic = lambda: 1000
    sums = meter.read().sums
    assert (sums["open_incidents",], sums["silent_incidents",]) == (1, 1)


def test_an_incident_is_silent_once_its_key_has_missed_its_own_steps():
    silence = Silence(900)
    counts = [
        silence.count({"live": (now, 10), "dead": (5, 10), "hourly": (5, 3600)}, now)
        for now in (0, 900, 901, 11_000)
    ]
    assert counts == [0, 0, 1, 2]
    assert silence.count({"dead": (6, 10)}, 11_001) == 0


def test_workers_add_up():
    port = free_port()
    settings = Settings(monitoring=Monitoring(metrics=port, top_keys=1))
    one, two = [Models([1.0, 2.0, 3.0])], [Models([10.0])]
    statuses = (
        Status(points=5, scorers=lambda: one, lag={0: 7}, restoring=False, snapshot_time=time.time()),
        Status(points=6, scorers=lambda: two, lag={1: 9}, restore_progress=0.25, snapshot_time=1.0),
    )
    meters = [Meter(settings, status, Notifier(settings)) for status in statuses]
    meters[0].count(results(("a", "calm", None)))
    meters[1].count(results(("b", "fire", None)))
    with closing(Server(settings, lambda: [m.read() for m in meters], lambda: [m.pulse() for m in meters])):
        values = scrape(port)
        assert not answers(port, "/readyz")
    expected = {"points_total": 11, "keys": 4, "quantisation_error": 4, "score_count": 2, "workers": 2}
    expected |= {"restore_progress_ratio": 0.25, "ready": 0, ("key_score", "b"): 7.5}
    expected |= {("consumer_lag_messages", "0"): 7, ("consumer_lag_messages", "1"): 9}
    assert {name: values[name] for name in expected} == expected
    assert ("key_score", "a") not in values
    assert values["snapshot_age_seconds"] > 1e9


def test_a_busy_port_is_named(served):
    with pytest.raises(StreamerError, match=f"127.0.0.1:{served.port}: Address already in use"):
        metrics.serve(served.settings, Status(), Notifier(served.settings))


@pytest.mark.parametrize(
    ("text", "host"), [("9464", "127.0.0.1"), (":9464", "127.0.0.1"), ("[::]:9464", "::"), ("h:9464", "h")]
)
def test_the_address_is_loopback_unless_a_host_is_given(text, host):
    assert Monitoring(metrics=text).address() == (host, 9464)


def test_a_real_run_passes_promtool(start_streamer, tmp_path):
    require(shutil.which("promtool"), "promtool")
    port = free_port()
    receiver = f"http://127.0.0.1:{free_port()}/s3cret"
    options = ("--metrics", port, "--webhook", receiver, "--state", tmp_path)
    process = start_streamer("run", *options, stdout=subprocess.DEVNULL)
    process.stdin.write(b"".join(b'{"x": %d}\n' % (n * n % 17) for n in range(300)) + b"{broken\n")
    process.stdin.flush()
    wait_until(lambda: answers(port, "/readyz"))
    wait_until(lambda: sum(v for k, v in scrape(port).items() if k[0] == "rejected_records_total") == 1)
    wait_until(lambda: scrape(port)["latency_seconds_count"] == 300)
    values = scrape(port)
    assert (values["points_total"], values["keys"], values["keys_warming_up"]) == (300, 1, 0)
    assert values["prototypes_in_use"] > 1
    text = get(port, "/metrics").text
    assert "s3cret" not in text
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stderr


def test_the_manual_lists_every_metric():
    page = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    assert set(re.findall(r"^\| `streamer_(\w+)`", page, re.MULTILINE)) == {*METRICS, *HISTOGRAMS}
