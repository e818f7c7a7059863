"""Kafka, streamer, Prometheus and Alertmanager together. Only the addresses differ from the shipped files."""

import json
import random
import shutil
import subprocess
import time
from contextlib import closing, suppress
from string import Template

import pytest

from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.settings.operations import Notify
from tests.conftest import free_port, require, wait_until
from tests.deployment.test_files import ROOT
from tests.kafka.broker import broker  # noqa: F401
from tests.metrics.scrape import answers, get, scrape
from tests.notify.scripted import results

HOSTS = ("web-1", "web-2", "web-3", "web-4")


def readdressed(path, folder, addresses):
    text = (ROOT / path).read_text()
    for shipped, local in addresses.items():
        assert shipped in text
        text = text.replace(shipped, local)
    copy = folder / (ROOT / path).name
    copy.write_text(text)
    return copy


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    """Starts Prometheus and Alertmanager. Gives their ports, and the one that Prometheus scrapes."""
    alertmanager_program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    require(shutil.which("prometheus") and alertmanager_program, "Prometheus and Alertmanager")
    tmp_path = tmp_path_factory.mktemp("monitoring")
    prometheus, alertmanager, metrics = free_port(), free_port(), free_port()
    addresses = {"alertmanager:9093": f"127.0.0.1:{alertmanager}", "streamer:9464": f"127.0.0.1:{metrics}"}
    shutil.copy(ROOT / "config/prometheus/rules.yml", tmp_path)
    commands = {
        prometheus: [
            "prometheus",
            f"--config.file={readdressed('config/prometheus/prometheus.yml', tmp_path, addresses)}",
            f"--storage.tsdb.path={tmp_path}/prometheus",
            "--web.enable-remote-write-receiver",
        ],
        alertmanager: [
            alertmanager_program,
            f"--config.file={ROOT}/config/alertmanager/alertmanager.yml",
            f"--storage.path={tmp_path}/alertmanager",
            "--cluster.listen-address=",
        ],
    }
    servers = [
        subprocess.Popen([*each, f"--web.listen-address=127.0.0.1:{n}"]) for n, each in commands.items()
    ]
    try:
        wait_until(lambda: all(answers(port, "/-/ready") for port in commands))
        yield prometheus, alertmanager, metrics
    finally:
        for server in servers:
            server.kill()
            server.wait()


def dashboard_queries():
    dashboard = json.loads((ROOT / "config/grafana/dashboard.json").read_text())
    panels = [*dashboard["panels"], {"targets": dashboard["annotations"]["list"]}]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    chosen = {
        "job": "streamer",
        "key": "web-2",
        "feature": "memory",
        "__rate_interval": "5m",
        "__interval": "15s",
    }
    return [Template(query.replace(":raw}", "}")).substitute(chosen) for query in queries]


