"""Results written as a script, with no model behind them."""

import numpy as np

from streamer.batch import (
    ADAPTED,
    ESCALATED,
    FIRING,
    MAX_REASONS,
    RECOVERED,
    RESOLVED,
    Batch,
    Results,
    Verdicts,
)


def results(*points, partition=None, offset=0):
    """Each point is (key, event, seconds since the epoch or None[, the incident's number]).

    The events: calm, fire, anomaly, escalate, lull (calm, but inside an incident), resolve, adapt, and
    warm (no score yet).
    """
    names, events, times, numbers = zip(*((*point, 1)[:4] for point in points), strict=True)
    keys, events, size = list(dict.fromkeys(names)), np.array(events), len(points)
    places = {key: place for place, key in enumerate(keys)}
    times = np.array([None if time is None else round(time * 1e6) for time in times], "datetime64[us]")
    key_index = np.array([places[name] for name in names], np.int32)
    batch = Batch(offset + np.arange(size), times, keys, key_index, ("cpu",), np.ones((size, 1)))
    batch.partition = partition
    anomaly = np.isin(events, ["fire", "anomaly", "escalate"])
    worse, cause = (
        events == "escalate",
        np.select([events == "resolve", events == "adapt"], [RECOVERED, ADAPTED]),
    )
    why = np.ones((size, MAX_REASONS))
    verdicts = Verdicts(
        score=np.select([worse, anomaly, events == "warm"], [20, 7.5, np.nan], 0.25),
        anomaly=anomaly,
        alert=np.select([events == "fire", worse, cause > 0], [FIRING, ESCALATED, RESOLVED]).astype(np.int8),
        strained=anomaly,
        cause=cause.astype(np.int8),
        opened_point=np.where(np.isin(events, ["calm", "warm"]), 0, numbers),
        opened_time=np.full(size, "NaT", "datetime64[us]"),
        cluster=np.zeros(size, np.int16),
        cell=np.zeros(size, np.int16),
        why_feature=np.tile([0] + [-1] * (MAX_REASONS - 1), (size, 1)),
        why_value=np.where(worse, 970, 97)[:, None] * why,
        why_expected=41.2 * why,
        why_share=why,
        why_kind=np.zeros((size, MAX_REASONS), np.int8),
        observed=np.empty((0, 1)),
        expected=np.empty((0, 1)),
        low=np.empty((0, 1)),
        high=np.empty((0, 1)),
    )
    return Results(batch, verdicts)
