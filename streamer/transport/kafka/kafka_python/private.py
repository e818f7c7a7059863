"""All that streamer uses of kafka-python beyond its documented interface.

pyproject.toml pins the library for this. Before raising the pin, check each name here against its source.
"""

import logging
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.protocol.producer import EndTxnRequest


class Network(KafkaNetClient):
    """A client's connections, passed as its `kafka_client`, so that a failed start can close them."""

    def __init__(self, **config: Any) -> None:
        """The original spends a whole start on one broker picked at random, even if that is frozen."""
        super().__init__(**config)
        manager = self._manager
        connect, listed = manager.get_connection, manager.cluster.bootstrap_brokers

        def least_failed() -> list[Any]:
            failures = [(manager._backoff.get(each.node_id, (0,))[0], each) for each in listed()]
            return [each for count, each in failures if count == min(count for count, _ in failures)]

        manager.get_connection = lambda node, timeout_ms=None, **options: connect(node, **options)
        manager.cluster.bootstrap_brokers = least_failed

    def require_transactions(self) -> None:
        """Raises if the broker lacks them."""
        self.api_version(EndTxnRequest, max_version=3)


class _Records(Fetcher.PartitionRecords):
    def _contains_abort_marker(self, batch: Any) -> bool:
        """The original raises on a marker that compaction has emptied, so no restore could pass one."""
        return batch.is_control_batch and any(record.abort for record in batch)


class Consumer(KafkaConsumer):
    """Reads compacted topics, and lets its owner drive the group's coordinator."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._fetcher.PartitionRecords = _Records

    def check_heartbeat(self) -> None:
        self._coordinator.poll_heartbeat()

    def must_rejoin(self) -> bool:
        return self._coordinator.need_rejoin()

    def start_join(self) -> Callable[[], object]:
        """Returns a call that blocks until the group is stable."""
        self._coordinator.request_rejoin()
        return self._coordinator.ensure_active_group


class Producer(KafkaProducer):
    """Closes at once. The original first flushes, and if that fails its thread lives on to send later."""

    closing = False

    def __str__(self) -> str:
        return "producer"  # The original is formatted for each message, logged or not.

    def _partition(self, topic: str, partition: int, *_: object) -> int:
        return partition  # Always given. The original lists the cluster's topics for each message.

    def _ensure_valid_record_size(self, size: int) -> None:
        """A message above the limit on requests goes in one of its own. The topic may allow it."""

    def send_all(self, place: TopicPartition, messages: Iterator[tuple[bytes, bytes | None]]) -> list[Any]:
        """As `send` for each key and value. Most of that call's work need be done only once for a batch."""
        sent: list[Any] = []
        message, accumulator = next(messages, None), self._accumulator
        while message:
            sent.append(self.send(place.topic, message[1], message[0], None, place.partition))
            stamp, now = time.time_ns() // 10**6, time.monotonic()
            with accumulator._tp_lock(place):
                waiting = accumulator._batches[place]
                message = next(messages, None)
                while message and waiting and (future := waiting[-1].try_append(stamp, *message, [], now)):
                    sent.append(future)
                    message = next(messages, None)
        return sent

    def flush(self, timeout: float | None = None) -> None:
        if not self.closing:
            super().flush(timeout)

    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        self.closing = True
        super().close(0, null_logger)


class LoggedErrors(logging.Handler):
    """Only the library's log says why a connection failed. This keeps the errors among its arguments."""

    def __init__(self) -> None:
        super().__init__()
        self._latest: dict[type, tuple[float, Exception]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        for error in record.args or ():
            if isinstance(error, errors.KafkaError):
                self._latest = self._latest | {type(error): (time.monotonic(), error)}

    def since(self, began: float) -> list[Exception]:
        """The last of each type, oldest first."""
        latest = sorted(self._latest.values(), key=lambda each: each[0])
        return [error for when, error in latest if when >= began]


@cache
def capture_log() -> LoggedErrors:
    """From the first connection on, keep the library's log, which can hold secrets, out of ours."""
    logger, handler = logging.getLogger("kafka"), LoggedErrors()
    logger.addHandler(handler)
    logger.propagate = False
    return handler
