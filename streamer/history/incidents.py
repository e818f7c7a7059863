"""Gathers points' verdicts into incidents."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import RESOLVED

Rows = NDArray[np.intp]


class Incidents(NamedTuple):
    """One entry per incident, in the order in which they appear. All but the last two are rows."""

    first: Rows
    peak: Rows  # The highest anomaly; the resolving point if no anomaly is among the rows.
    last_anomaly: Rows
    last: Rows
    anomalies: NDArray[np.int64]
    resolved: NDArray[np.bool_]

    def take(self, chosen: NDArray) -> "Incidents":
        return Incidents._make(column[chosen] for column in self)


def find(key: NDArray, score: NDArray, anomaly: NDArray, alert: NDArray, opened_point: NDArray) -> Incidents:
    """The arguments are columns of `Verdicts`, and a number for each point's key."""
    rows = np.flatnonzero((anomaly | (alert != 0)) & (opened_point > 0))
    rows = rows[np.argsort(key[rows], kind="stable")]
    begins = (np.diff(key[rows], prepend=-1) != 0) | (np.diff(opened_point[rows], prepend=0) != 0)
    begins[1:] |= alert[rows[:-1]] == RESOLVED
    starts, incident = np.flatnonzero(begins), np.cumsum(begins) - 1
    height = np.where(anomaly[rows], score[rows], 0)
    at_peak = height == np.maximum.reduceat(height, starts)[incident]
    first, last = rows[starts], np.maximum.reduceat(rows, starts)
    return Incidents(
        first=first,
        peak=np.minimum.reduceat(np.where(at_peak, rows, len(key)), starts),
        last_anomaly=np.maximum(np.maximum.reduceat(np.where(anomaly[rows], rows, 0), starts), first),
        last=last,
        anomalies=np.add.reduceat(anomaly[rows].astype(np.int64), starts),
        resolved=alert[last] == RESOLVED,
    ).take(np.argsort(first))
