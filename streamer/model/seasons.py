"""What a feature usually is at this time of day, of week and of month.

Each period has a profile: the mean, bin by bin, of what the rest of the forecast leaves unexplained.
Until a bin is sure it may excuse a value, but not accuse one. visits.py says how it learns.
"""

from collections.abc import Sequence

from streamer.model import pace, visits
from streamer.model.compile import kernel
from streamer.model.lanes import clipped
from streamer.model.layout import NO_TIME, SPREAD_BINS, Bin, Feature, Gauge, Model, Records
from streamer.model.plan import Options
from streamer.model.signals import BASE, FAST, VALUE
from streamer.model.visits import SURE
from streamer.model.work import Reading, Slot

DAY = 86_400
MONTH = 30 * DAY
BINS_OF_A_DAY, BINS_OF_LONGER = 48, 168  # Half hours of a day; hours of a week.
BINS_OF_A_MONTH = 29  # Its first 25 days, the rest, and its last three.
TREND_GAIN = 0.25  # Of each move of the level, over its span.


def bin_counts(periods_seconds: Sequence[int]) -> tuple[int, ...]:
    """For each period, shortest first, and then for the month."""
    counts = [BINS_OF_A_DAY if period <= DAY else BINS_OF_LONGER for period in sorted(periods_seconds)]
    return (*counts, BINS_OF_A_MONTH) if counts else ()


