"""A part of the terminal that is redrawn in place, with log lines scrolling above it."""

import sys
from collections.abc import Callable

from rich.console import Console, Group, RenderableType
from rich.live import Live

FRAMES_PER_SECOND = 4


class Screen:
    """Calls `draw` from its own thread until it is closed, then erases what it drew."""

    def __init__(self, console: Console, draw: Callable[[], RenderableType]) -> None:
        self._live = Live(
            console=console,
            # End on an empty line: after a full one, an echoed ^C would wrap and spoil the erasing.
            get_renderable=lambda: Group(draw(), ""),
            refresh_per_second=FRAMES_PER_SECOND,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=sys.stderr.isatty(),  # Logs that go to a file stay there.
        )
        if console.is_interactive:
            self._live.start()

    def close(self) -> None:
        self._live.stop()
