"""SIGHUP."""

import os
import pty
import signal
import subprocess

from tests.conftest import COMMAND, environment, records, run_streamer, wait_until
from tests.control.live import Live, news


def test_it_reloads_the_rules_and_reopens_the_output_and_a_bad_file_changes_nothing(start_streamer, tmp_path):
    (config := tmp_path / "rules.toml").write_text("")
    live = Live(start_streamer, tmp_path, "--config", config)
    live.feed(2)

    config.write_text('keys.web-1.above = 60\nkeys."db-*".drop = true\nmodel.clusters = 5')
    rotated, live.written = live.output.rename(tmp_path / "scores.1"), 0
    live.process.send_signal(signal.SIGHUP)
    live.says("these changes need a restart: model.clusters")
    after = live.feed(1, dropped=["db-1"], web1=90, web2=90)
    assert (news(after["web-1"]), news(after["web-2"]), after["db-1"]) == (["firing"], [], [])
    assert len(records(rotated.read_text())) == 6

    config.write_text("keys.web-1.abov = 100")
    live.process.send_signal(signal.SIGHUP)
    live.says("the old rules stay in force: keys.web-1.abov is not a setting")
    assert live.feed(1, dropped=["db-1"], web1=90)["web-1"][0]["anomaly"]


def test_when_the_terminal_closes_the_run_saves_and_stops(tmp_path):
    (outer, inner), output = pty.openpty(), tmp_path / "scores.jsonl"
    command = [*COMMAND, "run", "--state", tmp_path / "state", "--to", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=inner, env=environment()) as process:
        process.stdin.write(b'{"cpu": 1}\n')
        process.stdin.flush()
        wait_until(lambda: output.exists() and output.read_text())
        os.close(outer)
        os.close(inner)
        process.send_signal(signal.SIGHUP)
        process.wait(120)
    (model,) = records(run_streamer("models", "list", "--json", "--state", tmp_path / "state").stdout)
    assert model["points"] == 1
