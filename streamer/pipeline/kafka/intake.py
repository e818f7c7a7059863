"""Messages that have been read and wait to be worked on. It sets how much is read at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Messages
from streamer.transport.kafka.client import Log, LogReader

FIRST_LIMIT, MAX_LIMIT = 500, 50_000  # Messages in one turn.
TURN_SECONDS = 0.15, 0.6  # The limit moves to keep a turn's work in this range, whatever the sinks' speed.
MAX_TURN_BYTES = 16 << 20
MAX_WAITING_BYTES, MIN_SHARE_BYTES = 64 << 20, 2 << 20
OBJECT_BYTES = 100  # What Python spends on a message, besides its content.
POLL_SECONDS, IDLE_SECONDS = 0.02, 0.1
FRESH_MICROSECONDS = 1_000_000  # A newer message never waits for other partitions.
PATIENCE_SECONDS = 3.0  # Nor does any wait longer for a partition that sends nothing.
MAX_ALIGNED = 20_000
EARLIEST = np.iinfo(np.int64).min


@dataclass(slots=True)
class _Queue:
    end: int
    next: int = 0  # The first offset that has not been read.
    reading: bool = False
    opened: bool = False
    waiting: Messages | None = None
    size: int = 0
    newest: int = EARLIEST  # The timestamp of the last message read.
    last_read: float = field(default_factory=time.monotonic)


class Intake:
    def __init__(self, reader: LogReader) -> None:
        self.limit = FIRST_LIMIT
        self._reader = reader
        self._taken = 0  # Since the last fill.
        self._queues: dict[Log, _Queue] = {}

    def expect(self, log: Log, end: int) -> None:
        """Make a log known before it is opened, so that others may wait for it."""
        self._queues.setdefault(log, _Queue(end)).end = end

    def open(self, log: Log, offset: int) -> None:
        self._queues[log] = _Queue(self._queues[log].end, offset, reading=True, opened=True)
        self._reader.start(log, offset)

    def close(self, log: Log) -> None:
        if (queue := self._queues.pop(log, None)) and queue.reading:
            self._reader.stop(log)

    def fill(self, until: float, hurried: bool = False, most: int = MAX_LIMIT) -> int:
        """Read until the limit, or until `until` if messages come slowly. Returns how many were read."""
        self._regulate()
        count, size, idle = 0, 0, time.monotonic() + IDLE_SECONDS
        busy = hurried or any(queue.waiting for queue in self._queues.values())
        if hurried or (
            busy and self._taken >= FIRST_LIMIT
        ):  # There is work in hand, and enough of it for a commit.
            until = 0.0
        self._taken, limit = 0, min(self.limit, most)
        while count < limit and size < MAX_TURN_BYTES:
            before = count
            for log, messages in self._reader.poll(POLL_SECONDS / (10 if busy else 1), limit - count).items():
                queue, weight = self._queues[log], _size(messages)
                queue.waiting, queue.size = _join(queue.waiting, messages), queue.size + weight
                queue.next, queue.last_read = int(messages.offsets[-1]) + 1, time.monotonic()
                queue.newest = int(messages.times[-1].astype(np.int64))
                count, size = count + len(messages.offsets), size + weight
            if count - before < FIRST_LIMIT and time.monotonic() >= (until if count or busy else idle):
                break
        for log, queue in self._queues.items():
            if queue.reading:
                queue.end = max(queue.end, self._reader.end(log))
                if queue.next < queue.end:
                    queue.next = max(queue.next, self._reader.position(log))
        return count

    def pace(self, count: int, seconds: float) -> None:
        """Note how long the work on `count` messages took."""
        if seconds > TURN_SECONDS[1]:
            self.limit = max(1, self.limit // 2)
        elif seconds < TURN_SECONDS[0] and count >= self.limit:
            self.limit = min(MAX_LIMIT, self.limit * 2)

    def peek(self, log: Log) -> Messages | None:
        return self._queues[log].waiting

    def take(self, log: Log, count: int = MAX_LIMIT) -> Messages | None:
        queue = self._queues[log]
        if not (waiting := queue.waiting) or not count:
            return None
        self._taken += min(count, len(waiting.offsets))
        if count >= len(waiting.offsets):
            queue.waiting, queue.size = None, 0
            return waiting
        taken, queue.waiting = _part(waiting, slice(count)), _part(waiting, slice(count, None))
        queue.size -= _size(taken)
        return taken

    def put_back(self, log: Log, messages: Messages) -> None:
        queue = self._queues[log]
        queue.waiting, queue.size = _join(messages, queue.waiting), queue.size + _size(messages)

    def position(self, log: Log) -> int:
        """The first offset that has not been taken."""
        queue = self._queues[log]
        return int(queue.waiting.offsets[0]) if queue.waiting else queue.next

    def lag(self, log: Log) -> int:
        return max(0, self._queues[log].end - self.position(log))

    def silence(self, log: Log) -> float:
        """Seconds for which a log with nothing waiting has given nothing."""
        queue = self._queues[log]
        return 0.0 if queue.waiting else time.monotonic() - queue.last_read

    def take_oldest(self, logs: Sequence[Log], awaited: Sequence[Log]) -> dict[Log, Messages]:
        """From `logs`, the messages that precede all that they and the `awaited` have yet to send.

        A backlog is fetched a megabyte of each partition at a time. Taken as it came, a series
        that is spread over partitions would be scored in that order, and not in time's.
        """
        fresh = time.time_ns() // 1000 - FRESH_MICROSECONDS
        stamps = {log: _stamps(waiting, fresh) for log in logs if (waiting := self.peek(log))}
        if not stamps:
            return {}
        everything = np.concatenate(list(stamps.values()))
        last = min(self.limit, MAX_ALIGNED, len(everything)) - 1
        horizon = int(np.partition(everything, last)[last])
        for queue in (self._queues[log] for log in (*logs, *awaited)):
            coming = queue.next < queue.end and (queue.reading or not queue.opened)
            if coming and time.monotonic() - queue.last_read < PATIENCE_SECONDS:
                horizon = min(horizon, max(queue.newest - 1, EARLIEST))
        counts = {
            log: min(int(np.searchsorted(times, horizon, "right")), MAX_ALIGNED)
            for log, times in stamps.items()
        }
        return {log: taken for log, count in counts.items() if (taken := self.take(log, count))}

    def _regulate(self) -> None:
        """Stop reading a log that has its share of memory waiting, until half has been taken."""
        share = max(MIN_SHARE_BYTES, MAX_WAITING_BYTES // max(1, len(self._queues)))
        for log, queue in self._queues.items():
            if queue.reading and queue.size > share:
                self._reader.stop(log)
                queue.reading = False
            elif queue.opened and not queue.reading and queue.size <= share // 2:
                self._reader.start(log, queue.next)
                queue.reading, queue.last_read = True, time.monotonic()


def _stamps(messages: Messages, fresh: int) -> NDArray[np.int64]:
    """Rising timestamps, in which fresh and future messages hold nothing back."""
    times = messages.times.astype(np.int64)
    return np.maximum.accumulate(np.where(times < fresh, times, EARLIEST))


def _size(messages: Messages) -> int:
    return sum(map(len, filter(None, messages.values))) + OBJECT_BYTES * len(messages.offsets)


def _part(messages: Messages, rows: slice) -> Messages:
    m = messages
    return Messages(m.partition, m.offsets[rows], m.values[rows], m.keys[rows], m.times[rows])


def _join(first: Messages | None, second: Messages | None) -> Messages | None:
    if not first or not second:
        return first or second
    offsets, times = (
        np.concatenate([first.offsets, second.offsets]),
        np.concatenate([first.times, second.times]),
    )
    return Messages(
        first.partition, offsets, [*first.values, *second.values], [*first.keys, *second.keys], times
    )
