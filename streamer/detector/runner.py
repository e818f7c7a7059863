"""The call into compiled code."""

import numpy as np
from numpy.typing import NDArray

from streamer.batch import MAX_REASONS, Batch, Verdicts
from streamer.detector.bank import Bank
from streamer.model.step import score_rows
from streamer.settings import Settings


def blank_verdicts(batch: Batch, expected: bool) -> Verdicts:
    count, reasons = len(batch), (len(batch), MAX_REASONS)
    cells = (count if expected else 0, len(batch.features))
    return Verdicts(
        score=np.full(count, np.nan),
        anomaly=np.zeros(count, np.bool_),
        alert=np.zeros(count, np.int8),
        opened_point=np.zeros(count, np.int64),
        opened_time=np.zeros(count, "datetime64[us]"),
        cluster=np.full(count, -1, np.int16),
        cell=np.full(count, -1, np.int16),
        why_feature=np.empty(reasons, np.int32),
        why_value=np.empty(reasons),
        why_expected=np.empty(reasons),
        why_share=np.empty(reasons),
        observed=np.full(cells, np.nan),
        expected=np.full(cells, np.nan),
    )


class Runner:
    def __init__(self, settings: Settings) -> None:
        alerts = settings.alerts
        self._rules = (
            float(alerts.threshold),
            alerts.resolve_after_points,
            settings.state.frozen,
            settings.model.map_columns,
        )
        nothing = np.zeros(0, np.int64)
        empty = Batch(
            nothing, nothing.view("datetime64[us]"), (), nothing.astype(np.int32), (), np.zeros((0, 0))
        )
        self.run(Bank(0, (), settings.model), empty, nothing, nothing, blank_verdicts(empty, False))

    def run(
        self, bank: Bank, batch: Batch, rows: NDArray[np.int64], slots: NDArray[np.int64], out: Verdicts
    ) -> None:
        place = {name: column for column, name in enumerate(batch.features)}
        columns = np.array([place.get(name, -1) for name in bank.features], np.int64)
        values = np.require(batch.values, np.float64, "CW")
        times = np.require(batch.times, "datetime64[us]", "CW").view(np.int64)
        score_rows(bank.models, self._rules, rows, slots, columns, values, times, out, np.empty(len(columns)))