@kernel
def day_of_month_bin(days: int) -> int:
    """From days since 1970. Years start in March here, so that the leap day comes last."""
    of_era = (days + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (365 * year + year // 4 - year // 100)
    month = (5 * of_year + 2) // 153
    leap = (year + 1) % 4 == 0 and ((year + 1) % 100 != 0 or year == 399)
    days_left = min((153 * month + 155) // 5, 365 + leap) - of_year
    return BINS_OF_A_MONTH - days_left if days_left <= 3 else min(of_year - (153 * month + 2) // 5, 25)


@kernel
def locate(model: Model, options: Options, slots: Records[Slot], time: int) -> None:
    """Find the time's bins. Enter those that are new, and close those that the stream has left."""
    head = model.head
    for period in range(options.periods):
        slot, length, bins = slots[period], options.period[period], options.bins[period]
        slot.used = time != NO_TIME and 2 * head.pace <= length
        if not slot.used:
            continue
        if period == options.periods - 1:
            here, reach = day_of_month_bin(time // (DAY * 1_000_000)), 0
        else:
            share = time % length / length
            here, reach = min(int(share * bins), bins - 1), 1
            # Points seldom fall mid-bin on average, and a slope must start from where they do.
            slot.offset = share * bins - here - head.bin_centre[period]
            head.bin_centre[period] += slot.offset / min(head.points, 500)
            slot.visit = pace.points_in(head, length / SPREAD_BINS)
            slot.visits_per_point = 1 / (slot.visit * SPREAD_BINS + 1)
            slot.spread = period * SPREAD_BINS + min(int(share * SPREAD_BINS), SPREAD_BINS - 1)
        if here + 1 != head.open_bin[period]:
            _turn(model, options, period, here, reach)


@kernel
def _turn(model: Model, options: Options, period: int, here: int, reach: int) -> None:
    """The new bin is read before the old one learns, or the forecast would jump."""
    head, first, bins = model.head, options.first_bin[period], options.bins[period]
    before, after = first + (here - reach) % bins, first + (here + reach) % bins
    left, share = first + head.open_bin[period] - 1, max(1 / bins, head.pace / options.period[period])
    for j in range(len(model.features)):
        feature, profile = model.features[j], model.bins[j]
        prominence, noise = feature.prominence[period], model.residuals[j].scale[FAST] * feature.plain_spread
        _enter(feature, period, profile[before], profile[first + here], profile[after])
        if feature.bin_count[period] and not options.frozen:
            change = visits.close(feature, profile[left], period, bins, noise, prominence)
            if period == 0:  # The profile's mean belongs to the level, or the two would drift apart.
                move_anchor(feature, change * share)
                feature.level += change * share
                feature.trend += change * share * TREND_GAIN / pace.level_span(feature)
        feature.bin_sum[period] = feature.bin_count[period] = feature.bin_peak[period] = 0
    head.open_bin[period] = here + 1


@kernel
def _enter(feature: Feature, period: int, before: Bin, here: Bin, after: Bin) -> None:
    """Note what a bin foretells. Its slope overshoots neither neighbour, so an edge stays sharp."""
    part, least = here.mean - visits.anchor_of(feature, period), min(here.visits, SURE)
    up = here.mean - before.mean if before.visits >= least else 0.0
    on = after.mean - here.mean if after.visits >= least else 0.0
    slope = clipped(0.5 * (up + on), 2 * min(abs(up), abs(on))) if up * on > 0 else 0.0
    sure, was_sure = here.visits >= SURE, feature.visits[period] >= SURE
    feature.newly_sure += (sure - was_sure) * part * _trust(feature, period, part) * (here.visits > 0)
    feature.part[period], feature.part_slope[period] = part, slope
    feature.steepness[period], feature.prominence[period] = max(abs(up), abs(on)), 0.5 * (up - on)
    feature.visits[period] = here.visits
    feature.last_peak[period] = max(before.last_peak, here.last_peak, after.last_peak)
    feature.usual_peak[period] = visits.peak_size(max(before.usual_peak, here.usual_peak, after.usual_peak))


@kernel
def predict(feature: Feature, slots: Records[Slot], periods: int, reading: Reading) -> float:
    """Add the sure seasons to the reading's `base`. Returns how much of that was unsure a point ago."""
    reading.doubt = reading.season_slope = reading.usual_peak = 0.0
    for period in range(periods):
        reading.season_error[period] = 0
        if not (slots[period].used and feature.visits[period]):
            continue
        part = feature.part[period] + slots[period].offset * feature.part_slope[period]
        reading.season_error[period] = -part
        if feature.visits[period] >= SURE:
            trust = _trust(feature, period, part)
            reading.base += part * trust
            reading.season_error[period] += part * trust
            reading.season_slope += feature.steepness[period] * trust
        elif abs(part) > abs(reading.doubt):
            reading.doubt = part
        if period < periods - 1:  # A day of the month is too long for its peak to say when.
            reading.usual_peak = max(reading.usual_peak, feature.usual_peak[period])
    newly_sure, feature.newly_sure = feature.newly_sure, 0
    return newly_sure


@kernel
def collect(
    feature: Feature, options: Options, slots: Records[Slot], reading: Reading, former: float, cyclic: float
) -> None:
    """Add the reading to the bins being filled. `cyclic` is the part of it that is no season's.

    `former` is its value as if no change had been accepted. A change that is younger than a period may be
    part of that period's course, so it counts in full. An older one is left out until it is accepted.
    """
    for period in range(options.periods):
        if not slots[period].used:
            continue
        young = abs(float(feature.time) - feature.departed) < options.period[period]
        if young or feature.unsettled:
            error = (former if young and not feature.lent else reading.value) - reading.base - cyclic
            if period > 0:  # The level follows part of a longer period's course, and the line does not.
                error += (feature.level - feature.line) * min(1 - feature.distrust[period], 1) ** 4
            feature.bin_sum[period] += error + reading.season_error[period]
            feature.bin_count[period] += 1
            feature.bin_peak[period] = max(feature.bin_peak[period], abs(reading.residual))
        if feature.visits[period] < SURE:
            return  # Longer periods wait, or they would learn the same thing.


@kernel
def is_improving(feature: Feature, gauge: Gauge) -> bool:
    """Whether a season that explains much has lately become sure, which outdates past errors."""
    day = feature.visits[0] >= SURE and feature.points < pace.points_in(feature, 6 * pace.DAY)
    week = SURE <= feature.visits[1] < visits.REMEMBERED and feature.distrust[1] < 0.2
    return (day or week) and gauge.scale[BASE] < 0.5 * gauge.scale[VALUE]


@kernel
def move_anchor(feature: Feature, offset: float) -> None:
    """Take this much off the whole of the shortest period's profile."""
    feature.anchor += offset
    feature.part[0] -= offset
    feature.bin_sum[0] -= offset * feature.bin_count[0] * (not feature.visits[0])


@kernel
def forget(bins: Records[Bin]) -> None:
    for visited in bins:
        visited.visits = visited.streak = visited.last_peak = visited.usual_peak = 0


@kernel
def _trust(feature: Feature, period: int, part: float) -> float:
    """A profile counts as far as it has predicted well. A part that dwarfs its misses counts anyway."""
    distrust, square = feature.distrust[period], part * part
    return 1 - distrust + max(distrust, 0) * square / (square + 16 * feature.miss[period] ** 2 + 1e-30)
