"""Read-only views of models, for pictures and monitoring."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.detector.bank import Bank
from streamer.model import explain, gauges, kmeans, pace, places, seasons
from streamer.model.lanes import WIDTH
from streamer.model.signals import MAP, SLOW
from streamer.settings.detection import ModelSettings

TRUSTED = 0.7  # A season is listed if this share of its profile has come true.
MARKED = 0.15  # And if this share of its visits stood out of the noise.
REGULAR = 0.15  # A cycle is listed if its length varies by less than this share.


class Portrait(NamedTuple):
    """One key's model in the user's units."""

    features: tuple[str, ...]
    points: int
    mean: NDArray[np.float64]  # (features,)
    scale: NDArray[np.float64]  # (features,): the unit in which distances are measured.
    centres: NDArray[np.float64]  # (clusters, features); a cluster's number is its row.
    masses: NDArray[np.float64]  # (clusters,): recent points held; 0 for a cluster not in use.
    map: NDArray[np.float64]  # (rows, columns, features)
    hits: NDArray[np.float64]  # (rows, columns): recent points won.
    # By feature, as of its last point; NaN until it has a model.
    expected: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    periods_seconds: tuple[
        tuple[float, ...], ...
    ]  # Its seasons that predict well, and any cycle that it has.


class Health(NamedTuple):
    """A scorer's models at a glance. The arrays have one entry per key that has warmed up."""

    keys: int
    warming_up: int
    warm_up_progress: float  # The mean over all keys, from 0 to 1.
    incidents: dict[str, tuple[int, float]]  # The open ones' keys: their points, and their step in seconds.
    evictions: int
    memory_bytes: int
    quantisation_error: NDArray[np.float64]  # Recent distance to the map, in deviations per feature.
    kmeans_rate: NDArray[np.float64]  # Of the heaviest cluster.
    map_rate: NDArray[np.float64]
    prototypes_in_use: NDArray[np.float64]
    reloads: int = 0  # Models read back after evictions.


def portrait(bank: Bank, slot: int, shape: ModelSettings) -> Portrait:
    model = bank.rows[slot]
    features, grid = model["features"], (shape.map_rows, shape.map_columns)
    origin, unit = features["origin"], features["unit"]
    deviation = np.sqrt(features["variance"])
    gauge = model["residuals"]
    expected = np.where(features["spread"] > 0, origin + unit * features["expected"], np.nan)
    habits = explain.BAND_HABITS * gauge["habit"][:, [SLOW, WIDTH + SLOW]].T
    rise, fall = unit * features["spread"] * np.maximum(gauges.BOUND_SCALES * gauge["scale"][:, SLOW], habits)
    return Portrait(
        features=bank.features[slot],
        points=int(model["head"]["points"]),
        mean=origin + unit * features["mean"],
        scale=np.where(unit * deviation > 1e-9 * unit, unit * deviation, 1.0),
        centres=origin + unit * model["centres"].T[: shape.clusters],
        masses=(model["masses"] + model["batch_counts"])[: shape.clusters].astype(float),
        map=(origin + unit * model["map"].T[: math.prod(grid)]).reshape(*grid, len(features)),
        hits=model["hits"][: math.prod(grid)].reshape(grid).astype(float),
        expected=expected,
        low=np.where(features["negative"], expected - fall, np.maximum(expected - fall, 0)),
        high=expected + rise,
        periods_seconds=tuple(_periods(feature, shape) for feature in features),
    )


def _periods(feature: np.void, shape: ModelSettings) -> tuple[float, ...]:
    lengths = [*sorted(shape.periods_seconds), seasons.MONTH]
    least = np.maximum(TRUSTED * feature["strength"], MARKED * feature["closed"])
    trusted = feature["agreement"] > least + 1
    found = [float(length) for length, kept in zip(lengths, trusted, strict=False) if kept]
    if feature["period"] > 2 and feature["irregularity"] < REGULAR:
        found.append(round(float(feature["period"] * feature["pace"]) / 1e6, 3))
    return tuple(sorted(found))


def _incidents(bank: Bank) -> dict[str, tuple[int, float]]:
    heads = bank.rows["head"][: len(bank)]
    slots = np.flatnonzero(heads["opened_point"])
    facts = zip(heads["points"][slots].tolist(), (heads["pace"][slots] / 1e6).tolist(), strict=True)
    return dict(zip(map(bank.keys.__getitem__, slots.tolist()), facts, strict=True))


def health(banks: Sequence[Bank], evictions: int) -> Health:
    def gather(measure: Callable[[NDArray], NDArray]) -> NDArray[np.float64]:
        return np.concatenate([np.zeros(0), *(measure(bank.rows[: len(bank)]) for bank in banks)])

    seen = gather(
        lambda models: models["head"]["seen"] / np.maximum(models["head"]["warm_up"], pace.LEAST_WARM_UP)
    )
    warm = seen >= 1
    learned = gather(lambda models: models["head"]["learned"])[warm]
    map_rate = places.MAP_RATE / (1 + learned / places.MAP_RATE_POINTS)
    return Health(
        keys=len(seen),
        warming_up=int((~warm).sum()),
        warm_up_progress=float(np.minimum(seen, 1).sum() / max(len(seen), 1)),
        incidents={key: facts for bank in banks for key, facts in _incidents(bank).items()},
        evictions=evictions,
        memory_bytes=sum(len(bank) * bank.model_bytes for bank in banks),
        quantisation_error=gather(lambda models: models["gauge"]["scale"][:, MAP])[warm],
        kmeans_rate=gather(lambda models: 1 / models["masses"].max(axis=1).clip(1, kmeans.MAX_MASS))[warm],
        map_rate=np.maximum(map_rate, places.MAP_RATE_FLOOR),
        prototypes_in_use=gather(lambda models: (models["masses"] > 0).sum(axis=1))[warm],
    )
