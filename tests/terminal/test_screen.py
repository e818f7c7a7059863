"""The live view on a real terminal, read back through tmux."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.conftest import COMMAND, environment, require, wait_until
from tests.report.pages import noise


@pytest.fixture
def tmux(tmp_path):
    require(shutil.which("tmux"), "tmux")

    def tmux(*args):
        command = ["tmux", "-u", "-f", os.devnull, "-S", "socket", *args]
        return subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True).stdout

    yield tmux
    tmux("kill-server")


def test_logs_scroll_above_the_view_and_one_summary_stays(tmux, tmp_path):
    def screen_with(text):
        return wait_until(lambda: text in (screen := tmux("capture-pane", "-p", "-S", "-")) and screen)

    os.mkfifo(tmp_path / "pipe")
    script = f"{shlex.join(COMMAND)} run < pipe; echo status $?; read _"
    tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", script)
    lines = noise(400, spikes=[(399, "cpu", 900)]).write_ndjson().splitlines(keepends=True)
    with (tmp_path / "pipe").open("w", buffering=1) as pipe:
        pipe.write("".join(lines[:20]))
        screen_with("Warm-up")
        pipe.write("{broken\n" + "".join(lines[20:]))
        screen_with("cpu was 900")
    above, view = screen_with("status 0").split("╭─ streamer")
    assert re.search(r"^streamer: warning: skipped line 21", above, re.MULTILINE)
    assert "│" not in above
    assert re.search(r"Points +400 +1 record rejected", view)
    assert "firing" in view


def test_ctrl_c_leaves_one_summary(tmux):
    def screen_with(text):
        return wait_until(lambda: text in (screen := tmux("capture-pane", "-p", "-S", "-")) and screen)

    script = f"trap : INT; (seq 20; sleep 600) | {shlex.join(COMMAND)} run; echo status $?; read _"
    tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", script)
    screen_with("Warm-up")
    tmux("send-keys", "C-c")
    assert screen_with("status 0").count("╭─ streamer") == 1
