"""From the features' logits, and the point's place among the prototypes, to the logit of the point.

Trouble is broad or narrow. The broad logit pools all the features. A narrow one counts as far as it stands
out of what the worst feature usually is, so no number of calm features can hide a wild one. Broad
trouble counts for more if it lasts. Rows with no times may have no order either, and there the point's
network weighs whatever is no alarm yet.
"""

from streamer.model import context, gauges, network
from streamer.model.compile import kernel
from streamer.model.evidence import CALMEST, WILDEST
from streamer.model.gauges import size_of
from streamer.model.lanes import WIDTH, exp2, first, lanes, load, log2, smaller, sqrt, store, where
from streamer.model.layout import Floats, Head, Model
from streamer.model.places import Placement
from streamer.model.plan import Weights
from streamer.model.prototypes import POSITIONS
from streamer.model.signals import BASE, CENTRE, CROWD, FAST, MEAN, SLOW, VALUE, WORST
from streamer.model.work import GAUGE_INPUTS, Work

BROAD_GAIN = 0.45  # Logits for each doubling of the features, since their mean grows steadier.
LASTING_SPAN, LASTING_LIMIT = 8.0, 4.0  # Points, and the highest logit that one of them counts as.
MOST_LOSS = 7.0  # A narrow logit loses twice the habitual peak of the worst, up to this.
# A feature that stays out of bounds loses so much more between these points. Strain keeps its incident open.
STALE_LOSS, FRESH_POINTS, STALE_POINTS = 1.25, 4, 24
BLIP_LOSS = 0.5  # So much more is lost by a lone feature's first points out of bounds, unless that is huge.
SHORTFALL = 3.0  # Each logit that a narrow one is short of an alarm counts as this many.
RECENT_RATES = (1 / 3, 1 / 12, 1 / 48, 1 / 400) * 2  # For the worst feature, and for all.
FARTHEST = 1e4  # Squared deviations for each feature.

# Where each part of the context starts among the point's inputs, and those that come from the prototypes.
LOGITS, COUNTS, RECENT, WORST_FEATURE = range(GAUGE_INPUTS, GAUGE_INPUTS + 4 * WIDTH, WIDTH)
PLACE = (COUNTS + 4, COUNTS + 5, COUNTS + 6)
LOGIT, ODDS, BASE_SIZE, FAST_SIZE, ALARMED, UNEASY, DISORDER, CHANCE = range(WIDTH)  # Means over features.


@kernel
def weigh(model: Model, work: Work, weights: Weights, place: Placement, row: int, timed: bool) -> float:
    look, inputs, means = work.whole[0], work.point_inputs[row], work.hidden
    worst = _summarise(work, place.width, means)
    top = work.readings[worst].logit
    distances = lanes((place.to_centre, place.to_crowd, place.to_map, place.to_mean, 0.0, 0.0, 0.0, 0.0))
    verdicts = lanes((0.0, 0.0, 0.0, 0.0, _odds(top), means[ODDS], means[BASE_SIZE], means[FAST_SIZE]))
    store(look.signal, 0, sqrt(smaller(distances / place.width, FARTHEST)) + verdicts)
    store(look.known, 0, lanes(1))
    gauges.measure(model.gauge, look, lanes(0.01), lanes(0), inputs, 0, not timed)
    if place.width == 1:
        return _or_lasting(model.head, top, top, 0.0, weights) if timed else top

    loss = max(0.0, min(2 * _logit(look.habit[WORST]), MOST_LOSS))
    gain = BROAD_GAIN * first(log2(lanes(place.width)))
    broad = _logit(means[CHANCE] / (1 - means[CHANCE])) + gain
    narrow = _narrow(model, work, loss)
    pooled = max(broad, narrow - (SHORTFALL - 1) * max(weights.levels[3] - narrow, 0))
    if timed:
        return _or_lasting(model.head, pooled, broad, gain, weights)
    logits = top, broad, narrow, loss, means[LOGIT], min(model.gauge.held, 16), means[DISORDER], 0.0
    store(inputs, LOGITS, lanes(logits))
    _add_context(model, work, place, worst, row)
    logit = network.logit(weights.point, inputs, work.hidden)
    return max(logit, pooled) if pooled >= weights.levels[3] else logit


