"""The HTTP server for /metrics, /healthz and /readyz."""

import logging
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from prometheus_client import generate_latest

from streamer.errors import StreamerError
from streamer.metrics.exposition import Exposition
from streamer.metrics.readout import Pulse, Readout
from streamer.settings import Settings

log = logging.getLogger(__name__)


class Server(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made. `readouts` and `pulses` give one item for each worker."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(
        self,
        settings: Settings,
        readouts: Callable[[], Sequence[Readout]],
        pulses: Callable[[], Sequence[Pulse]],
    ) -> None:
        self._settings, self._readouts, self._pulses = settings, readouts, pulses
        address = settings.monitoring.address()
        assert address
        host, port = address
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            remedy = "give --metrics a free port, and a host that is this machine"
            raise StreamerError(
                f"cannot serve metrics on {host}:{port}: {error.strerror}; {remedy}"
            ) from None
        threading.Thread(target=self.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
        log.info(
            "metrics: http://%s:%d/metrics", f"[{host}]" if ":" in host else host, self.server_address[1]
        )

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(Exposition(self._settings, self._readouts()))
        if path not in ("/healthz", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"
        pulses = self._pulses()
        silence = time.monotonic() - min(pulse.heartbeat for pulse in pulses)
        if silence > self._settings.monitoring.stuck_seconds:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"stuck: the loop last turned %.0f s ago\n" % silence
        if path == "/readyz" and any(pulse.restoring for pulse in pulses):
            return HTTPStatus.SERVICE_UNAVAILABLE, b"starting or restoring\n"
        return HTTPStatus.OK, b"ok\n"

    def handle_error(self, request: object, client_address: object) -> None:
        hung_up = isinstance(sys.exception(), ConnectionError)
        log.log(logging.DEBUG if hung_up else logging.ERROR, "a metrics request failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10  # Seconds for which a silent client may keep a thread.

    def do_GET(self) -> None:
        status, body = self.server.answer(self.path.partition("?")[0])
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
