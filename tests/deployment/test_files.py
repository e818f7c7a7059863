"""The shipped files, each checked by the program that reads it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from streamer.cli import main
from tests.conftest import require

ROOT = Path(__file__).parents[2]


def run(*command):
    require(shutil.which(command[0]), command[0])
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config config/prometheus/prometheus.yml",
        "promtool test rules config/prometheus/rules.test.yml",
        "amtool check-config config/alertmanager/alertmanager.yml",
    ],
)
def test_monitoring_files(command):
    assert "SUCCESS" in run(*command.split())


def test_every_rule_is_seen_to_fire_and_is_in_the_manual():
    rules, tests = (
        yaml.safe_load((ROOT / f"config/prometheus/{n}.yml").read_text()) for n in ("rules", "rules.test")
    )
    names = {rule["alert"] for group in rules["groups"] for rule in group["rules"] if "alert" in rule}
    cases = [case for test in tests["tests"] for case in test["alert_rule_test"]]
    assert names == {case["alertname"] for case in cases if case.get("exp_alerts")}
    assert all(f"`{name}`" in (ROOT / "docs/monitoring.md").read_text() for name in names)


def test_the_compose_stack():
    stack = json.loads(run("docker-compose", "-f", "docker/compose.yaml", "config", "--format", "json"))
    services = stack["services"]
    assert {"kafka", "generator", "streamer", "prometheus", "alertmanager", "grafana"} <= set(services)
    assert "--web.enable-remote-write-receiver" in services["prometheus"]["command"]
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert all(Path(v["source"]).exists() for v in service.get("volumes", ()) if v["type"] == "bind")
    for service in (services["generator"], services["streamer"], services["watcher"]):
        assert service["read_only"]
        name, *arguments = service["command"]
        main.get_command(None, name).make_context(name, arguments)  # Raises on an unknown or bad option.
