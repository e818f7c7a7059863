"""Read-only views of models, for pictures and monitoring."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.detector.bank import Bank
from streamer.model import kmeans, layout, learning
from streamer.settings.detection import Model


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


class Health(NamedTuple):
    """A scorer's models at a glance. The arrays have one entry per key that has warmed up."""

    keys: int
    warming_up: int
    warm_up_progress: float  # The mean over all keys, from 0 to 1.
    open_incidents: int
    evictions: int
    memory_bytes: int
    quantisation_error: NDArray[np.float64]  # Recent distance to the map, in deviations per feature.
    kmeans_rate: NDArray[np.float64]  # Of the heaviest cluster.
    map_rate: NDArray[np.float64]
    prototypes_in_use: NDArray[np.float64]


def portrait(bank: Bank, slot: int, shape: Model) -> Portrait:
    model = layout.Models(*(part[slot] for part in bank.models))
    features, grid = model.features, (shape.map_rows, shape.map_columns)
    origin, unit = features["origin"], features["unit"]
    deviation = np.sqrt(features["variance"][:, layout.VALUE] + features["variance_floor"])
    return Portrait(
        features=bank.features[slot],
        points=int(model.head["points"]),
        mean=origin + unit * features["mean"][:, layout.VALUE],
        scale=np.where(unit > 0, unit * deviation, 1.0),
        centres=origin + unit * model.centres.T[: shape.clusters],
        masses=(model.masses + model.batch_counts)[: shape.clusters].astype(float),
        map=(origin + unit * model.map.T[: math.prod(grid)]).reshape(*grid, len(features)),
        hits=model.hits[: math.prod(grid)].reshape(grid).astype(float),
    )


def health(banks: Sequence[Bank], evictions: int) -> Health:
    def gather(measure: Callable[[layout.Models], NDArray]) -> NDArray[np.float64]:
        used = (layout.Models(*(part[: len(bank)] for part in bank.models)) for bank in banks)
        return np.concatenate([np.zeros(0), *map(measure, used)])

    seen = gather(lambda models: models.head["seen"])
    warm = seen >= layout.WARM_UP
    learned = gather(lambda models: models.head["learned"])[warm]
    map_rate = learning.MAP_RATE / (1 + learned / learning.MAP_RATE_POINTS)
    return Health(
        keys=len(seen),
        warming_up=int((~warm).sum()),
        warm_up_progress=float(np.minimum(seen / layout.WARM_UP, 1).sum() / max(len(seen), 1)),
        open_incidents=int(gather(lambda models: models.head["opened_point"] > 0).sum()),
        evictions=evictions,
        memory_bytes=sum(len(bank) * bank.model_bytes for bank in banks),
        quantisation_error=gather(_quantisation_error)[warm],
        kmeans_rate=gather(lambda models: 1 / models.masses.max(axis=1).clip(1, kmeans.MAX_MASS))[warm],
        map_rate=np.maximum(map_rate, learning.MAP_RATE_FLOOR),
        prototypes_in_use=gather(lambda models: (models.masses > 0).sum(axis=1))[warm],
    )


def _quantisation_error(models: layout.Models) -> NDArray[np.float64]:
    variance = models.features["variance"]
    shares = variance[..., layout.MAP] / (
        variance[..., layout.VALUE] + models.features["variance_floor"] + 1e-20
    )
    return np.sqrt(shares.sum(axis=1) / max(shares.shape[1], 1))
