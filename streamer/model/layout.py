"""What one key's model holds. Stored records name these fields, so a change here needs a migration."""

import functools
from collections.abc import Iterator
from typing import Annotated, NamedTuple, Protocol, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

from streamer.model.lanes import WIDTH

OPENING = 8  # A feature's first values, which fix its origin and unit.
MAX_PERIODS = 4  # Three of the user's, and the month.
SPREAD_BINS = 21  # Of each period.
LAGS = 2 * WIDTH
CYCLE_BINS = 18
KEY_SHAPES, LEAST_SHAPES = 56, 8  # A key's features share its prototypes of shapes, down to this many each.
LINE = 64  # Bytes.
NO_TIME = np.iinfo(np.int64).min

Floats = NDArray[np.float32]
Long = Annotated[int, "<i8"]
Int = Annotated[int, "<i4"]
Byte = Annotated[int, "i1"]
Double = Annotated[float, "<f8"]
Float = Annotated[float, "<f4"]
PerLane = Annotated[Floats, ("<f4", WIDTH)]
PerSide = Annotated[Floats, ("<f4", 2 * WIDTH)]  # Lanes for rises, then lanes for falls.
PerPeriod = Annotated[Floats, ("<f4", MAX_PERIODS)]


Record = TypeVar("Record")


class Records(Protocol[Record]):
    """A structured array, as kernels see it."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Record]: ...
    def __getitem__(self, index: int, /) -> Record: ...
    def __setitem__(self, index: int, record: Record, /) -> None: ...


@functools.cache
def dtype_of(record: type) -> np.dtype:
    """The structure that a class's annotations describe. Kernels read its fields as attributes."""
    fields = get_type_hints(record, include_extras=True)
    return np.dtype([(name, field.__metadata__[0]) for name, field in fields.items()], align=True)


class Clock:
    time: Long  # Of the last point, in microseconds.
    points: Long
    pace: Double  # The usual time between points.


class Head(Clock):
    seen: Long  # Points that came while learning was on.
    warm_up: Long  # How many of them come before the first score.
    learned: Long  # Of those, the ones that the prototypes learned.
    changed_point: Long  # Where the last lasting change was accepted.
    # The incident.
    opened_point: Long
    opened_time: Long
    paged_point: Long
    streak: Long  # Anomalies in a row if positive; calm points in a row if negative.
    streak_time: Long
    paged_size: Float
    worst_size: Float
    # The seasonal bins being filled, counted from 1, and how far into a bin points usually fall.
    open_bin: Annotated[NDArray[np.int32], ("<i4", MAX_PERIODS)]
    bin_centre: PerPeriod
    founding_bar: Float
    lasting: Float  # The running mean of the broad odds.
    echo: Float  # The highest recent score, fading.
    recent: PerLane  # Running means of the features' verdicts.


class Feature(Clock):
    origin: Double
    unit: Double  # 0 while the feature has been nothing but 0.
    opening: Annotated[NDArray[np.float64], ("<f8", OPENING)]
    opened: Int  # How many of those it has.
    # What the feature was before the last accepted change, while it may still go back.
    former_origin: Double
    former_unit: Double
    former_bound: Float
    lent: Float  # How far that change moved the anchor.
    settled_noise: Double  # When it was accepted, in the user's units.
    unsettled: Int  # Points left in which it may.
    departed: Long  # When that change, or the present trouble, began.
    # All below are in units from the origin.
    negative: Byte  # It has been below 0 in the user's units.
    accepting: Byte  # An operator has said that its present level is normal.
    restarted: Byte  # It has started again once for having been stuck.
    moves: Byte  # Its first changes of value.
    cycle_side: Byte
    alike_periods: Byte  # In a row.
    high: Byte  # Its cycle has risen, and not yet fallen.
    mean: Double
    level: Double
    line: Double  # A straight line through the level's long past, at the last point.
    anchor: Double  # The shortest period's bins are this much higher than their parts.
    last: Double
    expected: Double  # Of the last point, for people to look at; so is `spread`.
    held_offset: Double
    held_base: Float
    trend: Float
    line_slope: Float
    held_growth: Float
    shift_error: Float
    gain_error: Float
    spread: Float
    plain_spread: Float  # For the time and level, whatever peak is due.
    variance: Float
    resolution: Float
    fast_level: Float
    slow_level: Float
    shift: Float
    drift: Float
    recent_step: Float
    usual_step: Float
    recent_peak: Float
    flat_run: Float
    still_share: Float
    zero_share: Float
    since_gap: Float
    since_change: Float
    usual_support: Float
    spread_power: Float
    usual_miss: Float
    steps: Annotated[Floats, ("<f4", LAGS)]
    step_weights: Annotated[Floats, ("<f4", LAGS)]
    # Seasons: what the bins in hand foretell,
    part: PerPeriod
    part_slope: PerPeriod
    steepness: PerPeriod
    prominence: PerPeriod  # Over the bins on either side.
    visits: PerPeriod
    last_peak: PerPeriod
    usual_peak: PerPeriod
    newly_sure: Float
    # what they have been given,
    bin_sum: PerPeriod
    bin_count: PerPeriod
    bin_peak: PerPeriod
    # a job that the last one lacked,
    owed: PerPeriod
    errors_since: PerPeriod
    last_error: PerPeriod
    lapse: Float
    # and how good each profile is.
    closed: PerPeriod
    miss: PerPeriod
    agreement: PerPeriod
    strength: PerPeriod
    distrust: PerPeriod
    # The cycle, and its shapes.
    period: Float
    last_period: Float
    irregularity: Float
    phase: Float
    cycle: Annotated[Floats, ("<f4", CYCLE_BINS)]
    window: PerLane
    shape_gap: Float
    shape_spread: Float
    shape_mass: Float
    usual_shape_gap: Float


