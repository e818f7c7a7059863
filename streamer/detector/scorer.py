"""Scores batches: finds each key's model and runs the compiled kernel over them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from streamer.batch import Batch, Verdicts
from streamer.detector.views import Health, Portrait
from streamer.settings import Settings


class Store(Protocol):
    """Where models wait, as records, while they are not in memory."""

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """The newest records of those `keys` that have one, shelved ones included."""

    def shelve(self, records: Mapping[str, bytes]) -> None:
        """Keep evicted models that changed since the last snapshot; they belong to the next one."""


class Scorer:
    """One model per key. Only `health` may be called from a second thread.

    `max_bytes` starts at `state.max_memory_mib` and may be changed between batches.
    """

    max_bytes: int

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        """Compile the kernels, or load them from the cache."""
        raise NotImplementedError

    def score(self, batch: Batch, *, expected: bool = False) -> Verdicts:
        """Score each point, then learn from it unless `state.frozen`. Releases the GIL."""
        raise NotImplementedError

    def snapshot(self) -> Iterator[tuple[str, bytes]]:
        """(key, record) of each model in memory that changed since it was last yielded or loaded."""
        raise NotImplementedError

    def load(self, records: Mapping[str, bytes]) -> None:
        """Raises StreamerError if a record is damaged, too new, or does not fit the settings."""
        raise NotImplementedError

    def keys(self) -> list[str]:
        raise NotImplementedError

    def portrait(self, key: str) -> Portrait:
        raise NotImplementedError

    def health(self) -> Health:
        raise NotImplementedError
