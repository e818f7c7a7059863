"""Debian's collectd and sysstat, with their default settings."""

import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from streamer.errors import StreamerError
from tests.conftest import require, wait_until
from tests.formats.decoding import from_file, from_pipe, from_topic

CPUS = {"all", *map(str, range(os.cpu_count()))}


@contextmanager
def collectd(folder, writer, block):
    """It measures this machine ten times a second."""
    program = shutil.which("collectd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, "collectd")
    plugins = "".join(f"LoadPlugin {name}\n" for name in ("contextswitch", "memory", writer))
    (settings := folder / "collectd.conf").write_text(
        f'Hostname "web-1"\nInterval 0.1\nBaseDir "{folder}"\n'
        f"{plugins}<Plugin {writer}>\n{block}\n</Plugin>\n"
    )
    with subprocess.Popen([program, "-f", "-C", settings]) as process:
        try:
            yield
        finally:
            process.kill()


def switches(decoded):
    return [point for point in decoded.points if point.key.startswith("contextswitch,")]


def test_collectd_posts_totals(tmp_path):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(204)
            self.end_headers()

    posts = []
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        node = f'<Node "test">\nURL "http://127.0.0.1:{server.server_port}"\nFormat "JSON"\n</Node>'
        with collectd(tmp_path, "write_http", node):
            wait_until(lambda: len(posts) > 3)
        server.shutdown()
    decoded = from_topic(*posts[:4])
    assert not decoded.rejects and switches(decoded)
    assert [point for point in decoded.points if point.counters] == switches(decoded)
    by_host = from_topic(*posts[:4], key=("host",))
    assert set(by_host.each("key")) == {"web-1"}
    assert {"memory.memory.used.value", "memory.memory.free.value"} < set().union(*by_host.values)


@pytest.fixture(scope="module")
def printed():
    """Three readings from each command, all taken at once."""
    require(shutil.which("mpstat"), "sysstat")
    commands = "mpstat -P ALL", "sar -n DEV", "iostat -c", "sar -u -q"
    with ThreadPoolExecutor(len(commands)) as pool:
        outputs = pool.map(subprocess.check_output, ([*each.split(), "1", "3"] for each in commands))
    return dict(zip(commands, outputs, strict=True))


def test_mpstat_has_a_model_for_each_processor(printed):
    text = printed["mpstat -P ALL"]
    for decoded in (from_file(text), from_pipe(text)):
        assert (set(decoded.each("key")), len(decoded.points), decoded.rejects) == (CPUS, 3 * len(CPUS), [])
        assert all(sum(values.values()) == pytest.approx(100, abs=2) for values in decoded.values)


def test_sar_has_a_model_for_each_interface(printed):
    decoded = from_file(printed["sar -n DEV"])
    interfaces = set(os.listdir("/sys/class/net")) - {"bonding_masters"}  # noqa: PTH208
    assert set(decoded.each("key")) == (interfaces if len(interfaces) > 1 else {""})
    assert (len(decoded.points), decoded.rejects) == (3 * len(interfaces), [])
    assert all("rxpck/s" in values for values in decoded.values)


def test_one_table_of_iostat_is_read(printed):
    decoded = from_file(printed["iostat -c"])
    assert [sum(values.values()) for values in decoded.values] == pytest.approx([100] * 3, abs=2)
    assert "%idle" in decoded.values[0] and not decoded.rejects


def test_two_tables_are_refused(printed):
    with pytest.raises(StreamerError, match=r"second table.*one table at a time"):
        from_file(printed["sar -u -q"])
