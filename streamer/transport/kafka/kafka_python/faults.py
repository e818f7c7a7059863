"""kafka-python's failures as streamer's."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import errors

from streamer.transport.kafka import client
from streamer.transport.kafka.client import Interrupted
from streamer.transport.kafka.kafka_python.private import capture_log
from streamer.transport.kafka.waiting import within

T = TypeVar("T")

REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.KafkaConfigurationError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.InconsistentGroupProtocolError,
    errors.FencedInstanceIdError,
    errors.UnsupportedCodecError,
)
POLICIES = errors.PolicyViolationError, errors.InvalidConfigurationError
TELLING = (*REFUSALS, errors.KafkaConnectionError)  # Of the errors that the library only logs.
INTERRUPTIONS = (
    (errors.MessageSizeTooLargeError, client.TooLarge),
    (errors.IncompatibleBrokerVersion | errors.UnsupportedVersionError, client.Unsupported),
)


class KafkaPythonFaults:
    def __init__(self, servers: str, timeout: float) -> None:
        self._servers, self.timeout = servers, timeout
        self._logged = capture_log()

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (errors.KafkaError, TimeoutError) as error:
            if isinstance(error, POLICIES):
                raise client.disallowed(self._servers, action, error) from None
            logged = [each for each in self._logged.since(began) if isinstance(each, TELLING)]
            causes = [*error.args, error, *logged]
            if refused := next((cause for cause in causes if isinstance(cause, REFUSALS)), None):
                raise client.refusal(self._servers, action, refused) from None
            kinds = (kind for native, kind in INTERRUPTIONS if any(isinstance(c, native) for c in causes))
            message = client.failure(self._servers, action, str(causes[-1]) or "no answer in time")
            raise next(kinds, Interrupted)(message) from None

    def ask(self, action: str, request: Callable[..., T], *args: Any) -> T:
        """The admin client leaves retries to its caller."""
        deadline = time.monotonic() + self.timeout
        with self.explained(action):
            while True:
                try:
                    return within(self.timeout, request, *args)
                except errors.RetriableError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)
