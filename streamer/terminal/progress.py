"""A progress bar for long work on a file."""

import math
import time

from rich.console import Console, Group, RenderableType
from rich.progress_bar import ProgressBar as Bar
from rich.table import Table

from streamer import wording
from streamer.sink import Sink
from streamer.status import Status
from streamer.terminal.screen import Screen

QUIET_SECONDS = 0.5  # Work shorter than this shows no bar.


class ProgressBar(Sink):
    """Shows `status.points` and `status.input_progress` on stderr, if that is a terminal, until closed.

    It is a sink, but needs no writes: other work can update the status inside `contextlib.closing`.
    """

    def __init__(self, status: Status, label: str = "Scoring", console: Console | None = None) -> None:
        self._status, self._label = status, label
        self._began = time.monotonic()
        self._screen = Screen(console or Console(stderr=True), self.draw)

    def close(self) -> None:
        self._screen.close()

    def draw(self) -> RenderableType:
        seconds, share = time.monotonic() - self._began, self._status.input_progress
        if seconds < QUIET_SECONDS or not self._status.points:
            return Group()
        facts = wording.count(self._status.points, "point")
        if share:
            facts = f"{share:.0%}  {facts}  {wording.span(math.ceil(seconds * (1 - share) / share))} left"
        line = Table.grid(padding=(0, 2))
        line.add_row(self._label, bar(share), facts)
        return line


def bar(share: float | None, width: int = 24) -> Bar:
    """A bar that pulses where the share done is unknown."""
    total = None if share is None else 1
    return Bar(total, share or 0, width, complete_style="cyan", finished_style="cyan", pulse_style="cyan")
