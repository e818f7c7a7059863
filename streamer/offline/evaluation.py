"""Runs the detector over labelled history, and judges its alerts at several thresholds."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamer.batch import FIRING, Numbering, groups
from streamer.detector.runner import options_of
from streamer.errors import StreamerError
from streamer.model.explain import LIMIT
from streamer.model.layout import Head, dtype_of
from streamer.model.replay import replay_incidents
from streamer.offline import labels
from streamer.offline.measures import Outcome, Truth, average_precision, best
from streamer.offline.replay import Replay
from streamer.rulebook import Rulebook
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.sources import source_of
from streamer.status import Status


class Evaluation(NamedTuple):
    points: int
    keys: int
    labelled_points: int
    anomalous_points: int
    incidents: int
    unscored_incidents: int  # Those with no scored point, which nothing could catch.
    days: float | None
    threshold: float  # The one in the settings.
    best_threshold: float | None  # None if none caught anything.
    auc_pr: float | None  # Over the labelled points that have a score.
    chance_auc_pr: float | None
    outcomes: dict[float, Outcome]  # By threshold, ascending.


def evaluate(
    settings: Settings,
    label: str,
    thresholds: Iterable[float],
    status: Status,
    *,
    slack_points: int = 0,
    empty_is_normal: bool = False,
) -> Evaluation:
    """No score depends on the threshold. So score once, at the lowest, and replay the incidents for each."""
    own = settings.alerts.threshold
    levels = sorted({own, *thresholds})
    source = source_of(replace(_at(settings, levels[0]), input=_keeping(settings.input, label)))
    keys, points = Numbering(), []
    with closing(Replay(source, status)) as replay:
        for batch, found in replay.results():
            key, written = keys.numbers(batch.keys)[batch.key_index], labels.of(batch, label)
            limited = found.anomaly & ((found.why_kind == LIMIT) & (found.why_feature >= 0)).any(axis=1)
            points.append((key, batch.times, written, found.score, found.anomaly, limited, found.strained))

    by_key = np.argsort(np.concatenate([columns[0] for columns in points]), kind="stable")
    key, times, written, scores, lowest, limited, strained = (
        np.concatenate(column)[by_key] for column in zip(*points, strict=True)
    )
    meant = labels.settle(written, label, empty_is_normal)
    truth = Truth(key, times, meant, slack_points)
    scored = ~np.isnan(scores)
    counted, scored_before = scored & (meant >= labels.NORMAL), np.r_[0, np.cumsum(scored)]
    anomalous = meant[counted] == labels.ANOMALOUS
    outcomes = {}
    for level in levels:
        anomaly, alerts, inside = np.zeros(len(key), np.bool_), *np.zeros((2, len(key)), np.int8)
        rules, alike = (
            Rulebook(_at(settings, level)),
            Numbering(),
        )  # A key's own threshold holds at every level.
        kinds, heads = (
            alike.numbers([rules.find(name).profile.alerts for name in keys]),
            np.zeros(len(keys), dtype_of(Head)),
        )
        for kind, rows in groups(kinds[key]):
            own_alerts = list(alike)[kind]
            anomaly[rows] = limited[rows] | (lowest[rows] & (scores[rows] >= own_alerts.threshold))
            options, replayed = (
                options_of(replace(settings, alerts=own_alerts)),
                np.zeros((2, len(rows)), np.int8),
            )
            columns = key[rows], times.view(np.int64)[rows], scores[rows], anomaly[rows], strained[rows]
            replay_incidents(heads, options, *columns, *replayed)
            alerts[rows], inside[rows] = replayed
        outcomes[level] = truth.judge(alerts == FIRING, anomaly, inside > 0)
    return Evaluation(
        points=len(key),
        keys=len(keys),
        labelled_points=int(np.count_nonzero(meant >= labels.NORMAL)),
        anomalous_points=int(np.count_nonzero(meant == labels.ANOMALOUS)),
        incidents=len(truth.starts),
        unscored_incidents=int(np.count_nonzero(scored_before[truth.ends] == scored_before[truth.starts])),
        days=truth.days or None,
        threshold=own,
        best_threshold=best(outcomes, len(truth.starts), own),
        auc_pr=average_precision(scores[counted], anomalous),
        chance_auc_pr=float(anomalous.mean()) if anomalous.any() else None,
        outcomes=outcomes,
    )


def _at(settings: Settings, threshold: float) -> Settings:
    return replace(settings, alerts=replace(settings.alerts, threshold=threshold))


def _keeping(source: Input, label: str) -> Input:
    """The same input, with the label carried along and never learned."""
    for setting, names in (("features", source.features), ("key", source.key), ("time", (source.time,))):
        if label in names:
            raise StreamerError(
                f"{label!r} is the label, so the detector must not see it; take it out of input.{setting}"
            )
    return replace(source, keep=(label,), ignore=(*source.ignore, label))
