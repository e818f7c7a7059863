"""Read-only views of models, for pictures and monitoring."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.detector.bank import Bank
from streamer.model import layout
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
    kmeans_rate: NDArray[np.float64]
    map_rate: NDArray[np.float64]
    prototypes_in_use: NDArray[np.float64]


def portrait(bank: Bank, slot: int, shape: Model) -> Portrait:
    model = layout.Models(*(part[slot] for part in bank.models))
    grid = (shape.map_rows, shape.map_columns)
    return Portrait(
        features=bank.features,
        points=int(model.head["points"]),
        mean=model.features["mean"].copy(),
        scale=np.sqrt(model.features["variance"] + 1e-18),
        centres=model.centres.T.copy(),
        masses=model.masses.astype(float),
        map=model.map.T.reshape(*grid, len(bank.features)).copy(),
        hits=model.hits.reshape(grid).astype(float),
    )


def health(banks: Sequence[Bank], evictions: int) -> Health:
    head = np.concatenate([np.zeros(0, layout.HEAD), *(bank.models.head[: len(bank)] for bank in banks)])
    in_use = np.concatenate([[], *((bank.models.masses[: len(bank)] > 0).sum(axis=1) for bank in banks)])
    warm = head["points"] >= layout.WARM_UP
    return Health(
        keys=len(head),
        warming_up=int((~warm).sum()),
        warm_up_progress=float(np.minimum(head["points"] / layout.WARM_UP, 1).sum() / max(len(head), 1)),
        open_incidents=int((head["opened_point"] > 0).sum()),
        evictions=evictions,
        memory_bytes=sum(len(bank) * bank.model_bytes for bank in banks),
        quantisation_error=np.sqrt(head["error"][warm]),
        kmeans_rate=np.maximum(in_use[warm] / head["points"][warm], 1 / 500),
        map_rate=np.maximum(1 / head["points"][warm], 0.02),
        prototypes_in_use=in_use[warm],
    )
