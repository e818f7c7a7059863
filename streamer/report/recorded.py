"""What a deployment wrote to its topic of scores, put in the place of verdicts that were worked out again."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np

from streamer.batch import (
    ALERT_NAMES,
    CAUSE_NAMES,
    KIND_NAMES,
    MAX_REASONS,
    Batch,
    Messages,
    Results,
    Verdicts,
)
from streamer.detector.runner import blank_verdicts

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_ALERTS, _CAUSES = ({name: code for code, name in names.items()} for names in (ALERT_NAMES, CAUSE_NAMES))


class _Reason(msgspec.Struct, gc=False):
    feature: str
    value: float | None
    expected: float | None
    share: float | None
    kind: str


class _Band(msgspec.Struct, gc=False):
    value: float | None
    expected: float | None
    low: float | None
    high: float | None


class _Record(msgspec.Struct):
    offset: int
    time: datetime
    anomaly: bool
    partition: int = 0
    key: str = ""
    score: float | None = None
    alert: str = ""
    cause: str = ""
    incident: str = ""
    why: list[_Reason] = []
    bands: dict[str, _Band] | None = None


_decode = msgspec.json.Decoder(_Record).decode


class RecordedScores:
    """Records are matched to points by key and time and, where those repeat, in order."""

    def __init__(self, messages: Iterable[Messages], keys: Container[str] | None) -> None:
        self.ids: dict[tuple[str, int], str] = {}  # Of incidents, by key and the time at which they opened.
        self.banded = True  # Whether every record has bands.
        self._records: dict[tuple[str, int], deque[tuple[_Record, int | None]]] = defaultdict(deque)
        opened: dict[str, int] = {}
        seen = set()
        for value in (value for some in messages for value in some.values):
            with suppress(ValueError, TypeError):  # Something else shares the topic.
                record = _decode(value or b"")
                key, time = record.key, (record.time - _EPOCH) // _MICROSECOND
                # Without transactions, a crash repeats records.
                if (keys is not None and key not in keys) or (digest := hash(value)) in seen:
                    continue
                seen.add(digest)
                if record.alert == "firing" or (record.alert and key not in opened):
                    opened[key], self.ids[key, time] = time, record.incident
                self._records[key, time].append((record, opened.get(key)))
                self.banded &= record.bands is not None
                if record.alert == "resolved":
                    del opened[key]

    def __bool__(self) -> bool:
        return bool(self._records)

    def replace(self, results: Results) -> Results:
        """A point that has no record has no score. Bands that were not recorded stay as they are."""
        batch, again = results
        kept = {name: getattr(again, name) for name in ("observed", "expected", "low", "high")}
        verdicts = blank_verdicts(batch, expected=False)._replace(**kept)
        for row, time in enumerate(batch.times.view(np.int64).tolist()):
            if found := self._records.get((batch.key(row), time)):
                _fill(verdicts, batch, row, *found.popleft())
        return Results(batch, verdicts)


def _fill(v: Verdicts, batch: Batch, row: int, record: _Record, opened: int | None) -> None:
    """NumPy stores None as NaN."""
    v.score[row], v.anomaly[row] = record.score, record.anomaly
    v.alert[row], v.cause[row] = _ALERTS.get(record.alert, 0), _CAUSES.get(record.cause, 0)
    if opened is not None:  # Records do not count a key's points, but any number tells incidents apart.
        v.opened_point[row], v.opened_time[row] = abs(opened) + 1, opened
    v.why_feature[row] = -1
    known = [each for each in record.why if each.feature in batch.features and each.kind in KIND_NAMES]
    for place, reason in enumerate(known[:MAX_REASONS]):
        cells = (
            batch.features.index(reason.feature),
            reason.value,
            reason.expected,
            reason.share,
            KIND_NAMES.index(reason.kind),
        )
        for column, cell in zip(v.why, cells, strict=True):
            column[row, place] = cell
    for name, band in (record.bands or {}).items():
        if name in batch.features:
            for column, figure in zip(
                (v.observed, v.expected, v.low, v.high), msgspec.structs.astuple(band), strict=True
            ):
                column[row, batch.features.index(name)] = figure
