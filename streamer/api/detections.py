"""Results, as Python callers see them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import ALERT_NAMES, FIRING, RESOLVED, Reason, Results


class Detection(NamedTuple):
    """One point's result, with the fields of the command line's records."""

    score: float | None
    anomaly: bool
    alert: str | None
    incident: str | None  # On a point that fires or resolves.
    why: list[Reason]


class Detections:
    """A batch's results: arrays with a row for each point, or a `Detection` by index."""

    def __init__(self, results: Results) -> None:
        self._results, verdicts = results, results.verdicts
        self.score: NDArray[np.float64] = verdicts.score  # NaN during warm-up.
        self.anomaly: NDArray[np.bool_] = verdicts.anomaly
        self.cluster: NDArray[np.int16] = verdicts.cluster
        self.cell: NDArray[np.int16] = verdicts.cell

    @property
    def firing(self) -> NDArray[np.bool_]:
        return self._results.verdicts.alert == FIRING

    @property
    def resolved(self) -> NDArray[np.bool_]:
        return self._results.verdicts.alert == RESOLVED

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Detection]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: int) -> Detection:
        score, alert = float(self.score[row]), ALERT_NAMES.get(self._results.verdicts.alert[row])
        incident = self._results.incident_id(row) if alert else None
        why = self._results.why(row)
        return Detection(None if math.isnan(score) else score, bool(self.anomaly[row]), alert, incident, why)
