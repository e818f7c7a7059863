"""Makes the real broker pass for one that lacks some requests, or has a managed service's limits."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

API_VERSIONS, CREATE_TOPICS, DESCRIBE_CONFIGS = 18, 19, 32
# InitProducerId, AddPartitionsToTxn, AddOffsetsToTxn, EndTxn, TxnOffsetCommit.
TRANSACTIONS = (22, 24, 25, 26, 28)
EVENT_HUBS_REQUEST_BYTES = 1_046_528


def _frames(connection):
    with suppress(OSError), connection.makefile("rb") as stream:
        while size := stream.read(4):
            yield size + stream.read(int.from_bytes(size))


def _hide(response, hidden):
    """Renumber the entries (key, lowest version, highest version, no tags) to keys that do not exist."""
    for key in hidden:
        entry = re.compile(b"\0" + re.escape(bytes([key])) + b"(?=\0\0\0[\1-\x0f]\0\0)")
        response = response[:8] + entry.sub(lambda _, key=key: bytes([1, key]), response[8:])
    return response


def without_transactions(broker):
    return _relay(broker, TRANSACTIONS, lambda request: request)


def managed(broker):
    """As Event Hubs limits requests, and as MSK Serverless refuses segment settings. It shows no settings."""

    def restrict(request):
        if len(request) > EVENT_HUBS_REQUEST_BYTES:
            raise ConnectionResetError
        creates = int.from_bytes(request[4:6]) == CREATE_TOPICS
        return request.replace(b"segment.", b"unknown.") if creates else request

    return _relay(broker, [DESCRIBE_CONFIGS], restrict)


@contextmanager
def _relay(broker, hidden, alter):
    """Yields the address to connect to."""
    host, port = broker.address.split(":")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            asked = set()
            with socket.create_connection((host, port)) as upstream, suppress(OSError):
                threading.Thread(target=self.answer, args=(upstream, asked), daemon=True).start()
                for request in _frames(self.request):
                    if int.from_bytes(request[4:6]) == API_VERSIONS:
                        asked.add(request[8:12])
                    upstream.sendall(alter(request))
                upstream.shutdown(socket.SHUT_RDWR)

        def answer(self, upstream, asked):
            real, own = (host.encode() + int(each).to_bytes(4) for each in (port, server.server_address[1]))
            with suppress(OSError):
                for response in _frames(upstream):
                    self.request.sendall(
                        _hide(response, hidden) if response[4:8] in asked else response.replace(real, own)
                    )

    with socketserver.ThreadingTCPServer((host, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
