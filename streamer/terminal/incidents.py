"""The latest and the worst incidents of a stream, and their table."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.batch import Results
from streamer.incidents import Incident, Incidents
from streamer.logs import printable

REMEMBERED = 50  # Of each kind: open, latest and worst. Bounds the memory, and the work per batch.
STYLES = {"firing": "bold red", "escalated": "bold reverse red", "recovered": "green", "adapted": "yellow"}


class IncidentBoard:
    def __init__(self) -> None:
        self.fired = self._points = 0
        self.open: dict[str, Incident] = {}  # By id, oldest first.
        self._resolved: list[Incident] = []
        self._worst: list[Incident] = []  # Among the resolved.

    def add(self, results: Results) -> None:
        found = Incidents(results, self._points)
        self._points += len(results.batch)
        if not len(found):
            return
        self.fired += int(np.count_nonzero(found.fired))
        # Only the newest and the worst can be shown, but those on the board must be kept up to date.
        wanted = np.zeros(len(found), np.bool_)
        for kind in (found.resolved, ~found.resolved):
            wanted[np.flatnonzero(kind)[-REMEMBERED:]] = True
        wanted[np.argsort(results.verdicts.score[found.peak])[-REMEMBERED:]] = True
        wanted &= found.resolved | (found.anomalies > 0)
        shown = {incident.key for incident in self.open.values()}
        for number in np.flatnonzero(wanted | found.of_keys(shown)).tolist():
            part = found[number]
            if part.id in self.open:
                self.open[part.id].extend(part)
            elif wanted[number]:
                self.open[part.id] = part
            if part.resolved and (incident := self.open.pop(part.id, None)):
                self._worst.append(incident)
                self._resolved.append(incident)
        for id_ in list(self.open)[:-REMEMBERED]:
            del self.open[id_]
        self._resolved.sort(key=lambda incident: incident.first.row)
        self._worst.sort(key=_height)
        del self._resolved[:-REMEMBERED], self._worst[:-REMEMBERED]

    def newest(self) -> Iterator[Incident]:
        """Open incidents, then resolved ones; the latest of each first."""
        yield from reversed(self.open.values())
        yield from reversed(self._resolved)

    def worst(self) -> Iterator[Incident]:
        """Open incidents, then resolved ones; the worst of each first."""
        yield from sorted(self.open.values(), key=_height, reverse=True)
        yield from reversed(self._worst)


def _height(incident: Incident) -> float:
    return incident.peak.score if incident.anomalies else 0.0


def _started(incident: Incident) -> str:
    unknown = not incident.fired and np.isnat(incident.opened)
    return "before " * bool(unknown) + wording.moment(incident.opened, incident.first.offset)


def account(incident: Incident) -> str:
    """Why it fired and, on lines of their own, how it last escalated and what it was left at."""
    if not incident.escalations or not incident.fired:
        lines = [wording.explanation(incident.peak.why)]
    else:
        latest = wording.explanation(incident.escalations[-1].why)
        lines = [wording.explanation(incident.first.why), f"then {latest}"]
    return "\n".join(filter(None, [*lines, wording.new_levels(incident.levels)]))


def table(incidents: Sequence[Incident]) -> Table:
    """Users' names go in as Text, which rich does not read as markup."""
    keyed = any(incident.key for incident in incidents)
    grid = Table(box=None, header_style="dim", pad_edge=False, expand=True)
    grid.add_column(no_wrap=True)
    grid.add_column("Started" if np.isnat(incidents[0].opened) else "Started (UTC)", no_wrap=True)
    if keyed:
        grid.add_column("Key", no_wrap=True, max_width=24)
    grid.add_column("Peak", justify="right", no_wrap=True)
    grid.add_column("Why", ratio=1)
    for incident in incidents:
        grid.add_row(
            Text(incident.status, STYLES[incident.status]),
            _started(incident),
            *([Text(printable(incident.key), "bold")] if keyed else []),
            f"{incident.peak.score:.1f}" if incident.anomalies else "",
            Text(account(incident)),
        )
    return grid
