"""Which features a key's model has, as its fields come and go.

Only the key's own points decide: a model is swept at fixed counts of them, however they were batched.
"""

import logging
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch
from streamer.detector.bank import Bank, Names
from streamer.detector.table import Table
from streamer.model.layout import NO_TIME
from streamer.model.pace import HOUR
from streamer.model.queues import MAX_FEATURES, Queues
from streamer.settings.state import State
from streamer.wording import count

log = logging.getLogger(__name__)

Integers = NDArray[np.int64]

SWEEP_POINTS = 1024
CROWD = 64  # Features. With fewer, neither the cost of gone ones nor that of adding them singly matters.
LIFETIMES = 3  # In a crowd, a feature is gone after a silence this many times its life, and at least an hour.
MISSED_VALUES = 100  # No feature is gone before it has missed this many.


def until_sweep(bank: Bank, slots: Integers | int) -> Integers:
    """How many rows each model can take before it must be swept; 0 if that is now."""
    return SWEEP_POINTS - 1 - bank.rows["head"]["points"][slots] % SWEEP_POINTS


def sweep(table: Table, places: Integers, times: Integers, state: State) -> bool:
    """Retire the features that have gone. Returns whether any had, so that models have moved."""
    retired: dict[str, NDArray[np.bool_]] = {}
    for bank, positions, slots in table.by_bank(places):
        gone = _gone(bank, slots, times[positions], state.retention_seconds)
        if state.frozen:
            gone &= bank.rows["features"]["opened"][slots] == 0
        retired |= {bank.keys[slots[row]]: gone[row] for row in np.flatnonzero(gone.any(axis=1)).tolist()}
    for key, gone in retired.items():
        log.info(
            "key %r: %s gone, and will start afresh if seen again",
            key,
            count(gone.sum(), "feature has", "features have"),
        )
        table.narrow(key, ~gone)
    return bool(retired)


def widen(table: Table, batch: Batch, queues: Queues, keys: Integers) -> None:
    """Add to each key's model the features of its next row."""
    for features, some in of_next_rows(batch, queues, keys):
        alike: dict[tuple[Names, Names], list[str]] = {}
        for key in some.tolist():
            bank, slot = table.locate(batch.keys[key])
            coming = _in_queue(batch, queues, key) if bank.width >= CROWD else features
            alike.setdefault((bank.features[slot], coming), []).append(batch.keys[key])
        for (known, coming), names in alike.items():
            wider = tuple(dict.fromkeys(known + coming))
            if len(wider) >= MAX_FEATURES:
                log.warning(
                    "key %r has %d features; no more are learned until some go", names[0], MAX_FEATURES
                )
            table.widen(names, wider[:MAX_FEATURES])


def _gone(bank: Bank, slots: Integers, times: Integers, retention_seconds: float) -> NDArray[np.bool_]:
    """(slots, features). `times` are those of the keys' next points, lest one wild time retire anything."""
    features, now = bank.rows["features"], bank.rows["head"]["time"][slots]
    now = np.where(times == NO_TIME, now, np.minimum(now, times))
    points, pace = features["points"][slots], features["pace"][slots]
    last = np.maximum(features["time"][slots], bank.rows["counters"]["time"][slots])
    silence = np.where(last == 0, 0, now[:, None] - last.astype(float))  # 0 if it has none yet.
    silence[silence <= MISSED_VALUES * pace] = 0
    stale = silence > np.maximum(LIFETIMES * points * pace, HOUR)
    crowded = stale.sum(axis=1, keepdims=True) > max(CROWD, bank.width // 2)
    leaving = (stale & crowded) | (silence > (retention_seconds * 1e6 or np.inf))
    return leaving & ~leaving.all(axis=1, keepdims=True)


def of_next_rows(batch: Batch, queues: Queues, keys: Integers) -> Iterator[tuple[Names, Integers]]:
    """The keys, grouped by the features of their next rows. Names are sorted: column order is chance."""
    alike: dict[bytes, list[int]] = {}
    rows = queues.rows[queues.heads[keys]]
    present = np.where(np.isfinite(batch.values[rows]), batch.places[rows], np.int32(-1))
    for pattern, key in zip(present, keys.tolist(), strict=True):
        alike.setdefault(pattern.tobytes(), []).append(key)
    for packed, some in alike.items():
        places = np.frombuffer(packed, np.int32).tolist()
        yield tuple(sorted(batch.features[place] for place in places if place >= 0)), np.array(some)


def _in_queue(batch: Batch, queues: Queues, key: int) -> Names:
    """The features of all a key's rows, as they would be added row by row.

    A feature with no value yet changes no result, so a crowded model is widened for all these at once.
    """
    present = np.isfinite(batch.values[queues.rows[queues.heads[key] : queues.ends[key]]])
    columns = np.flatnonzero(present.any(axis=0))
    names = [batch.features[at] for at in batch.places[queues.rows[queues.heads[key]], columns].tolist()]
    return tuple(
        name for _, name in sorted(zip(present.argmax(axis=0)[columns].tolist(), names, strict=True))
    )
