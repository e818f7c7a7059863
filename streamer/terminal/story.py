"""A short recording of one feature, as a chart and a list of its incidents."""

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.logs import printable
from streamer.report.recording import Recording

HEIGHT = 10  # Lines of the chart.
GUTTER = 7
# A Braille character is a grid of dots, four high and two wide. These are their bits.
DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
BRAILLE = 0x2800


def tell(recording: Recording, threshold: float, console: Console) -> None:
    values = recording.values(np.arange(len(recording.key)), recording.features[:1])[0][:, 0]
    width = max(console.width - GUTTER - 1, 24)
    console.print(Text.assemble("\n", (printable(recording.features[0]), "bold")))
    console.print(_chart(values, recording.anomaly, width), _ruler(recording, width), sep="\n", crop=True)
    found = recording.incidents
    summary = f"{wording.count(len(found.first), 'incident')} in {wording.count(len(values), 'point')}"
    console.print(Text.assemble("\n", (summary, "bold")))
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("", "Started (UTC)", "Lasted", "Score", "Why"):
        table.add_column(heading, justify="right" if heading in ("Lasted", "Score") else "left")
    for number, (first, peak, last) in enumerate(
        zip(found.first, found.peak, found.last_anomaly, strict=True)
    ):
        seconds = (recording.times[last] - recording.times[first]) / np.timedelta64(1, "s")
        table.add_row(
            Text(str(number + 1), "bold red"),
            wording.moment(recording.times[first], recording.offsets[first])[:-3],
            wording.span(seconds) if seconds else "1 point",
            f"{recording.score[peak]:.1f}",
            Text(wording.explanation(recording.why(peak))),
        )
    console.print(table)
    odds = f"{10**threshold:,.0f}"
    meaning = f"An anomaly scores {threshold:g} or more, as at most about one normal point in {odds} does."
    console.print(Text(meaning, "dim"))


def _chart(values: np.ndarray, anomaly: np.ndarray, width: int) -> Text:
    low, high = np.nanmin(values), np.nanmax(values)
    x = np.arange(len(values)) * 2 * width // len(values)
    y = np.rint((high - values) / (high - low) * (4 * HEIGHT - 1))
    # Each point is joined to the one before it by an upright stroke.
    before, levels = np.r_[y[0], y[:-1]], np.arange(4 * HEIGHT)[:, None]
    level, point = np.nonzero((levels >= np.fmin(y, before)) & (levels <= np.fmax(y, before)))
    cells, red = np.full((HEIGHT, width), BRAILLE), np.zeros((HEIGHT, width), np.bool_)
    np.bitwise_or.at(cells, (level // 4, x[point] // 2), DOTS[level % 4, x[point] % 2])
    np.logical_or.at(red, (level // 4, x[point] // 2), anomaly[point])
    ticks, lines = {0: wording.number(high), HEIGHT - 1: wording.number(low)}, []
    for row in range(HEIGHT):
        label = f"{ticks.get(row, ''):>{GUTTER - 2}} {'┤' if row in ticks else '│'}"
        marks = zip(cells[row].tolist(), red[row].tolist(), strict=True)
        dots = [(chr(cell) if cell != BRAILLE else " ", "red" if hot else "cyan") for cell, hot in marks]
        lines.append(Text.assemble((label, "dim"), *dots))
    return Text("\n").join(lines)


def _ruler(recording: Recording, width: int) -> Text:
    """Each incident's number under its start, then the first and last dates."""
    numbers = ""
    for number, row in enumerate(recording.incidents.first.tolist()):
        numbers = f"{numbers} ".ljust(GUTTER + row * width // len(recording.key)) + str(number + 1)
    first, last = np.datetime_as_string(recording.times[[0, -1]], unit="D")
    dates = " " * GUTTER + first + last.rjust(width - len(first))
    return Text.assemble((numbers, "bold red"), "\n", (dates, "dim"))
