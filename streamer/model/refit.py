"""After batch k-means has replaced a model's centres: train its map, and calibrate it to both."""

from typing import Any

from streamer.model import envelope, learning, scaler, som
from streamer.model.compile import entry
from streamer.model.evidence import Setting
from streamer.model.lanes import WIDTH, lanes, load, store, where
from streamer.model.layout import CLUSTER, MAP, Models, Work
from streamer.model.prototypes import nearest
from streamer.model.queues import model_at
from streamer.model.step import place, weigh

PROTOTYPE_VIEWS = tuple(float(view in (CLUSTER, MAP)) for view in range(WIDTH))


@entry
def refit(models: Models, slot: int, grid: Any, rows: Any, work: Work) -> None:
    """`rows` are normal points in the user's units, shuffled."""
    model, crowding = model_at(models, slot), envelope.crowding_of(len(work.point))
    for feature in model.features:
        store(feature.count, 0, where(lanes(PROTOTYPE_VIEWS), 0, load(feature.count, 0)))
    for turn in range(2 * len(rows)):
        for j in range(len(work.point)):
            work.readings[j].observed = rows[turn % len(rows), j]
        remoteness, width = place(model, work)
        cell, _ = nearest(model.map, grid[som.IN_USE], work.point, work.weights)
        if turn < len(rows):
            learning.move_map(model, grid, work, cell, turn)
            continue
        cluster, gap = nearest(model.centres, model.masses, work.point, work.weights)
        weigh(model, work, Setting(remoteness, float(gap), width, False), cluster, cell, crowding)
        for j in range(len(work.point)):
            if work.weights[j]:
                feature, reading = model.features[j], work.readings[j]
                store(reading.known, 0, lanes(PROTOTYPE_VIEWS))
                envelope.stretch(feature, reading, lanes(0))
                scaler.learn(
                    feature, load(reading.deviation, 0), load(reading.variance, 0), lanes(PROTOTYPE_VIEWS)
                )
                envelope.settle(feature, True)
