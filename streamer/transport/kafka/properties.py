"""Client properties: streamer's defaults, then the user's, with secrets filled in."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from streamer.errors import StreamerError

DEFAULTS = {
    "client.id": "streamer",
    # After a crash, its partitions wait for the session to end and its readers for the transaction to.
    "session.timeout.ms": 10_000,
    "transaction.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1_000,  # Members hear of a rebalance by heartbeat.
    "metadata.max.age.ms": 30_000,  # How soon added partitions are seen.
    "reconnect.backoff.max.ms": 2_000,
}

# The guarantees rest on these. Each has the setting to use in its place, if there is one.
RESERVED = {
    "bootstrap.servers": "the kafka:// URL",
    "group.id": "kafka.group",
    "auto.offset.reset": "kafka.start",
    "transactional.id": "kafka.transactions",
    "acks": None,
    "enable.auto.commit": None,
    "group.protocol": None,
    "isolation.level": None,
    "partition.assignment.strategy": None,
    "partitioner": None,
}

MIN_REQUEST_BYTES = 1 << 16
REFERENCE = re.compile(r"\$\{(env|file):([^}]+)\}")


def resolve(table: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted name, with each ${env:NAME} and ${file:PATH} replaced."""
    properties: dict[str, Any] = dict(DEFAULTS)
    for name, value in _flatten(table):
        if name in RESERVED:
            remedy = f"use {RESERVED[name]}" if RESERVED[name] else "remove it"
            raise StreamerError(f"kafka.properties has {name}, which streamer sets itself; {remedy}")
        properties[name] = _fill(name, value) if isinstance(value, str) else value
    return properties


def request_limit(properties: Mapping[str, Any]) -> int | None:
    """Under kafka-python's name or librdkafka's."""
    for name in ("max.request.size", "message.max.bytes"):
        if name in properties:
            if not str(properties[name]).isdecimal() or int(properties[name]) < MIN_REQUEST_BYTES:
                raise StreamerError(f"kafka.properties: {name} must be a number from {MIN_REQUEST_BYTES}")
            return int(properties[name])
    return None


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted dotted name as nested tables."""
    for key, value in table.items():
        name = prefix + key.replace("_", ".")
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def _fill(name: str, text: str) -> str:
    def secret(reference: re.Match[str]) -> str:
        kind, place = reference.groups()
        try:
            return os.environ[place] if kind == "env" else Path(place).read_text().rstrip("\r\n")
        except KeyError:
            raise StreamerError(f"kafka.properties: {name} needs the variable {place}; set it") from None
        except OSError as error:
            raise StreamerError(f"kafka.properties: {name} needs {place}: {error.strerror}") from None

    return REFERENCE.sub(secret, text)
