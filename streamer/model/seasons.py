"""What a feature usually is at this time of day and of week.

Each period has a profile: the mean, bin by bin, of what the shorter periods leave unexplained.
A profile counts only as far as it has predicted well, so a series with no season is not harmed.
"""

from typing import Any

from streamer.model.compile import kernel
from streamer.model.layout import VALUE, Models

DAY = 86_400
BINS_OF_A_DAY, BINS_OF_LONGER = 48, 168  # Half hours of a day; hours of a week.
REMEMBERED_VISITS = 5  # A bin's learning rate is 1 / visits, down to this floor.
SURE_VISITS = 3  # Until then, a longer period may excuse a value but not accuse it.
TRUST_PERIODS = 3  # How far back predictions are judged.
CENTRE_MEMORY = 500


def bin_count(period_seconds: int) -> int:
    return BINS_OF_A_DAY if period_seconds <= DAY else BINS_OF_LONGER


@kernel
def locate(options: Any, period: int, time: int) -> tuple[int, float]:
    """The bin that holds a time, and how far into it the time is."""
    length = options.period[period]
    position = time % length * (options.bins[period] / length)
    return min(int(position), options.bins[period] - 1), position - int(position)


@kernel
def predict(model: Models, options: Any, readings: Any, point: Any, time: int) -> None:
    """Add the seasons to each reading's `expected`, and take them from its `residual`."""
    for period in range(options.periods):
        here, into = locate(options, period, time)
        blend = into - model.head.bin_centre[period]
        beside = here + 1 if blend > 0 else here - 1
        beside += options.bins[period] * ((beside < 0) - (beside == options.bins[period]))
        here, beside = here + options.first_bin[period], beside + options.first_bin[period]
        for j in range(len(readings)):
            feature, reading, visits = model.features[j], readings[j], model.visits[j, here]
            if reading.periods_known < period or not visits:
                continue
            usual = model.profile[j, here]
            if model.visits[j, beside]:
                step = model.profile[j, beside] - usual
                usual += abs(blend) * step
                reading.season_step += feature.trust[period] * abs(step)
            part = feature.trust[period] * (usual - _baseline(feature, period))
            reading.seasons[period] = part
            reading.periods_known += 1
            reading.periods_sure += visits >= SURE_VISITS
            reading.expected += part
            before, after = reading.residual, point[j] - reading.expected
            sure = period == 0 or visits >= SURE_VISITS
            reading.residual = after if sure else max(min(before, after), min(max(before, after), 0))


@kernel
def advance(model: Models, options: Any, time: int) -> None:
    """Close the bins that the stream has left."""
    head = model.head
    for period in range(options.periods):
        here, into = locate(options, period, time)
        # Samples seldom sit mid-bin on average, and blending must start from where they do sit.
        head.bin_centre[period] += (into - head.bin_centre[period]) / min(head.seen, CENTRE_MEMORY)
        if here != head.bin[period]:
            for j in range(len(model.features)):
                _close(model, options, period, j)
            head.bin[period] = here


@kernel
def collect(feature: Any, reading: Any, periods: int, value: float, held: bool) -> None:
    """Add a value to the bins being filled. A held one enters only young bins: it may be a first weekend."""
    for period in range(min(reading.periods_known + 1, periods)):
        if not held or period >= reading.periods_sure:
            feature.bin_sum[period] += value
            feature.bin_count[period] += 1
        value -= reading.seasons[period] + _baseline(feature, period)


@kernel
def _baseline(feature: Any, period: int) -> float:
    return feature.mean[VALUE] if period == 0 else 0.0


@kernel
def _close(model: Models, options: Any, period: int, j: int) -> None:
    feature, at = model.features[j], options.first_bin[period] + model.head.bin[period]
    if not feature.bin_count[period]:
        return
    actual, usual = feature.bin_sum[period] / feature.bin_count[period], model.profile[j, at]
    if model.visits[j, at]:
        baseline, kept = _baseline(feature, period), 1 - 1 / (TRUST_PERIODS * options.bins[period])
        feature.agreement[period] = kept * feature.agreement[period] + (usual - baseline) * (
            actual - baseline
        )
        feature.strength[period] = kept * feature.strength[period] + (usual - baseline) ** 2
        feature.trust[period] = max(0, min(feature.agreement[period] / (feature.strength[period] + 1e-20), 1))
    model.visits[j, at] = min(model.visits[j, at] + 1, REMEMBERED_VISITS)
    model.profile[j, at] += (actual - usual) / model.visits[j, at]
    feature.bin_sum[period] = feature.bin_count[period] = 0
