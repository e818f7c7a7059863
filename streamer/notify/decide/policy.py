"""What all partitions share: the rules, the events, and the labels of alerts."""

import logging
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase

import msgspec
import numpy as np

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.key_labels import with_parts
from streamer.notify.alert import Alert
from streamer.notify.decide.events import Events
from streamer.rulebook import SECOND, Mute, Rulebook
from streamer.settings import Settings
from streamer.settings.keys import OWN_LABELS

log = logging.getLogger(__name__)

WITHHOLDING = {
    "history": "an incident opened over notify.max_age_seconds ago; such incidents page only if they last",
    "limit": "notify.max_alerts alerts are open; more page as these close or fall silent",
    "muted": "a key is muted or in maintenance; its incident pages only if it outlasts that",
}


class Policy:
    def __init__(self, settings: Settings, source_labels: Mapping[str, str]) -> None:
        self.withheld = Counter(dict.fromkeys(WITHHOLDING, 0))
        self.events = Events(settings.notify.event_seconds, " ".join(source_labels.values()))
        self._source_labels = source_labels
        self._muted: dict[int | None, Rulebook] = {}  # The rules of each partition that has mutes.
        self.reload(settings)

    def reload(self, settings: Settings) -> None:
        for name in settings.notify.label_fields:
            if not any(name == kept or fnmatchcase(name, kept) for kept in settings.input.keep):
                raise StreamerError(f"notify.label_fields has {name!r}, which is not kept; add it to --keep")
        notify, chosen = settings.notify, settings.input
        delay = (
            chosen.window_seconds + chosen.lateness_seconds if chosen.window else 0
        )  # From a window's start.
        self.settings = msgspec.structs.replace(
            notify,
            max_age_seconds=notify.max_age_seconds + delay,
            expire_seconds=notify.expire_seconds + delay,
        )
        self.rules = Rulebook(settings)
        self._muted = {partition: Rulebook(settings, old.mutes) for partition, old in self._muted.items()}

    def mute(self, partition: int | None, mutes: tuple[Mute, ...]) -> None:
        self._muted[partition] = Rulebook(self.rules.settings, mutes)
        if not mutes:
            del self._muted[partition]

    def is_quiet(self, partition: int | None, key: str, now: float, *, timed: bool) -> bool:
        """Whether the key must not page now. If its points are `timed`, the scorer has kept its windows."""
        if (rules := self._muted.get(partition, self.rules)).plain:
            return False
        profile, mute = rules.find(key)
        if mute and now < mute.until:
            return True
        return not timed and bool(
            profile.maintenance and profile.in_maintenance(np.array([int(now * SECOND)]))[0]
        )

    def paged(self, alert: Alert) -> Alert:
        return msgspec.structs.replace(alert, event=self.events.join(alert))

    def labels(
        self,
        name: str,
        key: str,
        *,
        score: float = 0,
        feature: str = "",
        fields: Mapping[str, str] | None = None,
    ) -> dict[str, str]:
        """Which name a part of the key gets never depends on its value."""
        severity = "critical" if score >= self.settings.critical_score else "warning"
        labels = {"severity": severity, **self._source_labels, **self.settings.labels}
        taken = {
            *OWN_LABELS,
            *labels,
            *(n for rule in self.rules.settings.keys.values() for n in rule.labels),
        }
        labels |= self.rules.find(key).profile.labels | {"alertname": name, "key": key, "feature": feature}
        return with_parts(labels, self.rules.labels(key) | dict(fields or {}), taken)

    def fields(self, batch: Batch, row: int) -> dict[str, str]:
        """The kept fields of a point that are to be labels."""
        if batch.kept is None or not (wanted := self.settings.label_fields):
            return {}
        cells = batch.kept.row(row, named=True).items()
        return {n: _text(c) for n, c in cells if any(n == p or fnmatchcase(n, p) for p in wanted) and c}

    def withhold(self, reason: str) -> None:
        self.withheld[reason] += 1
        if self.withheld[reason] == 1:
            log.warning(WITHHOLDING[reason])


def _text(cell: str) -> str:
    """A kept value is JSON."""
    return msgspec.json.decode(cell) if cell.startswith('"') else "" if cell == "null" else cell