class Counter:
    total: Double  # The last reading,
    time: Long
    fallen_from: Double  # and the one before it, if the total then fell.
    fallen_time: Long
    rises: Int
    falls: Int
    active: Byte  # The feature is learned as a rate.
    refuted: Byte  # It has shown itself to be no counter.


class Blame:
    """A feature's part in the open incident, in the user's units."""

    level: Double  # What was expected when it was first blamed,
    change: Double  # and how far off it was.
    blamed: Byte
    accepted: Byte  # Its change has become the new normal.


class Run:
    """Like bursts on one side. See bursts.py. Places are counts of the feature's points."""

    began: Long
    last: Long
    gap: Float  # Between the starts of the last two.
    peak: Float
    size: Float  # The peak of the one before.
    count: Float
    punctual: Float


class Gauge:
    """What is usual for eight signals. See gauges.py."""

    count: PerLane
    scale: PerLane
    recent_scale: PerLane
    recent_size: PerLane
    strain: PerLane
    peak: PerSide
    long_peak: PerSide
    habit: PerSide
    long_habit: PerSide
    repeated: PerSide
    record: PerSide
    points: Int
    age: Int  # Points since it last started afresh.
    block: Int
    long_block: Int
    held: Int  # Points in the present episode of strain,
    grace: Int  # and calm ones that would end it.


class Bin:
    mean: Float
    visits: Byte
    streak: Byte  # Of visits above the mean or, if negative, below it.
    last_peak: Byte  # The largest residual of the last visit, on a log scale,
    usual_peak: Byte  # and the smaller of the last two.


class Model(NamedTuple):
    """One key's model. All zeros is a new one."""

    head: Head
    gauge: Gauge  # Of the point as a whole.
    masses: Floats  # (clusters,)
    batch_counts: Floats  # (clusters,)
    hits: Floats  # (units,)
    features: Records[Feature]
    counters: Records[Counter]
    blames: Records[Blame]
    residuals: Records[Gauge]  # (features,)
    patterns: Records[Gauge]  # (features,)
    runs: Records[Records[Run]]  # (features, 2): rises, then falls.
    centres: Floats  # (features, clusters)
    batch_sums: Floats  # (features, clusters)
    map: Floats  # (features, units)
    bins: Records[Records[Bin]]  # (features, bins of all periods)
    spreads: Floats  # (features, SPREAD_BINS for each period but the month)
    shapes: Floats  # (features, WIDTH, shapes)
    shape_masses: Floats  # (features, shapes)
    shape_spreads: Floats  # (features, shapes)


Models = tuple[NDArray, ...]  # Each part of `Model`, with a leading row for each key.


def aligned(values: NDArray) -> NDArray:
    """A copy that starts on a cache line, so that no set of lanes straddles two."""
    space = np.empty(values.nbytes + LINE, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, space, -space.ctypes.data % LINE)
    copy[...] = values
    return copy


def padded(count: int) -> int:
    """Prototypes are stored in whole sets of lanes."""
    return -(-count // WIDTH) * WIDTH


@functools.lru_cache(maxsize=256)
def model_dtype(features: int, clusters: int, units: int, bins: tuple[int, ...] = ()) -> np.dtype:
    """A whole model as one structure. `bins` has each period's number of them."""
    clusters, units = padded(clusters), padded(units)
    shapes = max(padded(KEY_SHAPES // max(features, 1)), LEAST_SHAPES)
    gauge, floats = dtype_of(Gauge), np.dtype("<f4")
    parts = (
        (dtype_of(Head), ()),
        (gauge, ()),
        *[(floats, (count,)) for count in (clusters, clusters, units)],
        *[(kind, (features,)) for kind in (*map(dtype_of, (Feature, Counter, Blame)), gauge, gauge)],
        (dtype_of(Run), (features, 2)),
        *[(floats, (features, count)) for count in (clusters, clusters, units)],
        (dtype_of(Bin), (features, sum(bins))),
        (floats, (features, SPREAD_BINS * len(bins[:-1]))),
        (floats, (features, WIDTH, shapes)),
        *[(floats, (features, shapes))] * 2,
    )
    return np.dtype([(name, *part) for name, part in zip(Model._fields, parts, strict=True)], align=True)


def parts_of(rows: NDArray) -> Models:
    return tuple(rows[name] for name in Model._fields)


def copy_fields(source: NDArray, target: NDArray) -> None:
    """Copy the fields that both have, by name, as far as both reach."""
    if (
        source.dtype == target.dtype
        and source.shape == target.shape
        and source.flags.c_contiguous
        and target.flags.c_contiguous
    ):
        target.view(np.uint8)[...] = source.view(np.uint8)
    elif source.dtype.names and target.dtype.names:
        for name in set(source.dtype.names) & set(target.dtype.names):
            copy_fields(source[name], target[name])
    else:
        shared = tuple(map(slice, map(min, source.shape, target.shape)))
        target[shared] = source[shared]
