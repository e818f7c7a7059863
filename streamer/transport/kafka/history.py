"""Reads what a topic holds from some time on, and leaves no trace."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np

from streamer.batch import Messages
from streamer.errors import StreamerError
from streamer.settings.kafka import Kafka
from streamer.transport.kafka.address import parse
from streamer.transport.kafka.client import Bounds, Log, LogReader, connect
from streamer.transport.kafka.topics import require

POLL_MESSAGES = 10_000
NEAR_MESSAGES = 2_000  # Reading this many too early is quicker than another step of the search.


def read(
    settings: Kafka, url: str, group: str, since: np.datetime64, progress: Callable[[float], object]
) -> Iterator[Messages]:
    """From about `since`, by the messages' timestamps, to where each partition ended at the start."""
    address = parse(url)
    with closing(connect(settings, address.servers)) as cluster:
        logs = [Log(address.topic, number) for number in range(require(cluster, address).partitions)]
        reader, seconds = cluster.reader(group, wait_ms=100), settings.timeout_seconds
        spans = {
            log: _after(since, reader, log, whole, seconds) for log, whole in cluster.bounds(logs).items()
        }
        total, done = sum(end - start for start, end in spans.values()), 0
        for log, span in spans.items():
            for messages in _read(reader, log, span, POLL_MESSAGES, seconds):
                done += len(messages.offsets)
                progress(min(done / total, 1))
                yield messages


def _after(since: np.datetime64, reader: LogReader, log: Log, whole: Bounds, seconds: float) -> Bounds:
    low, high = whole
    while high - low > NEAR_MESSAGES:
        middle = (low + high) // 2
        with closing(_read(reader, log, Bounds(middle, high), 1, seconds)) as probe:
            found = next(probe, None)
        low, high = (middle, high) if found and found.times[0] < since else (low, middle)
    return Bounds(low, whole.end)


def _read(
    reader: LogReader, log: Log, span: Bounds, limit: int, seconds: float
) -> Generator[Messages, None, None]:
    if span.start >= span.end:
        return
    reader.start(log, position := span.start)
    try:
        deadline = time.monotonic() + seconds
        while position < span.end:
            yield from reader.poll(0.05, limit).values()
            if position < (position := reader.position(log)):
                deadline = time.monotonic() + seconds
            elif time.monotonic() > deadline:
                place = f"topic {log.topic}, partition {log.partition}, offset {position}"
                raise StreamerError(
                    f"reading stalled at {place}; a transaction may be open there, so try again"
                )
    finally:
        reader.stop(log)
