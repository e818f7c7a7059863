"""The live view that `run` shows on a terminal in place of JSON."""

import math
import threading
import time
from collections import deque
from itertools import islice

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.batch import Results
from streamer.sink import Sink
from streamer.status import Status
from streamer.terminal.incidents import IncidentBoard, table
from streamer.terminal.progress import bar
from streamer.terminal.screen import Screen
from streamer.terminal.sparkline import Sparkline, blocks

MAX_WIDTH = 120
RATE_SECONDS = 5  # The rate shown is the mean over this long.
SPARKLINE_SECONDS = 60  # A live stream's sparkline covers at least this long.
SPARKLINE_LINES = 3
FULL_SCORE = 8  # The score that fills the sparkline's height.
MAX_INCIDENTS = 10


class LiveView(Sink):
    """A sink that draws on stdout from when it is made, and leaves a summary there when closed."""

    def __init__(self, status: Status, console: Console | None = None) -> None:
        self._status = status
        self._console = console or Console()
        self._lock = threading.Lock()
        self._points = self._anomalies = 0
        self._began = time.monotonic()
        self._rate = 0.0
        self._samples = deque([(self._began, 0)])
        self._sparkline = Sparkline(max(self._width() - 16, 8))
        self._board = IncidentBoard()
        self._closed = False
        self._screen = Screen(self._console, self.draw)

    def write(self, results: Results) -> None:
        verdicts = results.verdicts
        with self._lock:
            if not self._points:
                self._began = time.monotonic()
            self._points += len(results.batch)
            self._anomalies += int(verdicts.anomaly.sum())
            recent = math.inf
            if self._status.input_progress is None and time.monotonic() - self._began > RATE_SECONDS:
                recent = max(self._rate * SPARKLINE_SECONDS, 2 * len(results.batch))
            self._sparkline.add(verdicts.score, verdicts.anomaly, recent / self._sparkline.width)
            self._board.add(results)

    def close(self) -> None:
        self._screen.close()
        if self._points and not self._closed:
            self._console.print(self.draw(final=True))
            hint = "For JSON, pipe the output or add --to FILE. For pictures, use streamer report."
            self._console.print(Text(hint, "dim"))
        self._closed = True

    def draw(self, final: bool = False) -> RenderableType:
        facts = Table.grid(padding=(0, 2))
        facts.add_column(style="dim", width=9, no_wrap=True)
        facts.add_column()
        healths = [scorer.health() for scorer in self._status.scorers()]
        keys, warming = sum(h.keys for h in healths), sum(h.warming_up for h in healths)
        with self._lock:
            facts.add_row("Points", self._throughput(keys, final))
            if not final:
                self._add_progress(facts)
            if warming:
                share = sum(h.warm_up_progress * h.keys for h in healths) / keys
                note = f"{wording.count(warming, 'key')} learning what is normal" if keys > 1 else "learning"
                facts.add_row("Warm-up", _beside(bar(share), f"{share:.0%}  {note}; no scores until done"))
            if self._points and not (keys and warming == keys):
                scores, marked = self._sparkline.runs.T
                label = "\n" * (SPARKLINE_LINES - 1) + "Score"
                facts.add_row(label, blocks(scores / FULL_SCORE, marked > 0, SPARKLINE_LINES))
            open_now = sum(len(h.incidents) for h in healths) if healths else len(self._board.open)
            facts.add_row("Incidents", self._tally(open_now))
            if final:
                shown = list(islice(self._board.worst(), MAX_INCIDENTS))
            else:
                shown = list(islice(self._board.newest(), max(self._console.height - 15, 1)))[:MAX_INCIDENTS]
            parts: list[RenderableType] = [facts, "", table(shown)] if shown else [facts]
            if (more := self._board.fired - len(shown)) > 0:
                parts.append(
                    Text(f"and {more:,} more; these are the {'worst' if final else 'latest'}", "dim")
                )
        colour = "red" if open_now else "cyan"
        return Panel(
            Group(*parts), title="streamer", title_align="left", border_style=colour, width=self._width()
        )

    def _width(self) -> int:
        return min(self._console.width, MAX_WIDTH)

    def _throughput(self, keys: int, final: bool) -> Text:
        line = Text.assemble((f"{self._points:,}", "bold"))
        if keys > 1:
            line.append(f" from {keys:,} keys")
        if not final:
            now = time.monotonic()
            while len(self._samples) > 1 and self._samples[1][0] < now - RATE_SECONDS:
                self._samples.popleft()
            then, points = self._samples[0]
            self._samples.append((now, self._points))
            self._rate = rate = (self._points - points) / max(now - then, 1e-3)
            line.append(f"   {wording.number(rate)} a second" if rate else "   waiting for input")
            if lag := sum(self._status.lag.copy().values()):
                line.append(f"   {lag:,} behind")
        if rejected := sum(dict(self._status.rejected).values()):
            line.append(f"   {wording.count(rejected, 'record')} rejected", "yellow")
        return line

    def _add_progress(self, facts: Table) -> None:
        status = self._status
        if status.restoring and status.restore_progress:
            facts.add_row(
                "Restoring", _beside(bar(status.restore_progress), f"{status.restore_progress:.0%}")
            )
        if status.input_progress is not None:
            facts.add_row("Read", _beside(bar(status.input_progress), f"{status.input_progress:.0%}"))

    def _tally(self, open_now: int) -> Text:
        line = Text.assemble((f"{open_now:,} open", "bold red") if open_now else ("none open", "green"))
        if self._anomalies:
            anomalies = wording.count(self._anomalies, "anomalous point")
            line.append(f"   {self._board.fired:,} fired   {anomalies}")
        return line


def _beside(*parts: RenderableType) -> Table:
    line = Table.grid(padding=(0, 2))
    line.add_row(*parts)
    return line
