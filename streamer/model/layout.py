"""What one key's model holds, and the working memory for one point. Stored records follow this layout."""

from typing import Any, NamedTuple

import numpy as np

from streamer.model.lanes import WIDTH

WARM_UP = 100  # Points before the first score.
OPENING = 16  # A feature's first values, which fix its origin and unit.
RANK_BINS = 32
REMEMBERED_EPISODES = 8
MAX_PERIODS = 3
NO_TIME = np.iinfo(np.int64).min

# The eight views of a feature, one in each lane. See context.py.
VALUE, CLUSTER, MAP, JUMP, SEASON, LEVEL, DRIFT, ROUGHNESS = range(WIDTH)


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_PER_VIEW = ("<f4", WIDTH)
_PER_PERIOD = ("<f4", MAX_PERIODS)

HEAD = _record(
    points="<i8",  # With any value.
    seen="<i8",  # Of those, the ones that came while learning was on.
    learned="<i8",  # Of those, the ones that were not held back.
    changed_point="<i8",  # Where the last lasting change was accepted.
    reshaped="<i8",  # The value of `learned` when the space of the prototypes last changed.
    window_points="<i8",
    window_time="<i8",
    # The user's incident.
    opened_point="<i8",
    opened_time="<i8",
    streak="<i8",  # Anomalies in a row if positive; calm points in a row if negative.
    streak_time="<i8",
    # The model's own episode of trouble, and earlier ones.
    alarm_point="<i8",
    held="<i8",
    recurring="<i8",
    episode_point=("<i8", REMEMBERED_EPISODES),
    episode_feature=("<i4", REMEMBERED_EPISODES),
    episode_view=("<i4", REMEMBERED_EPISODES),
    episode_count=("<i4", REMEMBERED_EPISODES),
    episode_deviation=("<f4", REMEMBERED_EPISODES),
    # The seasonal bins being filled.
    bin=("<i4", MAX_PERIODS),
    bin_centre=_PER_PERIOD,
    founding_bar="<f4",
    order="<f4",  # From 0 for shuffled rows to 1 for a series.
    recent_rarity="<f4",
    ranks=("<f4", RANK_BINS),
)

FEATURE = _record(
    # Everything below `unit` is in units from the origin, which keeps float32 exact enough.
    origin="<f8",
    unit="<f8",  # 0 while the feature has never varied.
    total="<f8",  # A counter's last reading.
    total_time="<i8",
    held_offset="<f8",  # In the user's units.
    opening=("<f8", OPENING),
    opened="<i4",
    has_total="<i4",
    count=_PER_VIEW,
    mean=_PER_VIEW,
    variance=_PER_VIEW,
    kurtosis=_PER_VIEW,
    high=_PER_VIEW,
    low=_PER_VIEW,
    window_high=_PER_VIEW,
    window_low=_PER_VIEW,
    allowance=_PER_VIEW,
    variance_floor="<f4",
    whiteness="<f4",
    heaviness="<f4",
    last="<f4",
    level="<f4",
    drift="<f4",
    recent_step="<f4",
    usual_step="<f4",
    held_rarity="<f4",
    bin_sum=_PER_PERIOD,
    bin_count=_PER_PERIOD,
    agreement=_PER_PERIOD,
    strength=_PER_PERIOD,
    trust=_PER_PERIOD,
)

# One feature of the point in hand.
READING = _record(
    column="i8",  # In the batch; -1 if it has none.
    observed="f8",  # In the user's units; NaN if missing.
    unit="f8",
    views=_PER_VIEW,
    known=_PER_VIEW,  # 1 for the views that this point has.
    deviation=_PER_VIEW,
    variance=_PER_VIEW,
    reach=_PER_VIEW,  # The deviation over its bound.
    seasons=_PER_PERIOD,  # Each period's part of the expected value.
    season_step="f4",  # How much the expected value changes from this bin to the next.
    periods_known="i4",  # Periods whose bin has been visited,
    periods_sure="i4",  # and visited often enough.
    expected="f4",
    residual="f4",
    novelty="f4",
    rarity="f4",
    alarm_rarity="f4",
    blame="f4",
)


class Models(NamedTuple):
    """Arrays with one leading row per key, or one key's rows. An all-zero row is a new model."""

    head: Any
    masses: Any  # (clusters,)
    batch_counts: Any  # (clusters,)
    hits: Any  # (units,)
    features: Any  # (features,)
    centres: Any  # (features, clusters)
    batch_sums: Any  # (features, clusters)
    map: Any  # (features, units)
    profile: Any  # (features, bins of all periods)
    visits: Any  # (features, bins of all periods)


PER_FEATURE = Models._fields[Models._fields.index("features") :]


class Work(NamedTuple):
    readings: Any
    point: Any  # In units from the origin.
    weights: Any  # Each feature's weight in distances; 0 if it is missing or has not opened.


def padded(count: int) -> int:
    """Prototypes are stored in whole sets of lanes."""
    return -(-count // WIDTH) * WIDTH


def allocate(keys: int, features: int, clusters: int, units: int, bins: int) -> Models:
    def floats(*shape: int) -> Any:
        return np.zeros((keys, *shape), "<f4")

    clusters, units = padded(clusters), padded(units)
    return Models(
        head=np.zeros(keys, HEAD),
        masses=floats(clusters),
        batch_counts=floats(clusters),
        hits=floats(units),
        features=np.zeros((keys, features), FEATURE),
        centres=floats(features, clusters),
        batch_sums=floats(features, clusters),
        map=floats(features, units),
        profile=floats(features, bins),
        visits=np.zeros((keys, features, bins), np.uint8),
    )


def workspace(features: int) -> Work:
    return Work(np.zeros(features, READING), np.zeros(features, np.float32), np.zeros(features, np.float32))