def test_an_anomaly_pages_outlasts_a_restart_and_resolves(broker, ports, start_streamer, tmp_path):  # noqa: F811
    prometheus, alertmanager, metrics = ports
    topics = {name: broker.topic(name, partitions=2) for name in ("metrics", "scores", "alerts")}
    addresses = {f"kafka://kafka:19092/{name}": broker.url(topic) for name, topic in topics.items()}
    addresses |= {"0.0.0.0:9464": f"127.0.0.1:{metrics}"}
    shared = {"prometheus:9090": f"127.0.0.1:{prometheus}", "alertmanager:9093": f"127.0.0.1:{alertmanager}"}
    config = readdressed("docker/streamer.toml", tmp_path, addresses | shared)
    watcher = readdressed("docker/watcher.toml", tmp_path, shared)
    start_streamer("run", "--config", watcher, "--since", "1h", cwd=tmp_path, stderr=None)
    chance, clocks = random.Random(0), {}

    def start(*options):
        # The threshold leaves no room for a chance anomaly.
        briefly = {"STREAMER_NOTIFY_MIN_FIRING_SECONDS": "1"}
        return start_streamer("run", "--config", config, "--threshold", 6, *options, stderr=None, env=briefly)

    def produce(count, *, hosts=HOSTS, days_ago=0, memory=300):
        began = clocks.get(days_ago, time.time() - days_ago * 86_400)
        clocks[days_ago] = began + count / 1000
        points = [
            {
                "time": began + n / 1000,
                "key": host,
                "cpu": chance.gauss(40, 1),
                "memory": chance.gauss(memory, 5),
            }
            for n in range(count)
            for host in hosts
        ]
        broker.produce(topics["metrics"], [(point["key"], json.dumps(point)) for point in points])

    def firing():
        alerts = get(alertmanager, "/api/v2/alerts").json()
        return [alert for alert in alerts if alert["labels"]["alertname"] == "StreamerAnomaly"]

    def values(query):
        answer = get(prometheus, "/api/v1/query", query=query).json()
        return [series["value"][1] for series in answer["data"]["result"] if series["value"][1] != "NaN"]

    # An incident that opened last week, whose key has not reported since, pages nobody.
    produce(400, days_ago=7)
    produce(8, hosts=["web-4"], days_ago=7, memory=5000)
    process = start("--workers", 2)
    wait_until(lambda: process.poll() is not None or answers(metrics, "/readyz"))
    wait_until(lambda: scrape(metrics)["open_incidents"] == 1)
    wait_until(lambda: values("streamer_points_total > 0"))

    broker.produce(topics["metrics"], [("web-1", "{broken")])
    produce(50, hosts=HOSTS[:3])
    produce(8, hosts=["web-2"], memory=5000)
    (alert,) = wait_until(firing)
    assert (alert["labels"]["key"], alert["labels"]["feature"]) == ("web-2", "memory")
    assert alert["annotations"]["summary"].startswith("Anomaly in web-2: memory was ")
    assert alert["generatorURL"].startswith("http://127.0.0.1:3000/d/streamer?var-key=web-2&")

    wait_until(lambda: scrape(metrics)["points_total"] == 400 * 4 + 50 * 3 + 16)
    assert (scrape(metrics)["keys"], scrape(metrics)["workers"]) == (4, 2)
    with suppress(AssertionError):
        wait_until(lambda: time.sleep(0.5) or all(map(values, dashboard_queries())), seconds=60)
    assert [query for query in dashboard_queries() if not values(query)] == []
    (group,) = get(prometheus, "/api/v1/rules").json()["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    wait_until(lambda: values('ALERTS{alertname="StreamerIncidentOpen"}'))
    wait_until(lambda: values('streamer_series_value{feature="throughput"}'))
    assert scrape(metrics)["remote_write_sent_total"] > 0
    assert get(prometheus, "/api/v1/alertmanagers").json()["data"]["activeAlertmanagers"]

    process.terminate()
    assert process.wait() == 0
    (left,) = firing()
    start()
    wait_until(lambda: firing()[0]["updatedAt"] != left["updatedAt"])
    assert [(each["labels"], each["annotations"]) for each in firing()] == [
        (alert["labels"], alert["annotations"])
    ]

    produce(200, hosts=["web-2"])
    wait_until(lambda: not firing())
    wait_until(lambda: len(broker.read(topics["alerts"])) == 3)
    logged = [json.loads(message.value()) for message in broker.read(topics["alerts"])]
    assert [record["alert"] for record in logged if record["key"] == "web-2"] == ["firing", "resolved"]


def test_alertmanager_takes_odd_keys_and_times(ports):
    _, alertmanager, _ = ports
    notify = Notify(
        alertmanager=(f"http://127.0.0.1:{alertmanager}",),
        max_age_seconds=1e12,
        drain_seconds=60,
        min_firing_seconds=0,
    )
    times = {'"{{ . }}\n\0é': None, "next year": time.time() + 4e7, "1950": -6e8, "": time.time()}
    for last, expected in (("fire", set(times)), ("resolve", set())):
        with closing(Notifier(Settings(notify=notify))) as notifier:
            for number, event in ((1, "fire"), (1, "resolve"), (2, "fire"), (2, last)):
                notifier.write(results(*((key, event, when, number) for key, when in times.items())))
        alerts = get(alertmanager, "/api/v2/alerts", filter='feature="cpu"').json()
        assert {alert["labels"].get("key", "") for alert in alerts} == expected
