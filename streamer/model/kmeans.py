"""Online mini-batch k-means (Sculley, "Web-scale k-means clustering", 2010), seeded farthest-first.

A batch of points is assigned against fixed centres; then each centre moves to the mean of all that
it has held. A point so far out that it costs more than merging the two cheapest clusters founds a
cluster in their place. So seeding never ends, outliers drag no centre, and a cluster whose mass has
faded is the first to go.
"""

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, lanes, larger, load, smaller, sqrt, store, where
from streamer.model.layout import Floats, Model
from streamer.model.prototypes import POSITIONS, distances, first_least

BATCH = 16
MAX_MASS = 1000.0  # A centre's learning rate is 1 / mass, down to this floor.
MASS_KEPT = 0.25  # At each fading.
LEAST_MASS = 1e-6
BAR_FADING = 0.995  # Per point. The search for a pair is costly, and a slow fading keeps it rare.


@kernel
def assign(model: Model, cluster: int, point: Floats, weights: Floats) -> None:
    """Add a point to the batch. A missing feature takes the centre's value."""
    model.batch_counts[cluster] += 1
    for feature in range(len(point)):
        model.batch_sums[feature, cluster] += (
            point[feature] if weights[feature] else model.centres[feature, cluster]
        )


@kernel
def finish_batch(model: Model) -> None:
    size = len(model.masses)
    for first in range(0, size, WIDTH):
        counts = load(model.batch_counts, first)
        masses = load(model.masses, first) + counts
        rate = 1 / larger(smaller(masses, larger(counts, MAX_MASS)), 1)
        for at in range(first, model.centres.size, size):
            centres = load(model.centres, at)
            store(model.centres, at, centres + (load(model.batch_sums, at) - counts * centres) * rate)
            store(model.batch_sums, at, lanes(0))
        store(model.masses, first, masses)
        store(model.batch_counts, first, lanes(0))


@kernel
def fade(masses: Floats) -> None:
    for i in range(len(masses)):
        masses[i] = max(masses[i] * MASS_KEPT, min(masses[i], LEAST_MASS))


@kernel
def learn(
    model: Model, clusters: int, cluster: int, distance: float, point: Floats, weights: Floats, outliers: bool
) -> None:
    """Learn a point whose nearest cluster is known.

    With `outliers`, masses count by their square roots, which spends centres on rare places.
    """
    head = model.head
    head.founding_bar *= BAR_FADING
    place = _free_place(model, clusters, distance, weights, outliers) if distance > head.founding_bar else -1
    if place < 0:
        assign(model, cluster, point, weights)
        return
    for feature in range(len(point)):
        model.centres[feature, place] = (
            point[feature] if weights[feature] else model.centres[feature, cluster]
        )
    model.masses[place] = 1


@kernel
def _free_place(model: Model, clusters: int, distance: float, weights: Floats, outliers: bool) -> int:
    """An unused cluster, or one freed by a merge that costs less than `distance`; else -1."""
    for cluster in range(clusters):
        if model.masses[cluster] == 0:
            return cluster
    keeper, leaver, cost = _cheapest_pair(model, clusters, weights, outliers)
    model.head.founding_bar = cost
    if cost >= distance:
        return -1
    share = model.masses[leaver] / (model.masses[keeper] + model.masses[leaver])
    for feature in range(len(weights)):
        centres, sums = model.centres[feature], model.batch_sums[feature]
        centres[keeper] += share * (centres[leaver] - centres[keeper])
        sums[keeper], sums[leaver] = sums[keeper] + sums[leaver], 0
    model.masses[keeper] += model.masses[leaver]
    model.batch_counts[keeper] += model.batch_counts[leaver]
    model.batch_counts[leaver] = 0
    return leaver


@kernel
def _cheapest_pair(model: Model, clusters: int, weights: Floats, outliers: bool) -> tuple[int, int, float]:
    """By Ward's cost: what the merge adds to the sum of squared distances."""
    size = len(model.masses)
    least, pairs = lanes(np.inf), lanes(size)
    for one in range(1, clusters):
        mass = model.masses[one] + model.batch_counts[one]
        for first in range(0, one, WIDTH):
            others, masses = (
                lanes(POSITIONS) + first,
                load(model.masses, first) + load(model.batch_counts, first),
            )
            weight = masses * mass / (masses + mass)
            cost = distances(model.centres, first, model.centres[:, one], weights) * (
                sqrt(weight) if outliers else weight
            )
            cost = where(others < one, cost, np.inf)
            pairs = where(cost < least, others + one * size, pairs)
            least = smaller(cost, least)
    pair, lowest = first_least(least, pairs)
    return pair % size, pair // size, lowest
