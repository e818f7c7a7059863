"""What a seasonal bin learns from one visit.

A bin is sure once two visits agree. A sure bin moves only a little for one odd visit, so neither a fault
nor a weekend drags it, and all the way for the third in a row. It also remembers how far off its last
visits went, so what keeps a schedule is expected even where a mean cannot show it.
"""

from streamer.model.compile import kernel
from streamer.model.gauges import TINY
from streamer.model.lanes import clipped, exp2, first, lanes, log2
from streamer.model.layout import Bin, Feature

SURE = 2  # Visits.
REMEMBERED = 6  # A bin's learning rate is 1 / visits, down to this floor.
ODD_MISSES, ODD_SHARE = 3.0, 0.3  # A visit is odd past so many misses, and an unsure bin's share.
LEANING_MISSES = 1.5
IN_A_ROW = 3  # Odd visits that make a new schedule, or leaning ones that speed learning up,
LEANING_RATE = 0.7  # to this.
UNLIKE = 1.5  # Of the last peak. A larger error starts a new streak, or a noisy Friday would join a weekend.
ODD = 8  # What an odd visit adds to a streak. Leaning ones add 1, and never make it more than IN_A_ROW.
REMEMBERED_PERIODS = 3  # Over which misses and trust are averaged.
MOST_TRUST = 1.3  # Above 1, a profile is stretched to keep up with growth.
JOB_MISSES = 12.0  # A bin that stands out so far holds a job,
LACK = 0.6  # which is missing if so much of it is.
PEAK_STEPS, PEAK_OF_A_UNIT = 3, 64  # Peaks are stored in thirds of a doubling.


@kernel
def close(feature: Feature, visited: Bin, period: int, bins: int, noise: float, prominence: float) -> float:
    """Learn from the visit that has just ended. Returns how far an ordinary one moved a sure bin."""
    count, anchor = feature.bin_count[period], anchor_of(feature, period)
    error, peak = feature.bin_sum[period] / count, int(peak_code(feature.bin_peak[period]) + 0.5)
    usual_peak, sure = peak_size(visited.usual_peak), visited.visits >= SURE
    # A large error shows at once. One that a job's own peaks excused shows only here.
    job = prominence * (abs(prominence) > JOB_MISSES * _plain_miss(feature, period))
    lacking = _lacks(error, job)
    skipped = lacking and visited.visits > SURE + 1 and abs(error) < 2 * usual_peak
    _follow_job(feature, period, error, job * skipped)
    if abs(error) > UNLIKE * peak_size(visited.last_peak):
        visited.streak = 0
    if not skipped:
        visited.usual_peak, visited.last_peak = min(visited.last_peak, peak), peak
    if not visited.visits:
        visited.mean, visited.visits = error + anchor, 1
        return 0.0
    part, miss = visited.mean - anchor, max(feature.miss[period], noise * max(0.5, count**-0.5))
    limit = ODD_MISSES * miss
    limit = min(limit, usual_peak + 2 * noise) if sure else limit + ODD_SHARE * abs(part)
    change, odd = clipped(error, limit), abs(error) > limit
    _rate_profile(feature, period, REMEMBERED_PERIODS * bins, part, change, min(abs(error), 4 * miss), miss)

    leaning = sure and abs(error) > LEANING_MISSES * miss
    streak = _extend_streak(visited, error, odd, leaning)
    if odd and (not sure or streak >= IN_A_ROW * ODD):
        visited.mean, visited.streak, visited.visits = visited.mean + error, 0, min(visited.visits, SURE)
    elif not sure and abs(error) > max(ODD_SHARE * abs(part), noise):
        # They agree only loosely, so keep the median of the two and no season: one may hold a fault.
        visited.mean += max(min(-part, 0), min(error, max(-part, 0)))
        visited.visits = SURE
    else:
        visits = min(visited.visits + 1, REMEMBERED)
        change *= LEANING_RATE if streak == IN_A_ROW else 1 / visits
        visited.mean, visited.visits = visited.mean + change, min(visits, SURE + 1) if lacking else visits
        return change * (not odd)
    return 0.0


@kernel
def anchor_of(feature: Feature, period: int) -> float:
    return feature.anchor if period == 0 else 0.0


@kernel
def peak_code(size: float) -> float:
    return max(0.0, min(first(log2(lanes(size))) * PEAK_STEPS + PEAK_OF_A_UNIT, 126.0))


@kernel
def peak_size(code: float) -> float:
    return first(exp2(lanes((code - PEAK_OF_A_UNIT) * (1 / PEAK_STEPS))))


@kernel
def _rate_profile(
    feature: Feature, period: int, memory: int, part: float, change: float, size: float, miss: float
) -> None:
    """Follow how far the profile usually misses, and how much of its parts comes true."""
    feature.closed[period] = min(feature.closed[period] + 1, memory)
    feature.miss[period] += (size - feature.miss[period]) / feature.closed[period]
    kept, weight = 1 - 1 / memory, part / (part * part + 4 * miss * miss + 1e-30)
    feature.agreement[period] = kept * feature.agreement[period] + weight * (part + change) + TINY
    feature.strength[period] = kept * feature.strength[period] + weight * part + TINY
    trust = (feature.agreement[period] + 1) / (feature.strength[period] + 1)
    feature.distrust[period] = 1 - max(0.0, min(trust, MOST_TRUST))


@kernel
def _follow_job(feature: Feature, period: int, error: float, owed: float) -> None:
    """A job has lapsed if it came neither in its bin nor in those on either side."""
    job = feature.owed[period]
    if _lacks(feature.errors_since[period] + error, job):
        feature.lapse = max(feature.lapse, abs(job) / _plain_miss(feature, period))
    feature.owed[period], feature.errors_since[period] = owed, feature.last_error[period] + error
    feature.last_error[period] = error


@kernel
def _plain_miss(feature: Feature, period: int) -> float:
    return max(feature.miss[period], 0.25 * feature.resolution)


@kernel
def _lacks(error: float, job: float) -> bool:
    return error * job < -LACK * job * job


@kernel
def _extend_streak(visited: Bin, error: float, odd: bool, leaning: bool) -> int:
    side = (odd or leaning) * (1 if error > 0 else -1)
    streak = max(visited.streak * side, 0)
    streak = streak + ODD if odd else min(streak + 1, IN_A_ROW)
    visited.streak = streak * side
    return streak
