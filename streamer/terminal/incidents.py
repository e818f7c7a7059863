"""The latest and the worst incidents of a stream, and their table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.batch import FIRING, Reason, Results
from streamer.history.incidents import find
from streamer.logs import printable

REMEMBERED = 50  # Of each kind: open, latest and worst. Bounds the memory, and the work per batch.


@dataclass(slots=True)
class Incident:
    key: str
    position: int  # Among all the points of this run.
    started: str
    peak: float = 0.0
    reasons: Sequence[Reason] = ()  # At the peak.
    open: bool = True


class IncidentBoard:
    def __init__(self) -> None:
        self.fired = self._points = 0
        self.open: dict[tuple[str, int], Incident] = {}  # By key and opening point, oldest first.
        self._resolved: list[Incident] = []
        self._worst: list[Incident] = []  # Among the resolved.

    def add(self, results: Results) -> None:
        batch, verdicts = results
        self._points += len(batch)
        if not (verdicts.anomaly.any() or verdicts.alert.any()):
            return
        columns = (verdicts.score, verdicts.anomaly, verdicts.alert, verdicts.opened_point)
        found = find(batch.key_index, *columns)
        self.fired += int(np.count_nonzero(verdicts.alert[found.first] == FIRING))
        # Only the newest and the worst can be shown, but those on the board must be kept up to date.
        wanted = np.zeros(len(found.first), np.bool_)
        for kind in (found.resolved, ~found.resolved):
            wanted[np.flatnonzero(kind)[-REMEMBERED:]] = True
        wanted[np.argsort(verdicts.score[found.peak])[-REMEMBERED:]] = True
        opened = verdicts.opened_point[found.first]
        for index in np.flatnonzero(wanted | np.isin(opened, [point for _, point in self.open])).tolist():
            identity = batch.key(found.first[index]), int(opened[index])
            if wanted[index] or identity in self.open:
                self._update(identity, results, found.first[index], found.peak[index])
                if found.resolved[index]:
                    self.open[identity].open = False
                    self._worst.append(self.open[identity])
                    self._resolved.append(self.open.pop(identity))
        for identity in list(self.open)[:-REMEMBERED]:
            del self.open[identity]
        self._resolved.sort(key=lambda incident: incident.position)
        self._worst.sort(key=lambda incident: incident.peak)
        del self._resolved[:-REMEMBERED], self._worst[:-REMEMBERED]

    def newest(self) -> Iterator[Incident]:
        """Open incidents, then resolved ones; the latest of each first."""
        yield from reversed(self.open.values())
        yield from reversed(self._resolved)

    def worst(self) -> Iterator[Incident]:
        """Open incidents, then resolved ones; the worst of each first."""
        yield from sorted(self.open.values(), key=lambda incident: -incident.peak)
        yield from reversed(self._worst)

    def _update(self, identity: tuple[str, int], results: Results, first: int, peak: int) -> None:
        batch, verdicts = results
        if identity not in self.open:
            started = wording.moment(verdicts.opened_time[first], batch.offsets[first])
            if verdicts.alert[first] != FIRING and np.isnat(verdicts.opened_time[first]):
                started = f"before {started}"
            self.open[identity] = Incident(identity[0], self._points - len(batch) + first, started)
        incident = self.open[identity]
        if verdicts.anomaly[peak] and verdicts.score[peak] > incident.peak:
            incident.peak, incident.reasons = float(verdicts.score[peak]), results.why(peak)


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
