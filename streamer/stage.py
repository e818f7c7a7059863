"""What the loops expect of a step between decoding and scoring."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

from streamer.batch import Batch


class Stage(Protocol):
    """What it gives must depend on its state and its points alone, never on how they were split into batches.

    On Kafka each partition has its own, which gets all the points of its keys, and may be replayed.
    One that holds nothing back inherits all but `process`.
    """

    name: str  # Its state is stored under this.

    def process(self, batch: Batch) -> Iterable[Batch]:
        """What to score now. It may hold points back, but hands on the batch's rejects and partition."""

    def patience(self) -> float:
        """The seconds of silence that it wants to hear of. Only this may read the clock."""
        return math.inf

    def tick(self, seconds: float) -> int:
        """Where its time would be after so long with no input. This changes nothing."""
        return 0

    def advance(self, tick: int, partition: int | None) -> Iterable[Batch]:
        """What to score now that the source, reachable and read to its end, was silent until `tick`."""
        return ()

    def forget(self, chosen: Callable[[str], bool]) -> None:
        """Drop all that it holds of the chosen keys."""
        return

    def finish(self) -> Iterable[Batch]:
        """All that was held back: the input has ended, and no state will be saved."""
        return ()

    def dump(self) -> bytes:
        return b""

    def load(self, state: bytes) -> None:
        """Raises StreamerError if the state does not fit the settings."""
        return
