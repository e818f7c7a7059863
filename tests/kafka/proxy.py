"""Makes the real broker pass for one that has neither transactions nor idempotence."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

API_VERSIONS = 18
HIDDEN = (22, 24, 25, 26, 28)  # InitProducerId, AddPartitionsToTxn, AddOffsetsToTxn, EndTxn, TxnOffsetCommit.


def _frames(connection):
    with suppress(OSError), connection.makefile("rb") as stream:
        while size := stream.read(4):
            yield size + stream.read(int.from_bytes(size))


def _hide(response):
    """Renumber the entries (key, lowest version, highest version, no tags) to keys that do not exist."""
    for key in HIDDEN:
        entry = re.compile(b"\0" + re.escape(bytes([key])) + b"(?=\0\0\0[\1-\x0f]\0\0)")
        response = response[:8] + entry.sub(lambda _, key=key: bytes([1, key]), response[8:])
    return response


@contextmanager
def without_transactions(broker):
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
                    upstream.sendall(request)
                upstream.shutdown(socket.SHUT_RDWR)

        def answer(self, upstream, asked):
            real, own = (host.encode() + int(each).to_bytes(4) for each in (port, server.server_address[1]))
            with suppress(OSError):
                for response in _frames(upstream):
                    self.request.sendall(
                        _hide(response) if response[4:8] in asked else response.replace(real, own)
                    )

    with socketserver.ThreadingTCPServer((host, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
