"""Model records of format version 1, which held raw structures of an earlier model.

Its origins, seasons, prototypes, counters and incident carry over as they are. Its moments and
records start the gauges of the signals that are most like them; the other signals start afresh.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.model import gauges, layout, pace, seasons, signals
from streamer.model.lanes import WIDTH

VALUE, CLUSTER, JUMP, SEASON = 0, 1, 3, 4  # Four of its eight views of a feature.
OPENING = 16
CARRIED_COUNT = 64  # Points that its moments count as, so that they soon give way to the signals' own.
MEAN_SIZE = 0.8  # Of a Gaussian, in deviations.


def _fields(kind: str | tuple[str, int], names: str) -> list[tuple[str, object]]:
    return [(name, kind) for name in names.split()]


HEAD = np.dtype(
    _fields("<i8", "points seen learned changed_point reshaped window_points window_time")
    + _fields("<i8", "opened_point opened_time streak streak_time alarm_point held recurring")
    + _fields(("<i8", 8), "episode_point")
    + _fields(("<i4", 8), "episode_feature episode_view episode_count")
    + _fields(("<f4", 8), "episode_deviation")
    + _fields(("<i4", 3), "bin")
    + _fields(("<f4", 3), "bin_centre")
    + _fields("<f4", "founding_bar order recent_rarity")
    + _fields(("<f4", 32), "ranks"),
    align=True,
)
FEATURE = np.dtype(
    _fields("<f8", "origin unit total")
    + _fields("<i8", "total_time")
    + _fields("<f8", "held_offset")
    + _fields(("<f8", OPENING), "opening")
    + _fields("<i4", "opened has_total")
    + _fields(("<f4", 8), "count mean variance kurtosis high low window_high window_low allowance")
    + _fields("<f4", "variance_floor whiteness heaviness last level drift recent_step usual_step held_rarity")
    + _fields(("<f4", 3), "bin_sum bin_count agreement strength trust"),
    align=True,
)


def migrate(
    arrays: Sequence[bytes], width: int, clusters: int, units: int, periods: Sequence[int]
) -> NDArray:
    """The model as one row of today's structure."""
    bins = seasons.bin_counts(periods)
    rows = np.zeros(1, layout.model_dtype(width, clusters, units, bins))
    model, (head, masses, counts, hits, features, centres, sums, grid, profile, visits) = rows[0], arrays
    kept = {
        "masses": masses,
        "batch_counts": counts,
        "hits": hits,
        "centres": centres,
        "batch_sums": sums,
        "map": grid,
    }
    for name, data in kept.items():
        model[name] = np.frombuffer(data, "<f4").reshape(model[name].shape)
    old = np.frombuffer(features, FEATURE)
    layout.copy_fields(np.frombuffer(head, HEAD), rows["head"])
    model["head"]["warm_up"] = pace.WARM_UP
    # As on a calm key. Else the first points, which may be in an incident, would be taken for its habit.
    model["gauge"]["count"][signals.WORST], model["gauge"]["scale"][signals.WORST] = CARRIED_COUNT, 0.2
    model["counters"]["total"], model["counters"]["time"] = old["total"], old["total_time"]
    model["counters"]["active"] = old["has_total"]
    profiles = np.frombuffer(profile, "<f4").reshape(width, sum(bins[:-1]))
    for j, feature in enumerate(old):
        if feature["opened"] < OPENING:
            values = feature["opening"][: feature["opened"]][1 - layout.OPENING :]
            model["features"][j]["opening"][: len(values)], model["features"][j]["opened"] = (
                values,
                len(values),
            )
            continue
        _carry_feature(feature, model["features"][j], model["head"]["points"])
        _carry_gauges(feature, model["residuals"][j], model["patterns"][j])
        model["bins"][j]["visits"][: profiles.shape[1]] = np.frombuffer(visits, np.uint8).reshape(
            profiles.shape
        )[j]
        _carry_seasons(feature, profiles[j], bins[:-1], model["features"][j], model["bins"][j])
    if model["head"]["opened_point"]:
        _carry_incident(old, model)
    return rows


def _carry_feature(old: np.void, new: np.void, points: int) -> None:
    for name in ("origin", "unit", "last", "recent_step", "usual_step"):
        new[name] = old[name]
    mean, variance, seasonal = old["mean"][VALUE], old["variance"], old["count"][SEASON] > 0
    wanders = 4 * variance[JUMP] < variance[SEASON if seasonal else VALUE]
    new["level"] = (mean + old["drift"] if seasonal else old["level"]) if wanders else mean
    new["mean"], new["variance"], new["points"] = mean, variance[VALUE], min(points, old["count"][VALUE])
    new["resolution"] = np.sqrt(12 * old["variance_floor"])
    new["negative"] = old["origin"] + old["unit"] * old["low"][VALUE] < -1e-3 * old["unit"]
    new["opened"], new["line"] = layout.OPENING, new["level"]
    new["usual_miss"] = new["plain_spread"] = new["irregularity"] = new["cycle_side"] = 1


def _carry_gauges(old: np.void, residuals: np.void, patterns: np.void) -> None:
    base = SEASON if old["count"][SEASON] > 0 else VALUE
    local = JUMP if old["variance"][JUMP] < old["variance"][base] else base
    views = np.full(WIDTH, base)
    views[[signals.VALUE, signals.SLOW, signals.FAST, signals.STEP, signals.CLUSTER]] = (
        VALUE,
        local,
        local,
        JUMP,
        CLUSTER,
    )
    residuals["scale"] = residuals["recent_scale"] = MEAN_SIZE * np.sqrt(old["variance"][views])
    residuals["count"] = np.minimum(old["count"][views], CARRIED_COUNT)
    records = np.maximum([old["high"] - old["mean"], old["mean"] - old["low"]], 0)[:, views]
    records[:, signals.RATIO], residuals["count"][signals.RATIO], residuals["scale"][signals.RATIO] = 0, 0, 1
    residuals["record"] = residuals["repeated"] = records.ravel()
    residuals["long_habit"] = records.ravel() / gauges.BOUND_HABITS
    residuals["age"], residuals["points"] = CARRIED_COUNT, old["count"][VALUE]
    patterns["scale"] = max(residuals["scale"][signals.BASE], 1)


def _carry_seasons(
    old: np.void, profile: NDArray, counts: Sequence[int], new: np.void, bins: NDArray
) -> None:
    """The first period's profile held the mean too, and each counted as far as it was trusted."""
    for period, start in enumerate(np.cumsum([0, *counts])[:-1]):
        span = slice(start, start + counts[period])
        bins["mean"][span] = old["trust"][period] * (profile[span] - old["mean"][VALUE] * (period == 0))
        new["miss"][period] = 0.5 * np.sqrt(old["variance"][SEASON])
        new["closed"][period] = new["agreement"][period] = new["strength"][period] = counts[period]


def _carry_incident(old: NDArray, model: np.void) -> None:
    head, features, blames = model["head"], model["features"], model["blames"]
    blames["blamed"] = old["held_rarity"] >= 0.5 * old["held_rarity"].max()
    blames["level"], blames["change"] = (
        old["origin"] + old["unit"] * features["level"],
        abs(old["held_offset"]),
    )
    scale = old["unit"] * (model["residuals"]["scale"][:, signals.FAST] + features["resolution"] / 64)
    size = np.divide(blames["change"], scale, out=np.zeros(len(old)), where=scale > 0).max()
    head["paged_point"] = head["points"]
    head["paged_size"] = head["worst_size"] = min(max(size, gauges.BOUND_SCALES), 1e30)
