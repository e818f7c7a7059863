"""The measures, over points that are grouped by key and in input order within each key."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.offline.labels import ANOMALOUS, NORMAL

Flags = NDArray[np.bool_]


def average_precision(scores: NDArray[np.float64], anomalous: Flags) -> float | None:
    """The area under the precision-recall curve, as steps. Tied scores count together."""
    if not anomalous.any():
        return None
    _, level = np.unique(-scores, return_inverse=True)
    found = np.bincount(level, anomalous)
    precision = np.cumsum(found) / np.cumsum(np.bincount(level))
    return float(found @ precision / found.sum())


class Outcome(NamedTuple):
    """What one threshold gives. A measure is None where the data cannot give it."""

    alerts: int
    caught: int
    false_alerts: int
    false_alerts_per_day: float | None
    false_alerts_per_1000_points: float
    median_delay_points: float | None
    median_delay_seconds: float | None
    share_in_incident: float  # Of the points labelled normal.


class Truth:
    """The labelled incidents: runs of one key's points that are labelled anomalous."""

    def __init__(self, key: NDArray, times: NDArray, labels: NDArray[np.int8], slack_points: int) -> None:
        self._times = times
        anomalous = labels == ANOMALOUS
        joined = anomalous[1:] & anomalous[:-1] & (key[1:] == key[:-1])
        self.starts = np.flatnonzero(anomalous & ~np.r_[False, joined])
        self.ends = np.flatnonzero(anomalous & ~np.r_[joined, False]) + 1
        # Widened by the slack, but never into another key's points.
        self._opens = np.maximum(self.starts - slack_points, np.searchsorted(key, key[self.starts]))
        self._closes = np.minimum(self.ends + slack_points, np.searchsorted(key, key[self.starts], "right"))
        opened, closed = (np.bincount(edge, minlength=len(key) + 1) for edge in (self._opens, self._closes))
        self._quiet = (labels == NORMAL) & (np.cumsum(opened - closed)[:-1] == 0)
        labelled = times[(labels >= NORMAL) & ~np.isnat(times)]
        self._labelled_points = int(np.count_nonzero(labels >= NORMAL))
        self.days = float(np.ptp(labelled) / np.timedelta64(1, "D")) if len(labelled) else 0.0

    def judge(self, firing: Flags, anomaly: Flags, in_incident: Flags) -> Outcome:
        """An incident is caught by its first anomaly that fires an alert or belongs to an open one."""
        signals = np.append(np.flatnonzero(firing | (anomaly & in_incident)), len(firing))
        first = signals[np.searchsorted(signals, self._opens)]
        caught = first < self._closes
        began, noticed = self.starts[caught], np.maximum(first, self.starts)[caught]
        seconds = np.abs(self._times[noticed] - self._times[began]) / np.timedelta64(1, "s")
        false_alerts = int(np.count_nonzero(firing & self._quiet))
        return Outcome(
            alerts=int(firing.sum()),
            caught=int(caught.sum()),
            false_alerts=false_alerts,
            false_alerts_per_day=false_alerts / self.days if self.days else None,
            false_alerts_per_1000_points=1000 * false_alerts / self._labelled_points,
            median_delay_points=_median(noticed - began),
            median_delay_seconds=_median(seconds[~np.isnan(seconds)]) if self.days else None,
            share_in_incident=float(np.count_nonzero(in_incident & self._quiet) / max(self._quiet.sum(), 1)),
        )


def best(outcomes: Mapping[float, Outcome], incidents: int, own: float) -> float | None:
    """The threshold with the highest F1 over incidents; of equals, the nearest to `own`.

    An alert that never ends catches everything, so F1 is scaled by the normal points left in peace.
    """

    def merit(level: float) -> tuple[float, float]:
        outcome = outcomes[level]
        f1 = 2 * outcome.caught / (outcome.caught + outcome.false_alerts + incidents)
        return f1 * (1 - outcome.share_in_incident), -abs(level - own)

    return max((level for level in outcomes if outcomes[level].caught), key=merit, default=None)


def _median(values: NDArray) -> float | None:
    return float(np.median(values)) if len(values) else None
