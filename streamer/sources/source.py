"""What the commands expect of a source."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from streamer.settings import Settings

if TYPE_CHECKING:
    from streamer.batch import Batch
    from streamer.formats.sample import Sample


class Source(ABC):
    """Making one opens nothing. `read` moves `position` and `progress` past a batch, then yields it."""

    position_name: str  # In the state folder. Each kind has its own, as it alone can read it.
    partitioned: ClassVar[bool] = False  # A group of processes shares it, in a loop that keeps its own state.
    has_history: ClassVar[bool] = False  # It begins with a backlog, which is worth a progress bar.
    default_time: ClassVar[str] = ""  # What dates a point that has no time field, in words.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.name = settings.input.source  # For titles, so it must hold no secret.
        self.labels: Mapping[str, str] = {}  # For its alerts.
        self.finite = False  # Whether it has an end, so that a run stopped before it is unfinished.
        self.keyboard = False  # Whether it would wait for someone to type.
        self.pushed = False  # Whether a pause in it means that nothing was sent, as with a pipe.
        self.position = b""  # Where `read` goes on from. The loop saves it with the models, and restores it.
        self.inferred_key: tuple[str, ...] | None = None  # Of a long table. It is saved and restored too.
        self.resumed = False  # Whether an earlier run took points from it, so that it may have none left.
        self.progress: float | None = None  # The share that has been read, if that is known.

    def resume(self, position: bytes) -> bool:
        """Go on from a stored position, or from none. Only a run that saves its state calls this.

        Returns whether `read` will repeat all that the last run read after that position.
        """
        self.position, self.resumed = position, bool(position)
        return False

    @abstractmethod
    def read(self, stop: threading.Event, *, follow: bool) -> Iterator["Batch"]:
        """The batches, until `stop` is set. Unless asked to `follow` the present, it must end by itself."""

    @abstractmethod
    def sample(self) -> "Sample":
        """A few records, for `streamer check`. It leaves no trace."""
