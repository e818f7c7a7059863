"""Notices tables of `features` and `keys` that apply to nothing, which a slip in the name would hide."""

import logging
import time
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from streamer.batch import Results
from streamer.logs import printable
from streamer.rulebook import Rulebook
from streamer.settings import Settings
from streamer.settings.convert import nearest
from streamer.settings.patterns import KeyPattern
from streamer.sink import Sink

log = logging.getLogger(__name__)

# A feature may come late, so a stream gets this long, by either measure, to show it.
PATIENCE_POINTS = 10_000
PATIENCE_SECONDS = 60.0


def unmatched(tables: Iterable[str], features: Collection[str]) -> list[str]:
    """A complaint about each table whose name or pattern fits none of the features."""
    complaints = []
    for table in tables:
        if table not in features and not any(fnmatchcase(name, table) for name in features):
            lowered = {name.lower(): name for name in features}
            close = nearest(table.lower(), lowered)
            remedy = f"did you mean {lowered[close]!r}?" if close else "use a feature's name or a pattern"
            complaints.append(f'[features."{table}"] matches no feature seen so far; {remedy}')
    return complaints


class RuleWatch(Sink):
    """A sink that warns once: when its patience or the input ends."""

    def __init__(self, settings: Settings) -> None:
        self._tables = [
            *settings.features,
            *(name for rule in settings.keys.values() for name in rule.features),
        ]
        self._patterns = [KeyPattern(text) for text, rule in settings.keys.items() if not rule.drop]
        self._labels = Rulebook(settings).labels
        self._features: set[str] = set()
        self._points = 0
        self._deadline = 0.0

    def write(self, results: Results) -> None:
        if not ((self._tables or self._patterns) and len(results.batch)):
            return
        self._features.update(results.batch.features)
        keys = results.batch.keys
        self._patterns = [
            each for each in self._patterns if not any(each.matches(k, self._labels) for k in keys)
        ]
        self._points += len(results.batch)
        self._deadline = self._deadline or time.monotonic() + PATIENCE_SECONDS
        if self._points >= PATIENCE_POINTS or time.monotonic() >= self._deadline:
            self._warn()

    def close(self) -> None:
        if self._points:
            self._warn()

    def _warn(self) -> None:
        for complaint in unmatched(self._tables, self._features):
            log.warning("%s", printable(complaint))
        for pattern in self._patterns:
            log.warning('[keys."%s"] matches no key seen so far', printable(pattern.text))
        self._tables, self._patterns = [], []
