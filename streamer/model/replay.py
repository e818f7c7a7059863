"""Incidents at another threshold, from scores that are already known."""

import numpy as np
from numpy.typing import NDArray

from streamer.batch import RESOLVED
from streamer.model import incidents, pace
from streamer.model.compile import entry
from streamer.model.layout import Head, Records
from streamer.model.plan import Options

Flags = NDArray[np.bool_]


@entry
def replay_incidents(
    heads: Records[Head],
    options: Records[Options],
    keys: NDArray[np.int32],
    times: NDArray[np.int64],
    scores: NDArray[np.float64],
    anomaly: Flags,
    strained: Flags,
    alerts: NDArray[np.int8],
    inside: NDArray[np.int8],
) -> None:
    """Fill in each point's alert, and whether it is in an incident. `heads` has a blank one for each key."""
    for row, key in enumerate(keys):
        head = heads[key]
        if scores[row] >= 0:
            pace.advance(head, pace.time_on(head, times[row]))
            uneasy = strained[row] or incidents.is_near(scores[row], options[0].threshold)
            alerts[row] = incidents.advance(head, options[0], anomaly[row], uneasy, times[row])
        inside[row] = head.opened_point > 0
        if alerts[row] == RESOLVED:
            head.opened_point = 0
