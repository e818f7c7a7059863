"""Runs the detector over labelled history, once per threshold."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamer.batch import Numbering, Results
from streamer.errors import StreamerError
from streamer.incidents import Incident, IncidentLog
from streamer.offline import labels
from streamer.offline.measures import Flags, Outcome, Truth, average_precision, best
from streamer.offline.replay import Replay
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
    auc_pr: float | None  # At the settings' threshold, over the labelled points that have a score.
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
    """The threshold decides what a model learns, so each one gets a model of its own."""
    own = settings.alerts.threshold
    levels = sorted({own, *thresholds})
    settings = replace(settings, input=_keeping(settings.input, label))
    variants = [replace(settings, alerts=replace(settings.alerts, threshold=level)) for level in levels]
    keys, points, anomalies, logs = Numbering(), [], [], [IncidentLog() for _ in levels]
    with closing(Replay(source_of(settings), variants, status)) as replay:
        for batch, verdicts in replay.batches():
            key = keys.numbers(batch.keys)[batch.key_index]
            written = labels.of(batch, label)
            points.append((key, batch.times, written, verdicts[levels.index(own)].score))
            anomalies.append([each.anomaly for each in verdicts])
            for log, each in zip(logs, verdicts, strict=True):
                log.add(Results(batch, each))

    by_key = np.argsort(np.concatenate([columns[0] for columns in points]), kind="stable")
    key, times, written, scores = (np.concatenate(column)[by_key] for column in zip(*points, strict=True))
    meant = labels.settle(written, label, empty_is_normal)
    truth = Truth(key, times, meant, slack_points)
    scored = ~np.isnan(scores)
    counted, scored_before = scored & (meant >= labels.NORMAL), np.r_[0, np.cumsum(scored)]
    anomalous = meant[counted] == labels.ANOMALOUS
    places = np.argsort(by_key)
    outcomes = {
        level: truth.judge(*_flags(log.incidents, anomaly[by_key], places))
        for level, log, anomaly in zip(levels, logs, np.concatenate(anomalies, axis=1), strict=True)
    }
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


def _flags(incidents: list[Incident], anomaly: Flags, places: NDArray[np.intp]) -> tuple[Flags, Flags, Flags]:
    """As `Truth.judge` takes them. `places` puts each key's rows side by side."""
    firing, inside = np.zeros((2, len(places)), np.bool_)
    for incident in incidents:
        firing[places[incident.first.row]] = incident.fired
        inside[places[incident.first.row] : places[incident.last] + 1] = True
    return firing, anomaly, inside


def _keeping(source: Input, label: str) -> Input:
    """The same input, with the label carried along and never learned."""
    for setting, names in (("features", source.features), ("key", source.key), ("time", (source.time,))):
        if label in names:
            raise StreamerError(
                f"{label!r} is the label, so the detector must not see it; take it out of input.{setting}"
            )
    return replace(source, keep=(label,), ignore=(*source.ignore, label))
