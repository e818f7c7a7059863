"""Runs the detector over labelled history, once per threshold."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamer.batch import FIRING, Numbering
from streamer.errors import StreamerError
from streamer.evaluation import labels
from streamer.evaluation.measures import Outcome, Truth, average_precision
from streamer.history.replay import Replay
from streamer.settings import Settings
from streamer.settings.input import Input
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
    auc_pr: float | None  # At that threshold, over the labelled points that have a score.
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
    keys, points, flags = Numbering(), [], []
    with closing(Replay(variants, status)) as replay:
        for batch, verdicts in replay.batches():
            key = keys.numbers(batch.keys)[batch.key_index]
            written = labels.of(batch, label)
            points.append((key, batch.times, written, verdicts[levels.index(own)].score))
            flags.append(np.array([(v.alert == FIRING, v.anomaly, v.opened_point > 0) for v in verdicts]))

    by_key = np.argsort(np.concatenate([columns[0] for columns in points]), kind="stable")
    key, times, written, scores = (np.concatenate(column)[by_key] for column in zip(*points, strict=True))
    meant = labels.settle(written, label, empty_is_normal)
    truth = Truth(key, times, meant, slack_points)
    scored = ~np.isnan(scores)
    counted, scored_before = scored & (meant >= labels.NORMAL), np.r_[0, np.cumsum(scored)]
    anomalous = meant[counted] == labels.ANOMALOUS
    return Evaluation(
        points=len(key),
        keys=len(keys),
        labelled_points=int(np.count_nonzero(meant >= labels.NORMAL)),
        anomalous_points=int(np.count_nonzero(meant == labels.ANOMALOUS)),
        incidents=len(truth.starts),
        unscored_incidents=int(np.count_nonzero(scored_before[truth.ends] == scored_before[truth.starts])),
        days=truth.days or None,
        threshold=own,
        auc_pr=average_precision(scores[counted], anomalous),
        chance_auc_pr=float(anomalous.mean()) if anomalous.any() else None,
        outcomes={
            level: truth.judge(*columns.take(by_key, axis=1))
            for level, columns in zip(levels, np.concatenate(flags, axis=-1), strict=True)
        },
    )


def _keeping(source: Input, label: str) -> Input:
    """The same input, with the label carried along and never learned."""
    for setting, names in (("features", source.features), ("key", source.key), ("time", (source.time,))):
        if label in names:
            raise StreamerError(
                f"{label!r} is the label, so the detector must not see it; take it out of input.{setting}"
            )
    return replace(source, keep=(label,), ignore=(*source.ignore, label))
