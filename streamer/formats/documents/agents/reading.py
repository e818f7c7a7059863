"""What an agent's record comes down to."""

from collections.abc import Callable
from typing import Any, NamedTuple

Document = dict[str, Any]


class Reading(NamedTuple):
    format: str
    values: Document
    series: str | None = None
    time: Any = None
    tags: Document = {}  # noqa: RUF012 - For --key and --keep to name; never learned, never changed.
    counters: tuple[str, ...] = ()  # Patterns that name the cumulative values.


class Shape(NamedTuple):
    fields: frozenset[str]  # That a record must have at its top.
    read: Callable[[Document], list[Reading] | None]  # None if the record is something else after all.


def section(document: Document, name: str) -> Document:
    """The object under `name`; empty if there is none."""
    return value if type(value := document.get(name)) is dict else {}
