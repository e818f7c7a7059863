"""What a feature usually is at this time of day, of week and of month.

Each period has a profile: the mean, bin by bin, of what the rest of the forecast leaves unexplained.
A bin is sure once two visits agree. Until then it may excuse a value, but not accuse one. A sure bin
moves only a little for one odd visit, and all the way for the third in a row. It also remembers how
far off its last visits went, so what keeps a schedule is expected even where a mean cannot show it.
"""

from collections.abc import Sequence

from streamer.model import pace
from streamer.model.compile import kernel
from streamer.model.lanes import clipped, exp2, first, lanes, log2
from streamer.model.layout import NO_TIME, SPREAD_BINS, Bin, Feature, Head, Model, Records
from streamer.model.plan import Options
from streamer.model.signals import FAST
from streamer.model.work import Reading, Slot

DAY = 86_400
MONTH = 30 * DAY
BINS_OF_A_DAY, BINS_OF_LONGER = 48, 168  # Half hours of a day; hours of a week.
BINS_OF_A_MONTH = 29  # Its first 25 days, the rest, and its last three.
SURE_VISITS = 2
REMEMBERED_VISITS = 6  # A bin's learning rate is 1 / visits, down to this floor.
NEW_SCHEDULE = 3  # Odd visits in a row.
ODD_MISSES, ODD_SHARE = 3.0, 0.3  # A visit is odd past so many misses, and an unsure bin's share.
REMEMBERED_PERIODS = 3  # Over which misses and trust are averaged.
MOST_TRUST = 1.3  # Above 1, a profile is stretched to keep up with growth.
PEAK_STEPS, PEAK_OF_A_UNIT = 3, 64  # Peaks are stored in thirds of a doubling.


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
    """Find the time's bins, and close those that the stream has left."""
    head = model.head
    for period in range(options.periods):
        slot, length, bins = slots[period], options.period[period], options.bins[period]
        if time == NO_TIME or 2 * head.pace > length:
            slot.here = -1
            continue
        if period == options.periods - 1:
            here = beside = day_of_month_bin(time // (DAY * 1_000_000))
            slot.blend, slot.spread = 0, -1
        else:
            share = time % length / length
            here = min(int(share * bins), bins - 1)
            # Points seldom fall mid-bin on average, and blending must start from where they do.
            blend = share * bins - here - head.bin_centre[period]
            head.bin_centre[period] += blend / min(head.points, 500)
            beside = here + 1 if blend > 0 else here - 1
            beside += bins * ((beside < 0) - (beside == bins))
            slot.blend = abs(blend)
            slot.visit = pace.points_in(head, length / SPREAD_BINS)
            slot.visits_per_point = 1 / (slot.visit * SPREAD_BINS + 1)
            slot.spread = period * SPREAD_BINS + min(int(share * SPREAD_BINS), SPREAD_BINS - 1)
        slot.here, slot.beside = here + options.first_bin[period], beside + options.first_bin[period]
        if slot.here != head.bin[period] and not options.frozen:
            for j in range(len(model.features)):
                noise = model.residuals[j].scale[FAST]
                _close(model.features[j], model.bins[j][head.bin[period]], period, bins, noise)
            head.left_bin[period], head.bin[period] = head.bin[period], slot.here


@kernel
def predict(
    head: Head, feature: Feature, bins: Records[Bin], slots: Records[Slot], periods: int, reading: Reading
) -> float:
    """Add the sure seasons to the reading's `base`. Returns how much of that was unsure a point ago."""
    reading.doubt = reading.season_slope = newly_sure = 0.0
    peak = 0
    for period in range(periods):
        slot = slots[period]
        reading.season_error[period] = reading.visits[period] = reading.last_peak[period] = 0
        if slot.here < 0 or not bins[slot.here].visits:
            continue
        here, beside = bins[slot.here], bins[slot.beside]
        part, sure = here.mean - _anchor(feature, period), here.visits >= SURE_VISITS
        other, other_visits = beside.mean, float(beside.visits)
        if slot.beside == head.left_bin[period]:  # As it was before it learned, or the forecast would jump.
            other, other_visits = feature.left_mean[period], feature.left_visits[period]
        slope = other - here.mean if other_visits >= min(here.visits, SURE_VISITS) else 0.0
        part += slot.blend * slope
        trust = _trust(feature, period, part)
        used = part * trust
        newly_sure += (sure - feature.was_sure[period]) * used
        feature.was_sure[period] = sure
        if sure:
            reading.base += used
            reading.season_slope += abs(slope) * trust
        elif abs(part) > abs(reading.doubt):
            reading.doubt = part
        reading.season_error[period] = sure * used - part
        reading.visits[period], reading.last_peak[period] = here.visits, max(here.last_peak, beside.last_peak)
        if period < periods - 1:  # A day of the month is too long for its peak to say when.
            peak = max(peak, here.usual_peak, beside.usual_peak)
    reading.usual_peak = first(exp2(lanes((peak - PEAK_OF_A_UNIT) * (1 / PEAK_STEPS))))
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
        if slots[period].here < 0:
            continue
        young = abs(float(feature.time) - feature.departed) < options.period[period]
        if young or feature.unsettled:
            error = (former if young else reading.value) - reading.base - cyclic
            feature.bin_sum[period] += error + reading.season_error[period]
            feature.bin_count[period] += 1
            feature.bin_peak[period] = max(feature.bin_peak[period], abs(reading.residual))
        if reading.visits[period] < SURE_VISITS:
            return  # Longer periods wait, or they would learn the same thing.


@kernel
def forget(bins: Records[Bin]) -> None:
    for visited in bins:
        visited.visits = visited.streak = visited.last_peak = visited.usual_peak = 0


@kernel
def peak_code(size: float) -> float:
    return max(0.0, min(first(log2(lanes(size))) * PEAK_STEPS + PEAK_OF_A_UNIT, 126.0))


@kernel
def _anchor(feature: Feature, period: int) -> float:
    return feature.anchor if period == 0 else 0.0


@kernel
def _trust(feature: Feature, period: int, part: float) -> float:
    """A profile counts as far as it has predicted well. A part that dwarfs its misses counts anyway."""
    distrust, square = feature.distrust[period], part * part
    return 1 - distrust + max(distrust, 0) * square / (square + 16 * feature.miss[period] ** 2 + 1e-30)


@kernel
def _close(feature: Feature, visited: Bin, period: int, bins: int, noise: float) -> None:
    feature.left_mean[period], feature.left_visits[period] = visited.mean, visited.visits
    if not feature.bin_count[period]:
        return
    error, peak = feature.bin_sum[period] / feature.bin_count[period], peak_code(feature.bin_peak[period])
    feature.bin_sum[period] = feature.bin_count[period] = feature.bin_peak[period] = 0
    visited.usual_peak, visited.last_peak = min(visited.last_peak, int(peak + 0.5)), int(peak + 0.5)
    if not visited.visits:
        visited.mean, visited.visits = error + _anchor(feature, period), 1
        return
    part, miss = visited.mean - _anchor(feature, period), max(feature.miss[period], 0.5 * noise)
    limit = ODD_MISSES * miss + ODD_SHARE * abs(part) * (visited.visits < SURE_VISITS)
    change, side = clipped(error, limit), (error > limit) - (error < -limit)

    feature.closed[period] = min(feature.closed[period] + 1, REMEMBERED_PERIODS * bins)
    feature.miss[period] += (min(abs(error), 4 * miss) - feature.miss[period]) / feature.closed[period]
    kept, weight = 1 - 1 / (REMEMBERED_PERIODS * bins), part / (part * part + 4 * miss * miss + 1e-30)
    feature.agreement[period] = kept * feature.agreement[period] + weight * (part + change) + 1e-20
    feature.strength[period] = kept * feature.strength[period] + weight * part + 1e-20

    trust = (feature.agreement[period] + 1) / (feature.strength[period] + 1)
    feature.distrust[period] = 1 - max(0.0, min(trust, MOST_TRUST))

    visited.streak = visited.streak + side if visited.streak * side > 0 else side
    if side and (visited.visits < SURE_VISITS or abs(visited.streak) >= NEW_SCHEDULE):
        visited.mean, visited.streak = visited.mean + error, 0
        visited.visits = min(visited.visits, SURE_VISITS)
    elif visited.visits < SURE_VISITS and abs(error) > max(ODD_SHARE * abs(part), noise):
        # They agree only loosely, so keep the median of the two and no season: one may hold a fault.
        visited.mean += max(min(-part, 0), min(error, max(-part, 0)))
        visited.visits = SURE_VISITS
    else:
        visited.visits = min(visited.visits + 1, REMEMBERED_VISITS)
        visited.mean += change / visited.visits
