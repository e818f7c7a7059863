"""The supervisor, over workers that only report. tests/deployment/ runs it on Kafka."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from streamer import logs, metrics
from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.settings.kafka import Kafka
from streamer.settings.operations import Monitoring
from streamer.status import Status
from streamer.workers import supervise
from tests.conftest import free_port, skip_if_quick, wait_until
from tests.metrics.scrape import answers, scrape


def work(settings):
    told = []
    signal.signal(signal.SIGTERM, lambda *_: told.append(True))
    status = Status(points=21, restoring=False)
    with closing(metrics.serve(settings, status, Notifier(settings))):
        wait_until(lambda: told)
    os.write(1, b"stopped cleanly\n")


def fail(settings):
    if multiprocessing.current_process().name == "worker-2":
        raise StreamerError("no such topic")
    threading.Event().wait()


def main(port):
    settings = Settings(kafka=Kafka(workers=2), monitoring=Monitoring(metrics=port))
    logs.configure(settings.monitoring)
    try:
        supervise(settings, work)
    except StreamerError as error:
        sys.exit(str(error))


@pytest.fixture
def supervisor():
    skip_if_quick()
    port = free_port()
    command = [sys.executable, "-c", f"from {__name__} import main; main({port})"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=Path(__file__).parents[1], start_new_session=True, **pipes) as process:
        try:
            wait_until(lambda: answers(port, "/readyz"))
            assert scrape(port)["points_total"] == 42
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_signal_stops_every_worker_cleanly(supervisor, send, number):
    send(supervisor.pid, number)
    output, log = supervisor.communicate()
    assert (supervisor.returncode, output) == (0, "stopped cleanly\n" * 2), log


def test_a_killed_worker_stops_the_rest_and_fails_the_command(supervisor):
    next(child for child in supervisor.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    output, log = supervisor.communicate()
    assert (supervisor.returncode, output) == (1, "stopped cleanly\n")
    assert "was killed by SIGKILL" in log


def test_workers_do_not_outlive_the_supervisor(supervisor):
    supervisor.kill()
    assert supervisor.communicate()[0] == "stopped cleanly\n" * 2


def test_a_workers_error_becomes_the_commands():
    with pytest.raises(StreamerError, match="worker-2: no such topic"):
        supervise(Settings(kafka=Kafka(workers=2)), fail)
