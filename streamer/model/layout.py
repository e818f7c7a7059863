"""What one key's model holds."""

from typing import Any, NamedTuple

import numpy as np

from streamer.settings.detection import Model as Shape

WARM_UP = 100

HEAD = np.dtype(
    [("points", "i8"), ("opened_point", "i8"), ("opened_time", "i8"), ("calm", "i8"), ("error", "f8")],
    align=True,
)
FEATURE = np.dtype([(n, "f8") for n in ("count", "mean", "variance", "total", "total_time")], align=True)


class Models(NamedTuple):
    """Arrays with one leading row per key. An all-zero row is a new model."""

    head: Any
    masses: Any
    hits: Any
    features: Any
    centres: Any
    map: Any


PER_FEATURE = ("features", "centres", "map")


def allocate(count: int, width: int, shape: Shape) -> Models:
    units = shape.map_rows * shape.map_columns
    return Models(
        np.zeros(count, HEAD),
        np.zeros((count, shape.clusters), np.float32),
        np.zeros((count, units), np.float32),
        np.zeros((count, width), FEATURE),
        np.zeros((count, width, shape.clusters)),
        np.zeros((count, width, units)),
    )
