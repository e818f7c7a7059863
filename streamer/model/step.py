"""The life of a point: read, forecast, weighed, reported, and only then learned."""

import math

import numpy as np

from streamer.batch import ADAPTED, RESOLVED, Verdicts
from streamer.model import (
    bursts,
    changes,
    context,
    counters,
    evidence,
    explain,
    forecast,
    gauges,
    incidents,
    pace,
    patterns,
    places,
    pooling,
    scaler,
    seasons,
)
from streamer.model.compile import kernel
from streamer.model.lanes import clipped, lanes
from streamer.model.layout import NO_TIME, Model
from streamer.model.places import Placement
from streamer.model.plan import Plan, Rows
from streamer.model.signals import CLUSTER, PATTERN_HASTE, RESIDUAL_HASTE, SLOW, VALUE
from streamer.model.work import Work

LARGEST = 1e280


@kernel
def step(model: Model, plan: Plan, work: Work, rows: Rows, row: int, out: Verdicts) -> None:
    head, options, time = model.head, plan.options[0], rows.times[row]
    if not _read(model, plan, work, rows, row, out):
        _report_incident(model, out, row)
        return
    clock = pace.time_on(head, time)
    pace.advance(head, clock)
    seasons.locate(model, options, work.slots, rows.local_times[row])
    place, score = _weigh(model, plan, work, clock, row % len(work.point_inputs), time != NO_TIME)

    if head.seen <= head.warm_up:
        head.warm_up = pace.warm_up(head)
    warm = head.seen >= head.warm_up
    if warm and time != NO_TIME:  # Rows with no times may have no order.
        score = evidence.with_echo(head, score)
    if warm:
        out.score[row], out.cluster[row], out.cell[row] = score, place.cluster, place.cell
    if warm and len(out.expected):
        _report_bands(model, work, out, row)
    alarm, past_limit = warm and score >= options.threshold, False
    for reading in work.readings:
        past_limit |= explain.is_past_limit(reading, plan.rules)
    anomaly = out.anomaly[row] = (alarm or past_limit) and explain.assign_blame(model, plan, work, alarm)
    if past_limit and not alarm:
        out.score[row] = options.threshold
    out.strained[row] = explain.is_strained(model, plan.rules, work)
    uneasy = out.strained[row] or incidents.is_near(score, options.threshold)
    out.alert[row] = incidents.advance(head, options, anomaly, uneasy, time)
    if anomaly and head.opened_point:
        out.alert[row] = incidents.escalate(model, work, out.alert[row])
    _report_incident(model, out, row)

    _learn(model, plan, work, place)
    if out.alert[row] == RESOLVED:
        out.cause[row] = incidents.close(model, work)
    if anomaly or out.cause[row] == ADAPTED:
        explain.write_reasons(work.readings, out, row)


@kernel
def _read(model: Model, plan: Plan, work: Work, rows: Rows, row: int, out: Verdicts) -> bool:
    """Take the row's values, with counters as rates. False if none is there."""
    any_value = False
    for j in range(len(work.point)):
        column, counter, time = work.readings[j].column, model.counters[j], rows.times[row]
        value = rows.values[row, column] if column >= 0 else math.nan
        if math.isfinite(value):
            support = rows.support[row, column] if len(rows.support) else 0.0
            work.readings[j].support = support if support > 0 else 0.0
            mark = rows.counters[row, column] if len(rows.counters) else 0
            counted = counters.is_one(counter, plan.rules[column].counter, mark, value, time)
            if counted != counter.active and model.features[j].points:
                changes.restart(model, work, j)
            value = counters.rate(counter, value, time) if counted else value
            counter.active = counted
            if len(out.observed) and math.isfinite(value):
                out.observed[row, column] = value
            value = math.nan if support < 0 else value
        there = math.isfinite(value)
        work.readings[j].observed = clipped(value, LARGEST) if there else math.nan
        any_value |= there
    return any_value


@kernel
def _weigh(
    model: Model, plan: Plan, work: Work, clock: int, row: int, timed: bool
) -> tuple[Placement, float]:
    options, size = plan.options[0], 0.0
    for j in range(len(work.point)):
        feature, reading = model.features[j], work.readings[j]
        work.point[j] = work.weights[j] = reading.size = 0
        if not math.isnan(reading.observed):
            reading.ticks = pace.advance(feature, clock)
            if scaler.is_open(feature):
                forecast.predict(model, options, work, j)
                places.take(model, work, j, reading.value)
    place = places.locate(model, work, plan.grid)
    if not place.width:
        return place, 0.0
    astray = places.is_astray(model, place)
    for j in range(len(work.point)):
        if work.weights[j]:
            forecast.measure(model, options, work, j, model.centres[j, place.cluster], row)
            patterns.measure(model, work, j, row, not options.frozen)
            context.describe(model, work, j, row, timed)
            evidence.weigh(model, work, plan.weights, j, row, astray)
            size += math.sqrt(work.readings[j].size) / place.width
    logit = pooling.weigh(model, work, plan.weights, place, row, timed)
    return place, evidence.score(logit, size * size, plan.weights.levels)


@kernel
def _learn(model: Model, plan: Plan, work: Work, place: Placement) -> None:
    options, whole = plan.options[0], work.whole[0]
    learning, span = not options.frozen, pace.habit_span(model.head)
    for j in range(len(work.point)):
        feature, reading = model.features[j], work.readings[j]
        if work.weights[j]:
            improving = seasons.is_improving(feature, model.residuals[j])
            for gauge, look, haste in (
                (model.residuals[j], work.residuals[j], RESIDUAL_HASTE),
                (model.patterns[j], work.patterns[j], PATTERN_HASTE),
            ):
                gauges.follow(gauge, look)
                if learning:
                    gauges.learn(gauge, look, span, lanes(haste), improving)
            if learning:
                forecast.learn(model, options, work, j)
            bursts.follow(model.runs[j], feature, reading, work.residuals[j].scale[SLOW], learning)
            forecast.follow(feature, reading, work.residuals[j])
            if learning:
                changes.watch(model, work, j, options.adapt_after)
        elif learning and not math.isnan(reading.observed):
            scaler.open_with(feature, reading.observed)
            if scaler.is_open(feature):
                gauges.start(model.residuals[j], feature.usual_step)
                gauges.start(model.patterns[j], feature.usual_step)
                if place.width == 1:  # A lone feature chose its own centre, so it was always near.
                    for other in model.residuals:
                        other.count[CLUSTER], other.scale[CLUSTER] = gauges.FIRST_POINTS, other.scale[VALUE]
    model.head.seen += learning
    if place.width:
        gauges.follow(model.gauge, whole)
    if place.width and learning:
        gauges.learn(model.gauge, whole, span, lanes(1), False)
        if model.gauge.held > changes.span_of(model.head, model.gauge.held, options.adapt_after):
            gauges.relearn(model.gauge, gauges.strained(model.gauge))
        places.learn(model, work, plan.grid, options.clusters, place)


@kernel
def _report_incident(model: Model, out: Verdicts, row: int) -> None:
    if model.head.opened_point:
        out.opened_point[row] = model.head.opened_point
        out.opened_time.view(np.int64)[row] = model.head.opened_time


@kernel
def _report_bands(model: Model, work: Work, out: Verdicts, row: int) -> None:
    for j in range(len(work.point)):
        if work.weights[j] and model.features[j].points > evidence.FEATURE_WARM_UP:
            at = row, work.readings[j].column
            out.expected[at], out.low[at], out.high[at] = explain.band(model, work, j)
