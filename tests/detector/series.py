"""Made-up series, and a short way to score them."""

import numpy as np

from streamer import Detector
from streamer.batch import Batch

DAY = 144  # Points, ten minutes apart.
MONDAY = np.datetime64("2026-02-02", "us")


def clock(count, seconds=86_400 // DAY):
    return MONDAY + np.arange(count) * np.timedelta64(seconds, "s")


def detect(values, timed=True, **settings):
    return Detector(settings=settings).detect(values, times=clock(len(values)) if timed else None)


def alerts(found):
    return np.flatnonzero(found.firing).tolist()


def traffic(rng, days, weekend=1.0):
    """Busy by day and quiet by night."""
    day, hour = np.divmod(np.arange(days * DAY) / 6, 24)
    busy = np.exp(-(((hour - 13) / 4) ** 2)) * np.where(day % 7 < 5, 1, weekend)
    return 30 + 200 * busy + rng.normal(0, 4, len(busy))


def wandering(rng, count, memory):
    values = rng.normal(size=count)
    for i in range(1, count):
        values[i] += memory * values[i - 1]
    return values


def batch(values, keys=None, features="abcdefgh", times=None):
    values = np.asarray(values, float)
    names, index = np.unique([""] * len(values) if keys is None else keys, return_inverse=True)
    times = clock(len(values)) if times is None else times
    features = tuple(features[: values.shape[1]])
    return Batch(np.arange(len(values)), times, names.tolist(), index.astype(np.int32), features, values)
