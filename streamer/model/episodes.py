"""What is not learned, and when trouble becomes normal.

An episode is a run of alarms. Its points are held back from learning, so a fault stays anomalous and
poisons nothing. Two things end that: the episode lasts, or it starts as two earlier ones did.
Episodes follow the model's own alarm level, so the user's threshold and rules never change a score.
"""

from typing import Any

from streamer.model import context, kmeans
from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, lanes, load, store
from streamer.model.layout import (
    REMEMBERED_EPISODES,
    Models,
    Work,
)
from streamer.model.scaler import LIMIT, is_open

GAP = 75  # Calm points that part two episodes.
YOUNG = 200  # Points learned. Until then every burst is an episode, so that sparse features are soon known.
HOLD_AFTER = 2  # Calm points that are still held: a fault does not alarm on every one of its points.
RECURRING_AFTER = 2
SIMILAR = 0.5  # Two episodes start alike if a view's deviations differ by less than this share.
LEAST_HOLD = 30  # A young model gives in after holding as many points as it has learned, or this many.
OFFSET_SPAN = 64
TO_BLAME = 3.0  # Mean squared deviations over the hold, from which a feature is taken to have changed.


@kernel
def judge(head: Any, work: Work, alarm: bool, ordered: bool) -> tuple[bool, bool]:
    """Whether to hold the point back, and whether it belongs to a recurring episode."""
    calm = head.points - head.alarm_point if head.alarm_point else GAP + 1
    gap = 1 if not ordered else HOLD_AFTER if head.learned < YOUNG else GAP
    if calm > gap:
        head.held = 0
        head.recurring = alarm and _count_start(head, work) > RECURRING_AFTER
    return (alarm or (ordered and calm <= HOLD_AFTER)) and not head.recurring, head.recurring != 0


@kernel
def hold(model: Models, work: Work, adapt_after: int) -> None:
    """Count a held point. If the trouble has lasted, accept it as the new normal."""
    head = model.head
    head.held += 1
    rate, worst = 1 / min(head.held, OFFSET_SPAN), 0.0
    for j in range(len(work.point)):
        feature, reading = model.features[j], work.readings[j]
        if head.held == 1:
            feature.held_offset = feature.held_rarity = 0
        if work.weights[j]:
            offset = reading.observed - (feature.origin + reading.expected * feature.unit)
            feature.held_offset += rate * (offset - feature.held_offset)
            feature.held_rarity += rate * (reading.rarity - feature.held_rarity)
        worst = max(worst, feature.held_rarity)
    if head.held < min(adapt_after, max(head.learned, LEAST_HOLD)):
        return
    young = head.held < adapt_after  # It has seen too little to keep any of it.
    head.held, head.changed_point = 0, head.points
    for feature in model.features:
        if is_open(feature) and (young or feature.held_rarity >= min(TO_BLAME, worst)):
            _start_afresh(feature)
    context.unsettle(model)
    if young:
        kmeans.finish_batch(model)
        for first in range(0, len(model.masses), WIDTH):
            store(model.masses, first, lanes(0))


@kernel
def _start_afresh(feature: Any) -> None:
    """Move the origin by the change, which carries the prototypes, seasons and records to the new level.

    The moments are learned again, since the spread may have changed too.
    """
    feature.origin += feature.held_offset
    if feature.unit:
        feature.last -= max(-LIMIT, min(feature.held_offset / feature.unit, LIMIT))
    feature.level, feature.drift, feature.usual_step = feature.last, 0, feature.recent_step
    store(feature.count, 0, lanes(0))
    store(feature.window_high, 0, load(feature.high, 0))
    store(feature.window_low, 0, load(feature.low, 0))


@kernel
def _count_start(head: Any, work: Work) -> int:
    """How many episodes have started like this one, itself included."""
    match, oldest = -1, 0
    for i in range(REMEMBERED_EPISODES):
        j, then = head.episode_feature[i], head.episode_deviation[i]
        alike = work.weights[j] and abs(
            work.readings[j].deviation[head.episode_view[i]] - then
        ) < SIMILAR * abs(then)
        if (
            alike
            and head.episode_count[i]
            and (match < 0 or head.episode_count[i] > head.episode_count[match])
        ):
            match = i
        if head.episode_point[i] < head.episode_point[oldest]:
            oldest = i
    if match < 0:
        match, most = oldest, -1.0
        head.episode_count[match] = 0
        for j in range(len(work.point)):
            reading = work.readings[j]
            for view in range(WIDTH):
                if work.weights[j] and reading.reach[view] > most:
                    most = reading.reach[view]
                    head.episode_feature[match], head.episode_view[match] = j, view
                    head.episode_deviation[match] = reading.deviation[view]
    head.episode_count[match] += 1
    head.episode_point[match] = head.points
    return head.episode_count[match]


@kernel
def forget_before(head: Any, point: int) -> None:
    for i in range(REMEMBERED_EPISODES):
        if head.episode_point[i] < point:
            head.episode_count[i] = 0
