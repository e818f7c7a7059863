"""A look at a topic that leaves no trace."""

import time
from contextlib import closing

from streamer.batch import Messages
from streamer.settings import Settings
from streamer.transport.kafka.address import parse
from streamer.transport.kafka.client import Log, connect
from streamer.transport.kafka.topics import require


def sample(settings: Settings, count: int) -> list[Messages]:
    """About `count` of the newest messages, from all partitions. It joins no group and commits nothing."""
    address = parse(settings.input.source)
    with closing(connect(settings.kafka, address.servers)) as cluster:
        logs = [Log(address.topic, number) for number in range(require(cluster, address).partitions)]
        unread = {log: bounds for log, bounds in cluster.bounds(logs).items() if bounds.end > bounds.start}
        reader = cluster.reader(settings.kafka.group or f"streamer-{address.topic}", wait_ms=100)
        for log, (start, end) in unread.items():
            reader.start(log, max(start, end - max(2, count // len(unread))))  # The last may be a marker.
        found: list[Messages] = []
        deadline = time.monotonic() + settings.kafka.timeout_seconds
        while unread and time.monotonic() < deadline:
            found += reader.poll(0.05, count).values()
            for log in [log for log, bounds in unread.items() if reader.position(log) >= bounds.end]:
                reader.stop(log)
                del unread[log]
        return found
