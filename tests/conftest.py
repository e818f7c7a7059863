"""Fixtures and helpers for tests that use the real command."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest

COMMAND = [sys.executable, "-m", "streamer"]
_quick = False


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that start other programs.")


def pytest_configure(config):
    global _quick
    _quick = config.getoption("quick")


def skip_if_quick():
    if _quick:
        pytest.skip("starts another program")


def environment(extra=None):
    """This process's variables without the developer's own streamer settings."""
    skip_if_quick()  # Only a test that starts a process asks for them.
    kept = {name: value for name, value in os.environ.items() if not name.startswith("STREAMER_")}
    return kept | (extra or {})


def run_streamer(*args, stdin="", env=None, check=True, **options):
    """Run the command to its end. `stdin` is text or bytes; the outcome's stdout and stderr are text."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=environment(env),
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def records(text):
    """The objects of a JSON Lines text."""
    return [json.loads(line) for line in text.splitlines()]


def wait_until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def free_port():
    """It is left in TIME_WAIT, so for a minute only a server that asks for it by number can get it."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


def require(present, what):
    """Skip a test whose outside part is missing; in CI, fail it."""
    skip_if_quick()
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


@pytest.fixture
def start_streamer():
    """Start the command with binary pipes, unless told otherwise. What still runs is killed afterwards."""
    started = []

    def start(*args, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([*COMMAND, *map(str, args)], env=environment(env), **pipes | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
