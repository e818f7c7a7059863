"""What `models list` and `models show` print."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.logs import printable

if TYPE_CHECKING:
    from streamer.admin.summary import KeySummary

NO_KEY = "(no key)"


def table(summaries: Sequence[KeySummary], console: Console) -> None:
    """Plain columns, since there may be very many, and a key is there to be copied whole."""
    rows = [("KEY", "FEATURES", "POINTS", "AGE", "LAST POINT (UTC)", "STATE")]
    for each in summaries:
        counts = f"{len(each.features):,}", f"{each.points:,}"
        rows.append(
            (printable(each.key) or NO_KEY, *counts, _age(each), _when(each.last_point), _state(each))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    console.file.writelines("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def show(summaries: Sequence[KeySummary], console: Console) -> None:
    for each in summaries:
        title = Text.assemble(
            (printable(each.key) or NO_KEY, "bold"), ": ", (_state(each), "red" * bool(each.incident))
        )
        facts = wording.count(each.points, "point")
        if each.step_seconds:
            facts += f", one each {wording.span(each.step_seconds)} for about {_age(each)}"
        if each.last_point:
            facts += f"; the last at {_when(each.last_point)} UTC"
        grid = Table(box=None, pad_edge=False, header_style="dim")
        for heading in ("Feature", "Expected", "Normal range", "Periods"):
            grid.add_column(heading, overflow="fold")
        for name, feature in each.features.items():
            expected, low, high = (
                "" if value is None else wording.number(value, 4)
                for value in (feature.expected, feature.low, feature.high)
            )
            periods = ", ".join(map(wording.span, feature.periods_seconds))
            label = Text(printable(name) + " (a rate)" * feature.counter)
            grid.add_row(label, expected, f"{low} to {high}" * bool(low), periods)
        console.print(title, Text(facts), sep="\n", soft_wrap=True)
        console.print(grid, "")


def _age(summary: KeySummary) -> str:
    return wording.span(summary.age_seconds) if summary.age_seconds else "-"


def _when(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if time else "-"


def _state(summary: KeySummary) -> str:
    state = "warming up" if summary.warming_up else "normal"
    if incident := summary.incident:
        state = f"incident {incident.id}"
        state += f" in {printable(', '.join(incident.features))}" * bool(incident.features)
        state += f" since {_when(incident.started)}" * bool(incident.started)
    return state + f", muted until {_when(summary.muted_until)}" * bool(summary.muted_until)
