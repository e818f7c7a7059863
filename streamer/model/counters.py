"""Cumulative counters, turned into rates."""

import math
from typing import Any

from streamer.model.compile import kernel
from streamer.model.layout import NO_TIME


@kernel
def rate(feature: Any, total: float, time: int, remember: bool) -> float:
    """The rise per second, or per point without times.

    NaN for the first reading, a repeated or late time, and a reset, where the rise is unknown.
    """
    timed = time != NO_TIME and feature.total_time != NO_TIME
    seconds = (time - feature.total_time) / 1e6 if timed else 1.0
    known = feature.has_total and seconds > 0 and total >= feature.total
    result = (total - feature.total) / seconds if known else math.nan
    if remember and (seconds or not feature.has_total):
        feature.total, feature.total_time, feature.has_total = total, time, 1
    return result
