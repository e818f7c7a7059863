"""A short recording of one feature, as a chart and a list of its incidents."""

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.logs import printable
from streamer.report.recording import Recording
from streamer.terminal.incidents import account

HEIGHT = 9  # Lines of the chart.
GUTTER = 7


def tell(recording: Recording, threshold: float, console: Console) -> None:
    values = recording.values(np.arange(len(recording.key)), recording.features[:1])[0][:, 0]
    width = max(console.width - GUTTER - 1, 24)
    console.print(Text.assemble("\n", (printable(recording.features[0]), "bold")))
    console.print(_chart(values, recording.anomaly, width), _ruler(recording, width), sep="\n", crop=True)
    found = recording.incidents
    summary = f"{wording.count(len(found), 'incident')} in {wording.count(len(values), 'point')}"
    console.print(Text.assemble("\n", (summary, "bold")))
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("", "Started (UTC)", "Lasted", "Score", "Why"):
        table.add_column(heading, justify="right" if heading in ("Lasted", "Score") else "left")
    for number, incident in enumerate(found):
        seconds = (recording.times[incident.last_anomaly] - incident.first.time) / np.timedelta64(1, "s")
        table.add_row(
            Text(str(number + 1), "bold red"),
            wording.moment(incident.first.time, incident.first.offset)[:-3],
            wording.span(seconds) if seconds else "1 point",
            f"{incident.peak.score:.1f}",
            Text(account(incident)),
        )
    console.print(table)
    console.print(
        f"\nThe first {np.argmax(~np.isnan(recording.score))} points only teach it what is normal. "
        f"After that, a score of {threshold:g} or more is an anomaly: at most about one normal point in "
        f"{10**threshold:,.0f} scores so high. Anomalies close together make one incident, with one alert.",
        style="dim",
    )


def _chart(values: np.ndarray, anomaly: np.ndarray, width: int) -> Text:
    """Each column shows the most unusual of its points, and is red if any is an anomaly."""
    columns = np.split(np.arange(len(values)), np.arange(1, width) * len(values) // width)
    unusual = np.nan_to_num(np.abs(values - np.nanmedian(values)), nan=-1)
    shown = np.array([values[rows[unusual[rows].argmax()]] for rows in columns])
    low, high = np.nanmin(shown), np.nanmax(shown)
    steps = np.rint((np.nanmedian(shown) - shown) / (high - low) * (HEIGHT - 1))  # Noise stays on one line.
    levels = np.minimum(steps - np.nanmin(steps), HEIGHT - 1).tolist()
    hot = [anomaly[rows].any() for rows in columns]
    ticks, lines = {0: wording.number(high), HEIGHT - 1: wording.number(low)}, []
    for row in range(HEIGHT):
        line = Text()
        line.append(f"{ticks.get(row, ''):>{GUTTER - 2}} {'┤' if row in ticks else '│'}", "dim")
        for column, level in enumerate(levels):
            before = column - 1 if column and not np.isnan(levels[column - 1]) else column
            red = hot[column] or (hot[before] and levels[before] != level)
            line.append(_stroke(row, levels[before], level), "bold red" if red else "cyan")
        lines.append(line)
    return Text("\n").join(lines)


def _stroke(row: int, start: float, end: float) -> str:
    """The part in `row` of a line that comes in at the row `start` and leaves at the row `end`."""
    if np.isnan(end):
        return " "
    if row == start:
        return "─" if start == end else "╮" if end > start else "╯"
    if row == end:
        return "╰" if end > start else "╭"
    return "│" if min(start, end) < row < max(start, end) else " "


def _ruler(recording: Recording, width: int) -> Text:
    """Each incident's number under its start, then the first and last dates."""
    numbers = ""
    for number, row in enumerate(incident.first.row for incident in recording.incidents):
        numbers = f"{numbers} ".ljust(GUTTER + row * width // len(recording.key)) + str(number + 1)
    first, last = np.datetime_as_string(recording.times[[0, -1]], unit="D")
    dates = " " * GUTTER + first + last.rjust(width - len(first))
    return Text.assemble((numbers, "bold red"), "\n", (dates, "dim"))
