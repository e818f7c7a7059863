"""The life of a point: read, placed among the prototypes, scored, reported, and only then learned."""

import math
from typing import Any

import numpy as np

from streamer.batch import RESOLVED, Verdicts
from streamer.model import (
    context,
    counters,
    episodes,
    evidence,
    explain,
    incidents,
    learning,
    scaler,
    seasons,
    som,
)
from streamer.model.compile import kernel
from streamer.model.envelope import Crowding
from streamer.model.evidence import Setting
from streamer.model.layout import NO_TIME, VALUE, WARM_UP, Models, Work
from streamer.model.plan import LEARN, PEEK, Plan, Points
from streamer.model.prototypes import nearest


@kernel
def step(
    model: Models, plan: Plan, work: Work, points: Points, row: int, crowding: Crowding, out: Verdicts
) -> None:
    head, options, time = model.head, plan.options[0], points.times[row]
    if not _read(model, plan, work, points, row):
        _report_incident(head, out, row)
        return

    remoteness, width = place(model, work)
    cluster, gap = nearest(model.centres, model.masses, work.point, work.weights)
    cell, _ = nearest(model.map, plan.grid[som.IN_USE], work.point, work.weights)
    if time != NO_TIME:
        seasons.predict(model, options, work.readings, work.point, points.local_times[row])
    setting = Setting(remoteness, float(gap), width, time != NO_TIME or head.order > 0.5)
    weigh(model, work, setting, cluster, cell, crowding)
    score, rarity, rank = evidence.combine(head, work.readings, setting, False)

    warm = head.seen >= WARM_UP
    if warm:
        out.score[row], out.cluster[row], out.cell[row] = _rounded(score), cluster, cell
    if len(out.expected):
        _report_values(model, work, warm, out, row)
    if options.mode != PEEK:
        head.points += 1
    if warm and out.score[row] >= options.threshold:
        out.anomaly[row] = _passes_rules(model, plan, work, setting, out, row)
    if options.mode == PEEK:
        return
    if warm:
        out.alert[row] = incidents.advance(head, options, out.anomaly[row], time)
    _report_incident(head, out, row)
    head.recent_rarity = evidence.recent_rarity(head, rarity)

    held = alarm = score >= evidence.ALARM
    lone = alarm and head.alarm_point != head.points - 1  # A lone spike leaves no trace in the context.
    if options.mode == LEARN:
        head.seen += 1
        held, recurring = episodes.judge(head, work, alarm, setting.ordered)
        _learn_features(model, options, work, points.local_times[row], held, alarm and recurring)
    if alarm:
        head.alarm_point = head.points
    for j in range(len(work.point)):
        if work.weights[j] and not (held and lone):
            context.follow(model.features[j], work.readings[j], held)
    if options.mode != LEARN:
        return
    if held:
        episodes.hold(model, work, options.adapt_after)
    elif width:
        learning.learn_point(model, plan, work, cluster, math.inf if alarm else gap, cell, rank)
    learning.pass_time(model, options, time)


@kernel
def _read(model: Models, plan: Plan, work: Work, points: Points, row: int) -> bool:
    """Take the row's values, with counters as rates. False if none is there."""
    any_value = False
    for j in range(len(work.point)):
        column = work.readings[j].column
        value = points.values[row, column] if column >= 0 else math.nan
        if math.isfinite(value) and (
            plan.rules[column].counter or (len(points.counters) and points.counters[row, column])
        ):
            value = counters.rate(model.features[j], value, points.times[row], plan.options[0].mode != PEEK)
        there = math.isfinite(value)
        work.readings[j].observed = max(-1e300, min(value, 1e300)) if there else math.nan
        any_value |= there
    return any_value


@kernel
def place(model: Models, work: Work) -> tuple[float, int]:
    """Normalise the observed values. Returns the squared distance from the mean, and how many count."""
    remoteness, width = 0.0, 0
    for j in range(len(work.point)):
        feature, reading = model.features[j], work.readings[j]
        work.point[j] = work.weights[j] = 0
        if scaler.is_open(feature) and not math.isnan(reading.observed):
            work.point[j], reading.unit = scaler.normalise(feature, reading.observed)
            work.weights[j] = 1 / (feature.variance[VALUE] + feature.variance_floor)
            width += 1
        reading.expected, reading.residual = feature.mean[VALUE], work.point[j] - feature.mean[VALUE]
        reading.periods_known = reading.periods_sure = reading.season_step = 0
        reading.novelty = reading.rarity = reading.alarm_rarity = 0
        remoteness += work.weights[j] * reading.residual * reading.residual
    return remoteness, width


@kernel
def weigh(model: Models, work: Work, setting: Setting, cluster: int, cell: int, crowding: Crowding) -> None:
    settled = model.head.learned - model.head.reshaped > context.SETTLED
    for j in range(len(work.point)):
        if work.weights[j]:
            feature, reading = model.features[j], work.readings[j]
            context.look(
                feature, reading, work.point[j], model.centres[j, cluster], model.map[j, cell], settled
            )
            evidence.weigh(feature, reading, setting, crowding)


@kernel
def _learn_features(
    model: Models, options: Any, work: Work, local_time: int, held: bool, admitted: bool
) -> None:
    periods = options.periods if local_time != NO_TIME else 0
    if periods:
        seasons.advance(model, options, local_time)
    for j in range(len(work.point)):
        feature, reading = model.features[j], work.readings[j]
        if work.weights[j]:
            learning.learn_feature(feature, reading, periods, held, admitted)
        elif not (scaler.is_open(feature) or math.isnan(reading.observed)):
            scaler.open_with(feature, reading.observed)
            if scaler.is_open(feature):
                context.unsettle(model)


@kernel
def _passes_rules(model: Models, plan: Plan, work: Work, setting: Setting, out: Verdicts, row: int) -> bool:
    """Whether the features that the rules do not excuse reach the threshold by themselves."""
    if explain.apply_rules(model, plan.rules, work):
        score, _, _ = evidence.combine(model.head, work.readings, setting, True)
        if _rounded(score) < plan.options[0].threshold:
            return False
    return explain.write_reasons(model, work, out, row)


@kernel
def _report_incident(head: Any, out: Verdicts, row: int) -> None:
    if head.opened_point:
        out.opened_point[row], out.opened_time.view(np.int64)[row] = head.opened_point, head.opened_time
    if out.alert[row] == RESOLVED:
        head.opened_point = 0


@kernel
def _report_values(model: Models, work: Work, warm: bool, out: Verdicts, row: int) -> None:
    for j in range(len(work.point)):
        reading, column = work.readings[j], work.readings[j].column
        if column >= 0:
            out.observed[row, column] = reading.observed
            if warm and work.weights[j]:
                out.expected[row, column] = explain.usual(model.features[j], reading)


@kernel
def _rounded(score: float) -> float:
    return np.floor(score * 1000) / 1000
