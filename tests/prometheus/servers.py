"""A real Prometheus on loopback, and a scripted stand-in for what a real one cannot be made to do."""

import json
import random
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.conftest import free_port, require, wait_until
from tests.metrics.scrape import answers, get


def minutes_ago(count):
    return (int(time.time()) // 60 - count) * 60


def calm(start, count, step=60, seed=0, level=50):
    chance = random.Random(seed)
    return {start + n * step: round(chance.uniform(0.9, 1.1) * level, 3) for n in range(count)}


class Prometheus:
    def __init__(self, folder, *flags, config=None):
        require(shutil.which("prometheus") and shutil.which("promtool"), "Prometheus and promtool")
        self.folder, self.port, self._process = folder, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "prometheus.yml").write_text(json.dumps(config or {}))
        self._command = [
            "prometheus",
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--web.enable-remote-write-receiver",
            "--log.level=warn",
            *flags,
        ]

    def load(self, history):
        """Before it starts. `history` has each series' values by time."""
        lines = [
            f"{name} {value} {when}\n" for name, values in history.items() for when, value in values.items()
        ]
        (self.folder / "history.txt").write_text("".join(lines) + "# EOF\n")
        command = (
            "promtool tsdb create-blocks-from openmetrics --quiet --max-block-duration=1000h history.txt data"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True)

    def start(self, ready=None):
        self._process = subprocess.Popen(self._command)
        wait_until(ready or (lambda: answers(self.port, "/-/ready")))
        return self

    def close(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def query(self, query):
        return get(self.port, "/api/v1/query", query=query).json()["data"]["result"]

    def samples(self, selector):
        """Of the one series that it selects, by time."""
        found = self.query(f"{selector}[30d]")
        assert len(found) <= 1
        return {when: float(value) for series in found for when, value in series["values"]}


class Request(NamedTuple):
    method: str
    path: str
    fields: dict
    headers: object
    body: bytes


class Scripted(ThreadingHTTPServer):
    """`answer(request)` gives a status, a body (bytes, or anything for JSON), and perhaps headers."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        form = body.decode() if "form" in self.headers.get("Content-Type", "") else url.query
        request = Request(self.command, url.path, dict(parse_qsl(form)), self.headers, body)
        self.server.requests.append(request)
        status, reply, *headers = self.server.answer(request)
        reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(reply), **(headers[0] if headers else {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET
