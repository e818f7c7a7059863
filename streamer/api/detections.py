"""Results, as Python callers see them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import ALERT_NAMES, CAUSE_NAMES, ESCALATED, FIRING, RESOLVED, Reason, Results


class Band(NamedTuple):
    """One feature's value, as it is learned, and its normal range. What is not known is NaN."""

    value: float
    expected: float
    low: float
    high: float


class Detection(NamedTuple):
    """One point's result, with the fields of the command line's records."""

    score: float | None
    anomaly: bool
    alert: str | None
    incident: str | None  # On a point that fires, escalates or resolves.
    why: list[Reason]
    cause: str | None
    bands: dict[str, Band]


class Detections:
    """A batch's results: arrays with a row for each point, or a `Detection` by index."""

    def __init__(self, results: Results, index: Any = None) -> None:
        self._index = index  # Of a pandas input.
        self._results, verdicts = results, results.verdicts
        self.score: NDArray[np.float64] = verdicts.score  # NaN during warm-up.
        self.anomaly: NDArray[np.bool_] = verdicts.anomaly
        self.cluster: NDArray[np.int16] = verdicts.cluster
        self.cell: NDArray[np.int16] = verdicts.cell
        self.features = results.batch.features  # The columns of the next three.
        self.expected: NDArray[np.float64] = verdicts.expected
        self.low: NDArray[np.float64] = verdicts.low
        self.high: NDArray[np.float64] = verdicts.high

    @property
    def firing(self) -> NDArray[np.bool_]:
        return self._results.verdicts.alert == FIRING

    @property
    def escalated(self) -> NDArray[np.bool_]:
        return self._results.verdicts.alert == ESCALATED

    @property
    def resolved(self) -> NDArray[np.bool_]:
        return self._results.verdicts.alert == RESOLVED

    def to_frame(self) -> Any:
        """A row for each point, with its worst reason: in pandas with the input's index, else in polars."""
        rows = np.flatnonzero(self.anomaly | (self._results.verdicts.alert != 0)).tolist()
        notable = {row: self[row] for row in rows}
        worst = {row: found.why[0] for row, found in notable.items() if found.why}
        frame = pl.DataFrame({"score": self.score, "anomaly": self.anomaly})
        for names, found in ((("alert", "cause", "incident"), notable), (Reason._fields, worst)):
            for name in names:
                kind = pl.Float64 if name in ("value", "expected", "share") else pl.String
                cells = pl.Series([getattr(each, name) for each in found.values()], dtype=kind)
                frame = frame.with_columns(cells.clear(len(frame)).scatter(list(found), cells).alias(name))
        if self._index is None:
            return frame.fill_nan(None)
        import pandas as pd

        return pd.DataFrame({its.name: its.to_numpy() for its in frame}, self._index)

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Detection]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: int) -> Detection:
        score, alert = float(self.score[row]), ALERT_NAMES.get(self._results.verdicts.alert[row])
        incident = self._results.incident_id(row) if alert else None
        verdicts, why = self._results.verdicts, self._results.why(row)
        figures = (part[row].tolist() for part in (verdicts.observed, self.expected, self.low, self.high))
        bands = dict(zip(self.features, map(Band, *figures), strict=True))
        anomaly, cause = bool(self.anomaly[row]), CAUSE_NAMES.get(verdicts.cause[row])
        return Detection(None if math.isnan(score) else score, anomaly, alert, incident, why, cause, bands)
