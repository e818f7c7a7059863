"""Sends each series' score, value and band to Prometheus, by version 1.0 of its remote-write protocol.

results -> samples -> backlog -> send (on a thread of its own) -> wire
"""

from streamer.remote_write.sink import RemoteWriter

__all__ = ["RemoteWriter"]
