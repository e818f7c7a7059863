"""The latest incidents of a stream, and their table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.batch import FIRING, RESOLVED, Reason, Results
from streamer.escape import printable

REMEMBERED = 50  # Of each kind, open and resolved. Bounds the memory, and the work per batch.


@dataclass(slots=True)
class Incident:
    key: str
    started: str
    peak: float = 0.0
    reasons: Sequence[Reason] = ()  # At the peak.
    open: bool = True


class IncidentBoard:
    def __init__(self) -> None:
        self.fired = 0
        self.open: dict[tuple[str, int], Incident] = {}  # By key and opening point, oldest first.
        self._resolved: list[Incident] = []

    def add(self, results: Results) -> None:
        batch, verdicts = results
        rows = np.flatnonzero((verdicts.anomaly | (verdicts.alert != 0)) & (verdicts.opened_point > 0))
        if not len(rows):
            return
        self.fired += int(np.count_nonzero(verdicts.alert[rows] == FIRING))
        # Group the rows by incident; lexsort is stable, so each group stays in input order.
        rows = rows[np.lexsort((verdicts.opened_point[rows], batch.key_index[rows]))]
        changes = np.diff(batch.key_index[rows]) | np.diff(verdicts.opened_point[rows])
        edges = np.r_[0, np.flatnonzero(changes) + 1, len(rows)]
        first, last = rows[edges[:-1]], rows[edges[1:] - 1]
        ended = verdicts.alert[last] == RESOLVED
        order = np.argsort(first)
        # Only the newest incidents can be shown, but those already on the board must be kept up to date.
        on_board = np.isin(verdicts.opened_point[first], [point for _, point in self.open])
        wanted = np.zeros(len(first), bool)
        wanted[order[ended[order]][-REMEMBERED:]] = wanted[order[~ended[order]][-REMEMBERED:]] = True
        for group in order[(wanted | on_board)[order]].tolist():
            identity = batch.key(first[group]), int(verdicts.opened_point[first[group]])
            if wanted[group] or identity in self.open:
                self._update(identity, results, rows[edges[group] : edges[group + 1]])
        for identity in list(self.open)[:-REMEMBERED]:
            del self.open[identity]
        del self._resolved[:-REMEMBERED]

    def newest(self) -> Iterator[Incident]:
        """Open incidents, then resolved ones; the latest of each first."""
        yield from reversed(self.open.values())
        yield from reversed(self._resolved)

    def _update(self, identity: tuple[str, int], results: Results, rows: np.ndarray) -> None:
        batch, verdicts = results
        if identity not in self.open:
            started = wording.moment(verdicts.opened_time[rows[0]], batch.offsets[rows[0]])
            self.open[identity] = Incident(identity[0], started)
        incident = self.open[identity]
        worst = rows[np.argmax(np.where(verdicts.anomaly[rows], verdicts.score[rows], 0))]
        if verdicts.anomaly[worst] and verdicts.score[worst] > incident.peak:
            incident.peak, incident.reasons = float(verdicts.score[worst]), results.why(worst)
        if verdicts.alert[rows[-1]] == RESOLVED:
            incident.open = False
            self._resolved.append(self.open.pop(identity))


def table(incidents: Sequence[Incident]) -> Table:
    """Users' names go in as Text, which rich does not read as markup."""
    keyed = any(incident.key for incident in incidents)
    grid = Table(box=None, header_style="dim", pad_edge=False, expand=True)
    grid.add_column(no_wrap=True)
    grid.add_column("Started (UTC)" if incidents[0].started[0].isdigit() else "Started", no_wrap=True)
    if keyed:
        grid.add_column("Key", no_wrap=True, max_width=24)
    grid.add_column("Peak", justify="right", no_wrap=True)
    grid.add_column("Why", ratio=1)
    for incident in incidents:
        grid.add_row(
            Text("firing", "bold red") if incident.open else Text("resolved", "green"),
            incident.started,
            *([Text(printable(incident.key), "bold")] if keyed else []),
            f"{incident.peak:.1f}" if incident.peak else "",
            Text(wording.explanation(incident.reasons)),
        )
    return grid
