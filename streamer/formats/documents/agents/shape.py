"""What a format's reader is, and what it gives."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from streamer.formats.points import AgentSeries

Document = dict[str, Any]
# A point: its series, its time as written, and its fields' names and values. A dict will do for the names.
Reading = tuple[AgentSeries, Any, Collection[str], Iterable[Any]]

NO_TAGS = msgspec.Raw(b"null")

# For the function that makes an `AgentSeries` from the parts of a record that name it.
remembered = lru_cache(maxsize=2**17)


class Shape(NamedTuple):
    """One way in which a format writes a record.

    `read` raises `msgspec.ValidationError` if the record is something else after all, and `Fault` if it
    is damaged. It runs for every record, so it leaves what it can to a `remembered` function.
    """

    marks: frozenset[tuple[str, type]] | re.Pattern[bytes]  # Top fields of JSON, or how other records start.
    read: Callable[[bytes], list[Reading]]


def having(**fields: type) -> frozenset[tuple[str, type]]:
    return frozenset(fields.items())


def section(document: Document, name: str) -> Document:
    """The object under `name`; empty if there is none."""
    return value if type(value := document.get(name)) is dict else {}


def tags_in(text: bytes) -> Document:
    """From the JSON of an object that was left unparsed."""
    return msgspec.json.decode(text, type=Document | None) or {}
