"""One point at a time, through the same kernel, without the cost of making a batch for each."""

from collections.abc import Sequence

import numpy as np

from streamer.batch import Batch, Results
from streamer.detector import frozen
from streamer.detector.bank import Names
from streamer.detector.features import until_sweep
from streamer.detector.runner import blank_verdicts
from streamer.detector.scorer import Scorer
from streamer.model.queues import queue_up


class Single:
    """A reusable batch of one row with the given features."""

    def __init__(self, scorer: Scorer, features: Names) -> None:
        self._scorer, self._keys = scorer, [""]
        times, values = np.zeros(1, "datetime64[us]"), np.zeros((1, len(features)))
        self._batch = Batch(np.zeros(1, np.int64), times, self._keys, np.zeros(1, np.int32), features, values)
        self._points = scorer.runner.points(self._batch)
        self._plan = scorer.runner.plan(features)
        self._queues, self._turns = queue_up(self._batch.key_index, 1), np.zeros((1, 2), np.int64)
        self._results = Results(self._batch, blank_verdicts(self._batch, expected=True))

    def take(self, key: str, time: int, values: Sequence[float], *, peek: bool) -> Results:
        """Score a point, and unless `peek`, learn it. The results last until the next call."""
        scorer, points, verdicts = self._scorer, self._points, self._results.verdicts
        self._keys[0], points.times[0], points.values[0] = key, time, values
        if points.local_times is not points.times:
            points.local_times[0] = scorer.runner.local_time(time)
        verdicts.score[0], verdicts.anomaly[0], verdicts.alert[0], verdicts.cause[0] = np.nan, False, 0, 0
        verdicts.expected[0] = verdicts.low[0] = verdicts.high[0] = verdicts.observed[0] = np.nan
        if not scorer.knows(key):
            results = self._in_full()
            if peek:
                scorer.forget([key])
            return results
        bank, slot = scorer.table.locate(key) if key in scorer.table.places else scorer.recall(key)
        self._queues.heads[0], self._turns[0, 1] = 0, slot
        model = bank.bytes[slot].copy() if peek else None
        if until_sweep(bank, slot):
            scorer.runner.run(bank, self._plan, points, self._queues, self._turns, verdicts)
        if not self._queues.heads[0]:  # The model's features must change first.
            stored = {key: scorer.table.export(bank, slot)} if peek else {}
            results = self._in_full()
            scorer.load(stored)
            return results
        if scorer.settings.state.frozen:
            rows = self._queues.rows
            frozen.flag_unknown(self._batch, bank, self._turns[:, 1], lambda _: rows, self._plan, verdicts)
        if model is None:
            scorer.touch(bank, slot)
        else:
            bank.bytes[slot] = model
        return self._results

    def _in_full(self) -> Results:
        return Results(self._batch, self._scorer.score(self._batch, expected=True))
