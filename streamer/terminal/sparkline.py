"""A whole stream's scores in a few lines of text."""

import numpy as np
from numpy.typing import NDArray
from rich.text import Text

BLOCKS = " ▁▂▃▄▅▆▇█"


def blocks(heights: NDArray[np.float64], marked: NDArray[np.bool_], lines: int) -> Text:
    """One column per height from 0 to 1, red where marked, and a dot where it is NaN."""
    eighths = np.clip(np.ceil(heights * 8 * lines), 1, 8 * lines).tolist()
    rows = []
    for floor in range(8 * (lines - 1), -1, -8):
        row = Text()
        for top, mark in zip(eighths, marked.tolist(), strict=True):
            if np.isnan(top):
                row.append(" " if floor else "·", "dim")
            else:
                row.append(BLOCKS[int(min(max(top - floor, 0), 8))], "red" if mark else "cyan")
        rows.append(row)
    return Text("\n", no_wrap=True).join(rows)


class Sparkline:
    """The highest score in each run of `stride` points, and whether any was an anomaly.

    The stride doubles whenever the runs would not fit, until it reaches `max_stride`.
    From then on the oldest runs drop out, so that a long-lived stream still shows its present.
    When `max_stride` falls, as after catching up, the stride follows it.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.stride = 1
        self.points = 0  # Those that the runs cover.
        self.runs = np.empty((0, 2))  # The score, and 1 for an anomaly.

    def add(self, scores: NDArray[np.float64], anomalies: NDArray[np.bool_], max_stride: float) -> None:
        if self.stride > max(4 * max_stride, 1):
            self.stride //= 2
            self.points = len(self.runs) * self.stride
        while self.points + len(scores) > self.width * self.stride and self.stride < max_stride:
            self.runs = np.fmax.reduceat(self.runs, np.arange(0, len(self.runs), 2))
            self.stride *= 2
        room = -self.points % self.stride
        rows = np.column_stack([scores, anomalies])
        if room:
            self.runs[-1] = np.fmax(self.runs[-1], np.fmax.reduce(rows[:room], initial=np.nan))
        runs = np.concatenate([self.runs, np.fmax.reduceat(rows, np.arange(room, len(rows), self.stride))])
        self.runs = runs[-self.width :]
        self.points += len(scores) - (len(runs) - len(self.runs)) * self.stride
