"""After batch k-means has replaced a model's centres: train its map on the same points."""

import math

import numpy as np
from numpy.typing import NDArray

from streamer.model import places, scaler
from streamer.model.compile import entry
from streamer.model.layout import Floats, Models
from streamer.model.queues import model_at
from streamer.model.work import Work


@entry
def refit(models: Models, slot: int, grid: Floats, rows: NDArray[np.float64], work: Work) -> None:
    """`rows` are normal points in units from the origin, shuffled."""
    model = model_at(models, slot)
    for turn in range(len(rows)):
        for j in range(len(work.point)):
            work.point[j] = work.weights[j] = 0
            if scaler.is_open(model.features[j]) and not math.isnan(rows[turn, j]):
                places.take(model, work, j, rows[turn, j])
        places.move_map(model, grid, work, places.locate(model, work, grid).cell, turn)
