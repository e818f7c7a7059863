"""Results and dead letters as messages, made to fit their topic."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from streamer.batch import Batch, Reject, Results
from streamer.sink import Sink
from streamer.transport.dead_letters import dead_letters
from streamer.transport.kafka.client import Keys, Values

log = logging.getLogger(__name__)

Encode = Callable[[Results], tuple[list[bytes | None], list[bytes]]]


class Destination(Protocol):
    """A topic, written at once or in the next transaction."""

    name: str
    room: int  # The most bytes of key and value in one message.

    def send(self, keys: Keys, values: Values) -> None: ...

    def flush(self) -> None: ...

    def close(self) -> None: ...


class _MessageSink(Sink):
    def __init__(self, topic: Destination) -> None:
        self._topic = topic

    def flush(self) -> None:
        self._topic.flush()

    def close(self) -> None:
        self._topic.close()


class TopicSink(_MessageSink):
    """One message for each emitted point, keyed by its series, so that a series stays in order."""

    def __init__(self, topic: Destination, encode: Encode) -> None:
        super().__init__(topic)
        self._encode_messages = encode

    def write(self, results: Results) -> None:
        keys, values = self._encode(results)
        if values and max(map(len, keys)) + max(map(len, values)) > self._topic.room:
            keys, values = self._fit(results, keys, values)
        if values:
            self._topic.send(keys, values)

    def _encode(self, results: Results) -> tuple[Keys, Values]:
        keys, values = self._encode_messages(results)
        return [key or b"" for key in keys], values

    def _fit(self, results: Results, keys: Keys, values: Values) -> tuple[Keys, Values]:
        """A message that is too large loses its kept fields; if that is not enough, it is left out."""
        _, bare = self._encode(Results(replace(results.batch, kept=None), results.verdicts))
        fitting_keys, fitting_values = [], []
        for key, whole, short in zip(keys, values, bare, strict=True):
            space = self._topic.room - len(key)
            if len(whole) > space:
                fate = "sent without its kept fields" if len(short) <= space else "left out"
                problem = (
                    "a result of %d bytes is too large for topic %s, and was %s; raise max.message.bytes"
                )
                log.warning(problem, len(whole), self._topic.name, fate)
            if len(short) <= space:
                fitting_keys.append(key)
                fitting_values.append(whole if len(whole) <= space else short)
        return fitting_keys, fitting_values


class DeadLetterSink(_MessageSink):
    """One message for each rejected record."""

    def write(self, results: Results) -> None:
        batch = results.batch
        letters = [
            letter if len(letter) <= self._topic.room else self._shorten(batch, reject)
            for reject, letter in zip(batch.rejects, dead_letters(batch), strict=True)
        ]
        if letters := [letter for letter in letters if letter]:
            self._topic.send([b""] * len(letters), letters)

    def _shorten(self, batch: Batch, reject: Reject) -> bytes:
        """Keeps the start of the record. Its partition and offset lead to the rest."""
        size = len(reject.raw)
        while size:
            size //= 2
            detail = f"{reject.detail[:200]} (the record is cut to {size} of {len(reject.raw)} bytes)"
            [letter] = dead_letters(
                replace(batch, rejects=[reject._replace(raw=reject.raw[:size], detail=detail)])
            )
            if len(letter) <= self._topic.room:
                return letter
        log.warning("topic %s has no room for a dead letter; raise max.message.bytes", self._topic.name)
        return b""
