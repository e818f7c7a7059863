import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Hook(ThreadingHTTPServer):
    """A receiver on loopback. `answer(body)` gives the status, or the status and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/s3cret"
        self.answer = lambda body: 200
        self.requests, self.taken = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def news(self):
        return [(body["key"], body["status"]) for body in self.taken]

    def handle_error(self, *_):
        """The sender hangs up on a slow answer."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        answer = self.server.answer(body)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status == 200:
            self.server.taken.append(body)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def make_hook():
    hooks = []

    def make():
        hooks.append(Hook())
        return hooks[-1]

    yield make
    for hook in hooks:
        hook.shutdown()
        hook.server_close()


@pytest.fixture
def hook(make_hook):
    return make_hook()