@kernel
def _or_lasting(head: Head, logit: float, broad: float, gain: float, weights: Weights) -> float:
    """Or the running mean of the broad odds, if that is more. It alarms only while the trouble goes on."""
    head.lasting += (_odds(min(broad, LASTING_LIMIT)) - head.lasting) * (1 / LASTING_SPAN)
    lasting = _logit(head.lasting)
    gain = max(0.0, min(gain, lasting - weights.levels[0]))  # A calm stream gains nothing.
    return max(logit, min(lasting + gain, max(broad + gain, weights.levels[3] - 0.1)))


@kernel
def _summarise(work: Work, width: int, means: Floats) -> int:
    """Fill in `means`, and return the worst feature."""
    sums, worst = lanes(0), -1
    for j in range(len(work.point)):
        if work.weights[j]:
            logit, sizes, scale = work.readings[j].logit, work.residuals[j].size, work.residuals[j].scale
            worst = j if worst < 0 or logit > work.readings[worst].logit else worst
            odds, disorder = _odds(logit), min(scale[FAST] / scale[VALUE], 1.2)
            chance = odds / (1 + odds)
            sums += lanes((logit, odds, sizes[BASE], sizes[FAST], logit > 0, logit > -4, disorder, chance))
    store(means, 0, sums / width)
    return worst


@kernel
def _narrow(model: Model, work: Work, loss: float) -> float:
    """The worst feature less the loss or, if that is more, the worst four less a small part of it."""
    lone = top = second = third = fourth = CALMEST
    for j in range(len(work.point)):
        if work.weights[j]:
            held = min(max(model.residuals[j].held, model.patterns[j].held), STALE_POINTS)
            logit, strain = work.readings[j].logit, model.residuals[j].strain
            blip = logit < WILDEST and max(strain[SLOW], strain[BASE]) < 1.6 * gauges.STRAIN_RATE
            logit -= loss * max(held - FRESH_POINTS, 0) * (STALE_LOSS / (STALE_POINTS - FRESH_POINTS))
            lone = max(lone, logit - loss * (1 + BLIP_LOSS * blip))
            fourth, third = max(fourth, min(third, logit)), max(third, min(second, logit))
            second, top = max(second, min(top, logit)), max(top, logit)
    return max(lone, (top + second + third + fourth - 0.25 * loss) * 0.25)


@kernel
def _add_context(model: Model, work: Work, place: Placement, worst: int, row: int) -> None:
    head, look, inputs, means = model.head, work.whole[0], work.point_inputs[row], work.hidden
    counts = (
        place.width,
        head.seen,
        100 * means[ALARMED],
        100 * means[UNEASY],
        1000 * model.masses[place.cluster] / min(head.learned + 1, 10_000),
        4 * look.signal[CROWD],
        4 * look.signal[CENTRE],
        4 * look.signal[MEAN],
    )
    store(inputs, COUNTS, size_of(lanes(counts)))
    recent, now = load(head.recent, 0), where(lanes(POSITIONS) < WIDTH // 2, look.signal[WORST], means[ODDS])
    store(inputs, RECENT, log2(recent + 0.01))
    store(head.recent, 0, recent + (smaller(now, 2) - recent) * lanes(RECENT_RATES))
    own = work.feature_inputs[row, worst]
    measures = (
        own[gauges.TO_SCALE + SLOW],
        own[gauges.TO_LONG_HABIT + SLOW],
        own[gauges.TO_RECORD + SLOW],
        own[gauges.TO_RECORD + BASE],
        own[gauges.RECENT_SIZE + SLOW],
        own[context.RELATIVE_CHANGE],
        own[context.WILDNESS],
        own[context.HELD],
    )
    store(inputs, WORST_FEATURE, lanes(measures))


@kernel
def _odds(logit: float) -> float:
    """Damped, so that means over features and over time are not all in one of them."""
    return first(exp2(lanes(0.5 * logit)))


@kernel
def _logit(odds: float) -> float:
    return 2 * first(log2(lanes(odds)))
