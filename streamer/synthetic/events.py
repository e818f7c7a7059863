"""HTTP requests to a few services, with the four faults that windows are for."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from streamer.synthetic.recipe import Recipe

FRAME_EVENTS = 1 << 16
SERVICES = ("checkout", "search", "login", "catalog", "cart", "payments")
USERS = 5000
WAVE = 0.2  # How far traffic rises and falls over the period.
ERROR_SHARE, MISSING_SHARE = 0.01, 0.03
LATENCY_MS, LATENCY_SPREAD = 40.0, 0.5  # The median, and the deviation of its logarithm.

# In steps. At the default step, a fault of 10 minutes ends each hour and a half, after the first two hours.
CLEAN_STEPS, TURN_STEPS, FAULT_STEPS = 14_400, 10_800, 1200
FALL, ERRORS, SLOW, SILENCE = range(4)
FALL_SHARE, FAULTY_ERROR_SHARE, SLOWDOWN = 0.8, 0.24, 6.0


def frames(recipe: Recipe) -> Iterator[pl.DataFrame]:
    """With no end. Faults come in the order above, each in the next service."""
    random, step = np.random.default_rng([recipe.seed, 2]), 0.0
    while True:
        steps = step + random.exponential(1 / (recipe.keys * (1 + WAVE)), FRAME_EVENTS).cumsum()
        step, service = steps[-1], random.integers(recipe.keys, size=FRAME_EVENTS)
        turn, within = np.divmod(steps - CLEAN_STEPS, TURN_STEPS)
        struck = (turn >= 0) & (within >= TURN_STEPS - FAULT_STEPS) & (turn % recipe.keys == service)
        fault = np.where(struck & (recipe.anomaly_share > 0), turn % 4, -1)

        seconds = steps * recipe.step_seconds
        traffic = (1 + WAVE * np.sin(2 * np.pi * seconds / recipe.period_seconds)) / (1 + WAVE)
        traffic *= np.select([fault == FALL, fault == SILENCE], [1 - FALL_SHARE, 0], 1)
        luck, errors = random.random(FRAME_EVENTS), np.where(fault == ERRORS, FAULTY_ERROR_SHARE, ERROR_SHARE)
        latency = random.lognormal(np.log(LATENCY_MS), LATENCY_SPREAD, FRAME_EVENTS)
        times = recipe.start_microseconds + (seconds * 1e3).astype(np.int64) * 1000
        frame = pl.DataFrame(
            {
                "time": pl.Series(times).cast(pl.Datetime("us", "UTC")),
                "service": _names(service),
                "status": np.select([luck < errors, luck > 1 - MISSING_SHARE], [500, 404], 200),
                "latency_ms": (latency * np.where(fault == SLOW, SLOWDOWN, 1)).round(1),
                "user": "user-" + pl.Series(random.integers(USERS, size=FRAME_EVENTS)).cast(pl.String),
                "label": (fault >= 0).astype(np.int8),
            }
        ).filter(random.random(FRAME_EVENTS) < traffic)
        if frame.height:
            yield frame


def _names(service: np.ndarray) -> pl.Series:
    numbered = "service-" + pl.Series(service + 1).cast(pl.String)
    return numbered.replace({f"service-{number}": name for number, name in enumerate(SERVICES, 1)})
