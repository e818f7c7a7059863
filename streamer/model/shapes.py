"""Online k-means on the shapes that a feature has lately drawn.

A shape is the output of a chain of running means, less its mean. Each link is slower than the one
before, so eight numbers hold the last few points sharply and the last few dozen in outline.
"""

import math

from streamer.model.compile import kernel
from streamer.model.gauges import TINY
from streamer.model.lanes import WIDTH, lanes, load, pushed, store, total
from streamer.model.layout import Feature, Floats
from streamer.model.prototypes import nearest

LINK_RATES = tuple(0.74**link for link in range(WIDTH))
STRIDE = 2  # Points between shapes.
FILLING = 24  # Points after a gap before the chain holds a shape.
REVIEW = 5  # Shapes between reviews. Each in turn, a prototype of little use gives way to the shape in hand.
WORTH = 3.0  # Shapes that the new one is taken to stand for.
MOST_MASS = 50.0  # A prototype's learning rate is 1 / mass, down to this floor.
MEMORY = 32  # Shapes for each prototype, over which masses fade.
GAP_MEMORY = 500.0
LARGEST_GAP = 3.0  # Usual gaps: past this, a gap counts for little.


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
    """Add a value. Every few, measure the shape that it ends, and then learn that."""
    window = load(feature.window, 0)
    window = window if feature.since_gap else lanes(value)
    window += (pushed(window, value) - window) * lanes(LINK_RATES) + 1e-20
    store(feature.window, 0, window)
    if feature.points % STRIDE or feature.since_gap < FILLING:
        return
    shape, weights, other = scratch[:WIDTH], scratch[WIDTH : 2 * WIDTH], scratch[2 * WIDTH :]
    store(shape, 0, window - total(window) * (1 / WIDTH))
    store(weights, 0, lanes(1 / WIDTH))
    winner, distance, _ = nearest(shapes, masses, shape, weights, 0.0)
    gap = math.sqrt(distance) if masses[winner] else 0.0
    feature.shape_gap, feature.shape_spread, feature.shape_mass = gap, spreads[winner], masses[winner]
    if not learning:
        return

    count, usual = feature.points // STRIDE, feature.usual_shape_gap or gap
    gap = min(gap, LARGEST_GAP * usual + 0.05 * gap)
    feature.usual_shape_gap = usual + (gap - usual) / min(count / 2, GAP_MEMORY)
    feature.usual_shape_gap *= usual > TINY
    if count % REVIEW == 0:
        _fade(masses)
        reviewed = count // REVIEW % len(masses)
        if not masses[reviewed] or (
            gap > usual and _loss(reviewed, shapes, masses, other, weights) < WORTH * gap * gap
        ):
            winner, masses[reviewed], spreads[reviewed] = reviewed, 0, usual
    masses[winner] += 1
    rate = 1 / min(masses[winner], MOST_MASS)
    for i in range(WIDTH):
        shapes[i, winner] += rate * (shape[i] - shapes[i, winner]) + TINY
    spreads[winner] += min(rate, 0.5) * (gap - spreads[winner]) + TINY


@kernel
def _fade(masses: Floats) -> None:
    for at in range(0, len(masses), WIDTH):
        held = load(masses, at)
        store(masses, at, held * (1 - REVIEW / (MEMORY * len(masses))) + (held > 0) * TINY)


@kernel
def _loss(one: int, shapes: Floats, masses: Floats, scratch: Floats, weights: Floats) -> float:
    """What its shapes would add to the sum of squared distances, were a prototype not there."""
    mass, masses[one] = masses[one], 0
    for i in range(WIDTH):
        scratch[i] = shapes[i, one]
    _, distance, _ = nearest(shapes, masses, scratch, weights, 0.0)
    masses[one] = mass
    return mass * distance
