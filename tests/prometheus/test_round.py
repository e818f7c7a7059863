"""From Prometheus to a page and back, with each side restarted."""

import json
import random
import shutil
import subprocess
import time
from contextlib import closing
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.conftest import free_port, require, wait_until
from tests.deployment.test_files import ROOT
from tests.metrics.scrape import answers, get
from tests.prometheus.servers import Prometheus, calm

KEY = "load,instance=web-1,job=app"
VALUES = 'streamer_series_value{instance="web-1"}'


@pytest.fixture
def alertmanager(tmp_path):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    require(program, "Alertmanager")
    port, config = free_port(), ROOT / "config/alertmanager/alertmanager.yml"
    options = {"config.file": config, "storage.path": tmp_path / "alerts", "cluster.listen-address": ""}
    options |= {"web.listen-address": f"127.0.0.1:{port}"}
    with subprocess.Popen([program, *(f"--{name}={value}" for name, value in options.items())]) as server:
        try:
            wait_until(lambda: answers(port, "/-/ready"))
            yield port
        finally:
            server.kill()


def test_a_live_fault_pages_and_no_restart_loses_a_step(scripted, alertmanager, start_streamer, tmp_path):
    level, chance = [50], random.Random(0)
    exporter = scripted(
        lambda request: (
            200,
            b'load{instance="web-1"} %f\n' % (level[0] * chance.uniform(0.9, 1.1)),
            {"Content-Type": "text/plain; version=0.0.4"},
        )
    )
    scrape = {"job_name": "app", "scrape_interval": "500ms", "honor_labels": True}
    scrape["static_configs"] = [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]
    began, output = int(time.time()) - 3000, tmp_path / "scores.jsonl"

    def start():
        return start_streamer(
            *("run", prometheus.url, "--query", "load", "--step", "1s", "--since", began, "--threshold", 6),
            *("--state", tmp_path / "models", "--to", output, "--remote-write", prometheus.url),
            *("--alertmanager", f"http://127.0.0.1:{alertmanager}"),
            env={
                "STREAMER_PROMETHEUS_DELAY_SECONDS": "2",
                "STREAMER_STATE_SNAPSHOT_SECONDS": "2",
                "STREAMER_NOTIFY_DASHBOARD": "https://grafana.example/d/streamer",
            },
            stderr=None,
        )

    def scored():
        lines = output.read_text().split("\n")[:-1] if output.exists() else []
        return list(map(json.loads, lines))

    def steps():
        return [
            int(datetime.fromisoformat(each["time"]).timestamp()) for each in scored() if each["key"] == KEY
        ]

    def catches_up(process):
        now = time.time()
        wait_until(lambda: time.sleep(0.2) or process.poll() is not None or max(steps(), default=0) > now)
        assert process.poll() is None

    def alerts():
        return get(alertmanager, "/api/v2/alerts").json()

    with closing(Prometheus(tmp_path, config={"scrape_configs": [scrape]})) as prometheus:
        history = {
            'load{instance="web-1",job="app"}': calm(began, 3000, step=1),
            'load{instance="web-2",job="app"}': calm(began, 1500, step=1) | {began + 1000: 900},
        }
        prometheus.load(history)
        prometheus.start()
        catches_up(process := start())
        assert any(each.get("alert") == "firing" and "web-2" in each["key"] for each in scored())

        level[0] = 5000
        alert = wait_until(
            lambda: next((a for a in alerts() if "load was" in a["annotations"]["summary"]), None)
        )
        assert {each["labels"]["instance"] for each in alerts()} == {"web-1"}
        assert (alert["labels"]["job"], alert["labels"]["key"]) == ("app", KEY)
        link = parse_qs(urlsplit(alert["generatorURL"]).query)
        assert (link["var-key"], link["var-feature"]) == ([KEY], ["load"])
        assert int(link["from"][0]) < time.time() * 1000 < int(link["to"][0])
        outside = 'streamer_series_value{instance="web-1"} > streamer_series_high'
        assert wait_until(lambda: prometheus.query(f"max_over_time(({outside})[1m:1s]) > 4000"))

        process.terminate()
        assert process.wait() == 0
        catches_up(process := start())
        prometheus.close()
        time.sleep(2)
        prometheus.start()
        catches_up(process)
        written = wait_until(lambda: max(found := prometheus.samples(VALUES)) >= steps()[-2] and found)
        assert list(written) == [step for step in steps() if min(written) <= step <= max(written)]
        process.kill()
        process.wait()
        catches_up(process := start())

        last = steps()[-1]
        found = get(
            prometheus.port,
            "/api/v1/query_range",
            query='load{instance="web-1"}',
            start=began,
            end=last,
            step=1,
        )
        (series,) = found.json()["data"]["result"]
        assert [step for step in steps() if step <= last] == [step for step, _ in series["values"]]
