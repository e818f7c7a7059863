"""From a feature's inputs to its logit, and from a logit to a score."""

import math

from streamer.model import network, pace
from streamer.model.compile import kernel
from streamer.model.gauges import STRAINED, TO_LONG_HABIT, TO_RECORD
from streamer.model.layout import Feature, Floats, Gauge, Head, Model
from streamer.model.plan import Weights
from streamer.model.signals import BASE, CLUSTER, DRIFT, FAST, LATENESS, RATIO, SLOW, STEP, VALUE
from streamer.model.work import GAUGE_INPUTS, Look, Work

ALARM = 4.0
CALMEST, WILDEST = -14.0, 10.0  # A feature's logit is kept within these.
SUREST = 9.8  # The network says no more, so that only a huge change is WILDEST.
FEATURE_WARM_UP = 20  # Points before a feature has a say.
UNHEARD_OF = 1.8  # 2.5 records, as `gauges.size_of` gives that. It is an alarm, whatever the network says.
CALM_REACH = 0.7  # Of their bounds: residuals within this show that a fault is over.
NOTHING_LEFT = 3.0  # A ratio signal: the value is under a tenth of its forecast.
CLEAR = 7.0  # Scales.
FAR_BETTER = 0.3  # Of the error of the last few values: a forecast with less suits the feature.
SURENESS = 3.0  # The least logit gained for each doubling past that.
LOUDEST, ECHO_LIMIT = 8.0, 3.0  # An echo starts from no higher a score, and is shown below this limit.
ECHO_FALL, ECHO_SPAN = 4.0, 15.0  # It falls so far in a calm span, or in this many points if that is sooner.


@kernel
def weigh(model: Model, work: Work, weights: Weights, j: int, row: int, astray: bool) -> None:
    """Set the reading's `logit` and `size`. `astray` says that the whole point is far from every centre."""
    reading, look, gauge = work.readings[j], work.residuals[j], model.residuals[j]
    inputs, points = work.feature_inputs[row, j], model.features[j].points
    logit = min(network.logit(weights.feature, inputs, work.hidden), SUREST)
    beyond = _beyond_doubt(model.features[j], look, gauge, inputs, astray)
    if beyond * points > model.head.warm_up:  # A young record is easily broken.
        logit = max(logit, weights.levels[3] + SURENESS * (beyond - model.head.warm_up / points))
    reach = max(look.reach[VALUE], look.reach[BASE], look.reach[SLOW])
    over = gauge.strain[SLOW] > 0.5 * STRAINED and reach < CALM_REACH
    if over and not model.features[j].lapse:  # Shapes and running means still hold the fault.
        logit = min(logit, -1)
    reading.logit = max(CALMEST, min(logit, WILDEST)) if points > FEATURE_WARM_UP else CALMEST
    reading.size = max(_size(look, gauge, BASE), _size(look, gauge, SLOW))


@kernel
def _beyond_doubt(feature: Feature, look: Look, gauge: Gauge, inputs: Floats, astray: bool) -> float:
    """By how many doublings a signal that suits this feature is past what is an alarm in any case."""
    size = 0.0
    if not (feature.flat_run and feature.still_share > 0.5):  # Else it only does what it mostly does.
        size = min(inputs[TO_RECORD + BASE], inputs[TO_RECORD + SLOW])
        size = max(size, inputs[TO_RECORD + BASE] * gauge.strain[BASE])
        size = max(size, inputs[GAUGE_INPUTS + TO_RECORD + DRIFT] - 0.3)
        unforeseen = 2 * abs(look.signal[BASE]) * feature.plain_spread > abs(look.signal[VALUE])
        size = max(size, inputs[TO_RECORD + VALUE] * unforeseen)
    if _is_outage(look, gauge):
        size = max(size, UNHEARD_OF + 0.1)  # It needs no record.
    if look.scale[STEP] < FAR_BETTER * look.scale[FAST]:
        size = max(size, inputs[TO_RECORD + STEP])
    late = feature.phase > min(1.5 + 20 * feature.irregularity, 2.5) * feature.period
    if feature.lapse or (late and feature.irregularity < 0.1):
        size = max(size, inputs[GAUGE_INPUTS + TO_RECORD + LATENESS])
    if astray and look.scale[CLUSTER] < FAR_BETTER * look.scale[FAST] and inputs[TO_LONG_HABIT + VALUE] < 1:
        size = max(size, inputs[TO_LONG_HABIT + CLUSTER] - 0.6)  # Its record is from the first, few centres.
    return size - UNHEARD_OF


@kernel
def _is_outage(look: Look, gauge: Gauge) -> bool:
    """For some points, next to nothing has been left of a forecast that is well clear of its noise."""
    gone = look.signal[RATIO] < -max(NOTHING_LEFT, look.habit[RATIO]) and gauge.recent_size[RATIO] > 2.5
    return gone and look.signal[SLOW] < -CLEAR * look.scale[FAST]


@kernel
def _size(look: Look, gauge: Gauge, lane: int) -> float:
    """Against the recent scale where that is larger, so a change counts most when it is new."""
    return abs(look.signal[lane]) / max(look.scale[lane], gauge.recent_scale[lane])


@kernel
def score(logit: float, size: float, levels: Floats) -> float:
    """Up to ALARM, the score says how rare the logit is. Past it, it grows with the size of the change."""
    if logit >= levels[3]:
        sureness = 1 - 1 / (1 + 0.5 * (logit - levels[3])) ** 2
        result = ALARM + sureness * 4 * math.log(1.5 + size / 6)
    elif logit < levels[0]:
        result = 1 / (1 + 0.5 * (levels[0] - logit))
    else:
        at = int(logit >= levels[1]) + int(logit >= levels[2])
        result = 1 + at + (logit - levels[at]) / (levels[at + 1] - levels[at])
    return _rounded(result)


@kernel
def with_echo(head: Head, own: float) -> float:
    """Trouble often goes on after it last shows, so after an alarm the score falls gradually."""
    echo = head.echo - ECHO_FALL / min(pace.calm_span(head), ECHO_SPAN)
    head.echo = max(echo, min(own, LOUDEST) * (own >= ALARM))
    if echo > ECHO_LIMIT - 1:
        echo = ECHO_LIMIT - 1 / (2 + echo - ECHO_LIMIT)
    return max(own, _rounded(echo))


@kernel
def _rounded(result: float) -> float:
    return math.floor(result * 1000) / 1000
