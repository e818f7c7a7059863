"""Where a topic is, and where a key goes within it."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamer.errors import StreamerError

SERVER = r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::\d{1,5})?"
URL = re.compile(rf"kafka://({SERVER}(?:,{SERVER})*)/([A-Za-z0-9._-]{{1,249}})/?")


class Address(NamedTuple):
    servers: str  # Separated by commas.
    topic: str


def parse(url: str) -> Address:
    if "@" in url or "?" in url:  # Not shown: it may hold a password.
        raise StreamerError("a Kafka URL takes no login or options; put them in [kafka.properties]")
    if not (match := URL.fullmatch(url)):
        raise StreamerError(f"{url!r} does not name a Kafka topic; use kafka://HOST:PORT[,HOST:PORT]/TOPIC")
    return Address(*match.groups())


@lru_cache(maxsize=1 << 18)
def partition_of(key: str | bytes, partitions: int) -> int:
    """The partition that Kafka's Java producer picks for a key."""
    from kafka.partitioner import murmur2

    return (murmur2(key.encode() if isinstance(key, str) else key) & 0x7FFFFFFF) % partitions
