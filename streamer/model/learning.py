"""What a scored point changes in its model."""

import math
from typing import Any

from streamer.model import calibration, context, envelope, episodes, kmeans, scaler, seasons, som
from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, lanes, load
from streamer.model.layout import CLUSTER, NO_TIME, OPENING, VALUE, Models, Work
from streamer.model.plan import Plan

WINDOW = 8000  # Points. A window also spans the longest period, so that its jobs are remembered.
HELD_SEASON_LIMIT = 3.0  # Deviations. How far a held point counts in a seasonal bin.
NEAR = 0.01  # Squared deviations for each feature: a point this near to a centre founds no cluster.

MAP_RATE, MAP_RATE_FLOOR, MAP_RATE_POINTS = 0.5, 0.01, 10.0
# A wide radius keeps the map stiff. It follows the crowd, and leaves small groups to k-means.
MAP_RADIUS, MAP_RADIUS_FLOOR, MAP_RADIUS_POINTS = 2.0, 0.7, 50.0

ONLY_CLUSTER = tuple(float(view == CLUSTER) for view in range(WIDTH))
PRECISE = 1e3  # Deviations from the origin, or thousands of units, past which float32 is too coarse.


@kernel
def learn_feature(feature: Any, reading: Any, periods: int, held: bool, admitted: bool) -> None:
    """`admitted` marks an alarm that is learned in full, because it recurs."""
    value = reading.views[VALUE]
    # An admitted point gets a cluster of its own, so its gap says nothing of how wide the others are.
    doubted = lanes(held) + lanes(ONLY_CLUSTER) * lanes(admitted)
    envelope.stretch(feature, reading, doubted)
    if held:
        limit = HELD_SEASON_LIMIT * math.sqrt(reading.variance[VALUE])
        value = max(reading.expected - limit, min(value, reading.expected + limit))
    seasons.collect(feature, reading, periods, value, held)
    if held:
        return
    step = abs(value - feature.last)
    feature.unit = reading.unit
    scaler.note_step(feature, step)
    context.learn_step(feature, step)
    scaler.learn(
        feature,
        load(reading.deviation, 0),
        load(reading.variance, 0),
        load(reading.known, 0) - doubted * load(reading.known, 0),
    )
    envelope.settle(feature, admitted)


@kernel
def learn_point(
    model: Models, plan: Plan, work: Work, cluster: int, gap: float, cell: int, rank: float
) -> None:
    head = model.head
    head.learned += 1
    calibration.count(head.ranks, rank)
    if head.learned - head.reshaped == OPENING:
        head.founding_bar = 0  # It was set while a feature's scale rested on a point or two.
    gap = gap if gap > NEAR * len(work.point) else 0.0
    kmeans.learn(model, plan.options[0].clusters, cluster, gap, work.point, work.weights, True)
    move_map(model, plan.grid, work, cell, head.learned)
    if head.learned % kmeans.BATCH == 0:
        kmeans.finish_batch(model)
        _review(model)


@kernel
def move_map(model: Models, grid: Any, work: Work, cell: int, points: int) -> None:
    rate = som.decayed(MAP_RATE, MAP_RATE_FLOOR, points, MAP_RATE_POINTS)
    radius = som.decayed(MAP_RADIUS, MAP_RADIUS_FLOOR, points, MAP_RADIUS_POINTS)
    som.learn(model.map, grid, cell, work.point, work.weights, rate, radius)
    model.hits[cell] += 1


@kernel
def pass_time(model: Models, options: Any, time: int) -> None:
    """Start a new window when this one is over. What only the one before it saw is forgotten."""
    head = model.head
    if head.seen == 1:
        head.window_time = time
    longest = options.period[options.periods - 1] if options.periods else 0
    timed = time != NO_TIME and head.window_time != NO_TIME
    if head.points - head.window_points < WINDOW or (timed and abs(time - head.window_time) < longest):
        return
    episodes.forget_before(head, head.window_points)
    head.window_points, head.window_time = head.points, time
    for feature in model.features:
        envelope.next_window(feature)
    kmeans.fade(model.masses)
    kmeans.fade(model.hits)


@kernel
def _review(model: Models) -> None:
    """The checks that can wait for the end of a batch."""
    order = opened = 0.0
    for j in range(len(model.features)):
        feature = model.features[j]
        if not scaler.is_open(feature):
            continue
        deviation = math.sqrt(feature.variance[VALUE] + feature.variance_floor)
        if (
            feature.count[VALUE] > context.SETTLED
            and max(abs(feature.mean[VALUE]) / deviation, deviation / PRECISE) > PRECISE
        ):
            _forget(model, j)
            continue
        envelope.review(feature)
        order, opened = order + 1 - feature.whiteness, opened + 1
    model.head.order = order / max(opened, 1)


@kernel
def _forget(model: Models, j: int) -> None:
    """Let a feature open again, with a new origin and unit."""
    feature = model.features[j]
    feature.opened = 0
    feature.last = feature.level = feature.drift = feature.recent_step = feature.usual_step = 0
    moments = feature.count, feature.mean, feature.variance, feature.allowance
    for values in (*moments, feature.high, feature.low, feature.window_high, feature.window_low):
        _clear(values)
    for sums in (feature.bin_sum, feature.bin_count, feature.agreement, feature.strength, feature.trust):
        _clear(sums)
    for row in (model.centres[j], model.map[j]):
        _clear(row)
    _clear(model.visits[j])


@kernel
def _clear(values: Any) -> None:
    for i in range(len(values)):
        values[i] = 0
