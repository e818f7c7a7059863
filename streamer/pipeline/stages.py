"""The steps between decoding and scoring. Both loops and the offline commands run them."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import msgspec

from streamer.batch import Batch
from streamer.pipeline.drop import Drop
from streamer.settings import Settings


class Stage(Protocol):
    """What it gives must depend on its state and its points alone, never on how they were split into batches.

    On Kafka each partition has its own, which gets all the points of its keys, and may be replayed.
    """

    name: str  # Its state is stored under this.

    def process(self, batch: Batch) -> Iterable[Batch]:
        """What to score now. It may hold points back, but hands on the batch's rejects and partition."""

    def finish(self) -> Iterable[Batch]:
        """All that was held back: the input has ended, and no state will be saved."""

    def dump(self) -> bytes: ...

    def load(self, state: bytes) -> None:
        """Raises StreamerError if the state does not fit the settings."""


def configured(settings: Settings) -> list[Stage]:
    """The stages that the settings ask for, in order."""
    return [Drop(settings)] if any(rule.drop for rule in settings.keys.values()) else []


class Stages:
    """The configured stages as one, going on from an earlier `dump`."""

    def __init__(self, settings: Settings, stored: bytes | None = None) -> None:
        self._start(settings, stored)

    def reload(self, settings: Settings) -> None:
        """Go on under new rules."""
        self._start(settings, self.dump())

    def _start(self, settings: Settings, stored: bytes | None) -> None:
        self._stages = configured(settings)
        states = msgspec.msgpack.decode(stored, type=dict[str, bytes]) if stored else {}
        for stage in self._stages:
            if stage.name in states:
                stage.load(states[stage.name])

    def process(self, batches: Iterable[Batch], *, last: bool = False) -> Iterator[Batch]:
        """With `last`, the stages then finish."""
        for stage in self._stages:
            batches = _through(stage, batches, last)
        return iter(batches)

    def dump(self) -> bytes:
        states = {stage.name: stage.dump() for stage in self._stages}
        return msgspec.msgpack.encode(states) if states else b""


def _through(stage: Stage, batches: Iterable[Batch], last: bool) -> Iterator[Batch]:
    for batch in batches:
        yield from stage.process(batch)
    if last:
        yield from stage.finish()
