"""Turns answers into batches: each series is a key, whose one feature is its name."""

from collections.abc import Iterable, Iterator, Set
from fnmatch import fnmatchcase

import numpy as np

from streamer.batch import STATED, SUSPECTED, Batch, Numbering, Reject
from streamer.errors import StreamerError
from streamer.formats.query_results import TOTALS, Answer, identify
from streamer.sources.prometheus import promql
from streamer.sources.prometheus.api import Api
from streamer.sources.prometheus.cursor import Cursor

HISTOGRAM = "is a native histogram; query a number, as in histogram_quantile(0.99, rate(NAME[5m]))"


class AnswerDecoder:
    """For one query. It moves the cursor's features past each batch before yielding that."""

    def __init__(self, name: str, query: str, step: int, api: Api, cursor: Cursor, names: Set[str]) -> None:
        """`names` are those of all the queries."""
        self._name, self._query, self._step = name, query, step
        self._api, self._cursor = api, cursor
        self._other_names = names - {name}
        self._summed = promql.summed(query)

    def expression(self) -> str:
        """What to ask the server."""
        if (metric := promql.selected(self._query)) and self._mark(metric):
            return promql.without_repeats(self._query, self._step)
        return promql.without_own_series(self._query)

    def batches(self, answer: Answer, end: int) -> Iterator[Batch]:
        """Points in time order. NaN and infinities are points with no value."""
        named = [identify(metric, self._name) for metric in answer.metrics]
        keys, numbering = [key for _, key in named], Numbering()
        if self._name and len(set(keys)) < len(keys):
            raise StreamerError(
                f"the query {self._name} gives metrics that differ only in name; give each its own query"
            )
        feature_of = numbering.numbers([feature for feature, _ in named])
        features = list(numbering)
        if clash := self._other_names & set(features):
            raise StreamerError(f"two queries give series named {min(clash)}; name each query differently")
        metrics = [each.get("__name__") for each in answer.metrics]
        self._learn_marks(filter(None, metrics))
        marks = np.array(list(map(self._mark, metrics)), np.int8)
        scored = np.array([self._cursor.features.get(feature, -1) for feature in features], np.int64)
        rejects = [
            Reject(end // self._step, "no_numbers", f"{keys[n]} {HISTOGRAM}", b"") for n in answer.histograms
        ]

        rows = np.flatnonzero((answer.seconds > scored[feature_of[answer.series]]) & (answer.seconds <= end))
        rows = rows[answer.seconds[rows].argsort(kind="stable")]
        series, seconds, given = answer.series[rows], answer.seconds[rows], answer.values[rows]
        self._cursor.features |= {name: max(end, self._cursor.features.get(name, 0)) for name in features}
        if features:
            yield Batch(
                offsets=seconds.astype(np.int64) // self._step,
                times=np.rint(seconds * 1e6).astype(np.int64).view("M8[us]"),
                keys=keys,
                key_index=series.astype(np.int32),
                features=tuple(features),
                values=np.where(np.isfinite(given), given, np.nan)[:, None],
                counters=marks[series, None] if marks.any() else None,
                rejects=rejects,
                layout=feature_of[series, None] if len(features) > 1 else None,
            )

    def _mark(self, metric: str | None) -> int:
        if metric is None:  # A sum of counters is one too.
            return SUSPECTED if self._summed and self._mark(self._summed) else 0
        if metric not in self._cursor.marks:
            self._learn_marks([metric])
        return self._cursor.marks[metric]

    def _learn_marks(self, metrics: Iterable[str]) -> None:
        new = [metric for metric in dict.fromkeys(metrics) if metric not in self._cursor.marks]
        types = self._api.types_of(new)
        for metric in new:
            by_name = types.get(metric) != "gauge" and any(fnmatchcase(metric, total) for total in TOTALS)
            self._cursor.marks[metric] = STATED if types.get(metric) == "counter" else SUSPECTED * by_name


def skipped(step_number: int, cause: Exception) -> Batch:
    """For a step that the server will not compute."""
    nothing = np.empty(0, np.int64)
    rejects = [Reject(step_number, "refused", str(cause), b"")]
    return Batch(
        nothing, nothing.view("M8[us]"), [], nothing.astype(np.int32), (), np.empty((0, 0)), rejects=rejects
    )
