"""From the features' logits, and the point's place among the prototypes, to the logit of the point.

It starts from the worst feature's logit or, among many features, the mean of the worst four. The
point's network corrects that, except for wide series in time, where the plain mean carries over better
from generated systems to real ones. In any case one feature counts as far as it stands out of what the
worst usually is, so no number of calm features can hide a wild one.
"""

from streamer.model import evidence, gauges, network, pace
from streamer.model.compile import kernel
from streamer.model.evidence import CALMEST
from streamer.model.gauges import size_of
from streamer.model.lanes import WIDTH, exp2, first, lanes, load, log2, smaller, sqrt, store, where
from streamer.model.layout import Floats, Model
from streamer.model.places import Placement
from streamer.model.plan import Weights
from streamer.model.prototypes import POSITIONS
from streamer.model.signals import BASE, CENTRE, CROWD, FAST, SLOW, VALUE, WORST
from streamer.model.work import GAUGE_INPUTS, Work

WIDE = 12  # Features.
LONE_MARGIN, LEAST_LOSS, MOST_LOSS = 3.0, 1.0, 7.0  # A lone logit loses the worst's habit and this margin.
RECENT_RATES = (1 / 3, 1 / 12, 1 / 48, 1 / 400) * 2  # For the worst feature, and for all.
FARTHEST = 1e4  # Squared deviations for each feature.

# Where each part of the context starts among the point's inputs, and those that come from the prototypes.
LOGITS, COUNTS, RECENT, WORST_FEATURE = range(GAUGE_INPUTS, GAUGE_INPUTS + 4 * WIDTH, WIDTH)
PLACE = (COUNTS + 4, COUNTS + 5, COUNTS + 6)
LOGIT, ODDS, BASE_SIZE, FAST_SIZE, ALARMED, UNEASY, DISORDER = range(7)  # Means over the features.


@kernel
def weigh(model: Model, work: Work, weights: Weights, place: Placement, row: int, timed: bool) -> float:
    head, look, inputs, means = model.head, work.whole[0], work.point_inputs[row], work.hidden
    worst, top, second, third, fourth = _rank(work, place.width, means)

    distances = lanes((place.to_centre, place.to_crowd, place.to_map, place.to_mean, 0.0, 0.0, 0.0, 0.0))
    verdicts = lanes((0.0, 0.0, 0.0, 0.0, _odds(top), means[ODDS], means[BASE_SIZE], means[FAST_SIZE]))
    store(look.signal, 0, sqrt(smaller(distances / place.width, FARTHEST)) + verdicts)
    store(look.known, 0, lanes(1))
    gauges.measure(model.gauge, look, lanes(0.01), inputs, 0)
    if place.width == 1:
        return top

    start = (top + second + third + fourth) / 4 if place.width >= WIDE else top
    loss = max(LEAST_LOSS, min(2 * first(log2(lanes(look.habit[WORST]))) + LONE_MARGIN, MOST_LOSS))
    if timed and place.width >= WIDE:
        return max(start, top - loss)
    held = min(model.gauge.held, 16)
    store(inputs, LOGITS, lanes((start, top, second, fourth, means[LOGIT], held, means[DISORDER], timed)))
    counts = (
        place.width,
        head.seen,
        100 * means[ALARMED],
        100 * means[UNEASY],
        1000 * model.masses[place.cluster] / min(head.learned + 1, 10_000),
        4 * look.signal[CROWD],
        4 * look.signal[CENTRE],
        min(pace.points_in(head, pace.DAY), 4000) * timed,
    )
    store(inputs, COUNTS, size_of(lanes(counts)))
    recent, now = load(head.recent, 0), where(lanes(POSITIONS) < WIDTH // 2, _odds(top), means[ODDS])
    store(inputs, RECENT, log2(recent + 0.01))
    store(head.recent, 0, recent + (smaller(now, 2) - recent) * lanes(RECENT_RATES))
    own = work.feature_inputs[row, worst]
    measures = (
        own[gauges.TO_SCALE + SLOW],
        own[gauges.TO_LONG_HABIT + SLOW],
        own[gauges.TO_RECORD + SLOW],
        own[gauges.TO_RECORD + BASE],
        own[gauges.RECENT_SIZE + SLOW],
        own[evidence.RELATIVE_CHANGE],
        own[evidence.WILDNESS],
        own[evidence.HELD],
    )
    store(inputs, WORST_FEATURE, lanes(measures))
    return max(start + network.logit(weights.point, inputs, work.hidden), top - loss)


@kernel
def _rank(work: Work, width: int, means: Floats) -> tuple[int, float, float, float, float]:
    """The worst feature and the four highest logits. Fills in `means`."""
    top = second = third = fourth = CALMEST
    sums, worst = lanes(0), -1
    for j in range(len(work.point)):
        if work.weights[j]:
            logit, sizes, scale = work.readings[j].logit, work.residuals[j].size, work.residuals[j].scale
            worst = j if logit > top or worst < 0 else worst
            fourth, third = max(fourth, min(third, logit)), max(third, min(second, logit))
            second, top = max(second, min(top, logit)), max(top, logit)
            disorder = min(scale[FAST] / scale[VALUE], 1.2)
            sums += lanes(
                (logit, _odds(logit), sizes[BASE], sizes[FAST], logit > 0, logit > -4, disorder, 0.0)
            )
    store(means, 0, sums / width)
    return worst, top, second, third, fourth


@kernel
def _odds(logit: float) -> float:
    """Damped, so that means over features and over time are not all in one of them."""
    return first(exp2(lanes(0.5 * logit)))
