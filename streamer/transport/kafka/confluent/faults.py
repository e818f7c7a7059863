"""confluent-kafka's failures as streamer's."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from streamer.transport.kafka import client
from streamer.transport.kafka.client import Interrupted

REFUSALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.FENCED_INSTANCE_ID,
}
POLICIES = {KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG}
INTERRUPTIONS = {
    KafkaError.MSG_SIZE_TOO_LARGE: client.TooLarge,
    KafkaError._UNSUPPORTED_FEATURE: client.Unsupported,
    KafkaError.UNSUPPORTED_VERSION: client.Unsupported,
}


class ConfluentFaults:
    def __init__(self, servers: str, timeout: float) -> None:
        self._servers, self.timeout = servers, timeout
        self._cause: tuple[float, Any] = (0.0, None)
        self.poll: Callable[[], object] = tuple  # Has a client pass what it knows to `note`.

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except KafkaException as exception:
            self.poll()
            when, reported = self._cause
            error = exception.args[0]
            if when >= began and error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                error = reported
            if error.code() in POLICIES:
                raise client.disallowed(self._servers, action, error.str()) from None
            if error.code() in REFUSALS:
                raise client.refusal(self._servers, action, error.str()) from None
            message = client.failure(self._servers, action, error.str())
            raise INTERRUPTIONS.get(error.code(), Interrupted)(message) from None

    def note(self, error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._cause = time.monotonic(), error


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() not in codes:
            raise
