"""Read-only views of models, for pictures and monitoring."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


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
