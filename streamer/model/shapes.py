"""Online k-means on the shapes that a feature has lately drawn.

A shape is the last eight block means, less their mean. Blocks divide the feature's cycle and start
with it, so the same stretch of each cycle meets the same prototype. A shape far from all of them
takes the place of the lightest, which is mostly the last such shape: so a fault is not kept.
"""

import math

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, lanes, load, store, total
from streamer.model.layout import Feature, Floats
from streamer.model.prototypes import nearest

BLOCKS_OF_A_CYCLE = 12
FOUNDING = 2.0  # Usual gaps.
MOST_MASS = 24.0  # A prototype's learning rate is 1 / mass, down to this floor.
MEMORY = 32  # Shapes for each prototype, over which masses fade.
GAP_MEMORY = 256


@kernel
def follow(
    feature: Feature,
    value: float,
    shapes: Floats,
    masses: Floats,
    spreads: Floats,
    scratch: Floats,
    learning: bool,
) -> None:
    """Add a value. If it ends a block, measure the shape that it completes, and then learn that."""
    feature.block_sum += value
    feature.block_count += 1
    blocks = BLOCKS_OF_A_CYCLE / max(feature.period, BLOCKS_OF_A_CYCLE)
    if feature.phase and int(feature.phase * blocks) == int((feature.phase - 1) * blocks):
        return
    for i in range(WIDTH - 1):
        feature.window[i] = feature.window[i + 1]
    feature.window[WIDTH - 1] = feature.block_sum / feature.block_count
    feature.block_sum = feature.block_count = 0

    shape, weights = scratch[:WIDTH], scratch[WIDTH:]
    store(shape, 0, load(feature.window, 0) - total(load(feature.window, 0)) * (1 / WIDTH))
    store(weights, 0, lanes(1 / WIDTH))
    winner, distance, _ = nearest(shapes, masses, shape, weights, 0.0)
    gap = math.sqrt(distance) if masses[winner] else 0.0
    feature.shape_gap, feature.shape_spread, feature.shape_mass = gap, spreads[winner], masses[winner]
    if learning:
        _learn(feature, shape, winner, shapes, masses, spreads)


@kernel
def _learn(
    feature: Feature, shape: Floats, winner: int, shapes: Floats, masses: Floats, spreads: Floats
) -> None:
    gap, usual = feature.shape_gap, feature.usual_shape_gap or feature.shape_gap
    feature.usual_shape_gap = usual + (min(gap, 4 * usual) - usual) / min(feature.points / 4, GAP_MEMORY)
    if not masses[len(masses) - 1] or gap > FOUNDING * usual:
        for other in range(len(masses)):
            winner = other if masses[other] < masses[winner] else winner
        masses[winner], spreads[winner] = 0, usual
    for at in range(0, len(masses), WIDTH):
        held = load(masses, at)
        store(masses, at, held * (1 - 1 / (MEMORY * len(masses))) + (held > 0) * 1e-12)
    masses[winner] += 1
    rate = 1 / min(masses[winner], MOST_MASS)
    for i in range(WIDTH):
        shapes[i, winner] += rate * (shape[i] - shapes[i, winner]) + 1e-15
    spreads[winner] += 0.5 * rate * (min(gap, FOUNDING * usual) - spreads[winner]) + 1e-15
