"""The call into compiled code: settings and batches, put as the kernel reads them."""

import fnmatch
import functools
import logging
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from streamer.batch import MAX_REASONS, Batch, Verdicts
from streamer.detector.bank import Bank
from streamer.model import layout, plan, seasons, som
from streamer.model.compile import CACHE
from streamer.model.step import score_rows
from streamer.settings import Settings
from streamer.settings.detection import CALM_POINTS, Feature

log = logging.getLogger(__name__)

Integers = NDArray[np.int64]

SECOND = 1_000_000
ZONE_STEP = 900 * SECOND  # Clocks change on quarter hours.
DIRECTIONS = {"both": 0, "up": 1, "down": -1}
NO_COUNTERS = np.zeros((0, 0), np.bool_)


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
        why_kind=np.empty(reasons, np.int8),
        observed=np.full(cells, np.nan),
        expected=np.full(cells, np.nan),
    )


class Runner:
    def __init__(self, settings: Settings) -> None:
        self.options = _options(settings)
        self._settings = settings
        self._grid = som.grid(settings.model.map_rows, settings.model.map_columns)
        self.prepare = functools.lru_cache(maxsize=256)(self._prepare)
        if not score_rows.signatures:  # type: ignore[attr-defined]
            self._compile()

    def run(self, bank: Bank, batch: Batch, rows: Integers, slots: Integers, out: Verdicts) -> None:
        times = np.require(batch.times, "datetime64[us]", "CW").view(np.int64)
        counters = NO_COUNTERS if batch.counters is None else np.require(batch.counters, np.bool_, "CW")
        local_times = self.local_times(times, rows)
        points = plan.Points(np.require(batch.values, np.float64, "CW"), counters, times, local_times)
        score_rows(bank.models, *self.prepare(bank.features, batch.features), points, rows, slots, out)

    def local_times(self, times: Integers, rows: Integers) -> Integers:
        """`times`, with those of `rows` as the clocks of the model's time zone show them."""
        name = self._settings.model.timezone
        if name == "UTC":
            return times
        rows = rows[times[rows] != layout.NO_TIME]
        steps, step_of = np.unique(times[rows] // ZONE_STEP, return_inverse=True)
        local = times.copy()
        local[rows] += np.array([_zone_offset(name, step) for step in steps.tolist()], np.int64)[step_of]
        return local

    def _prepare(self, features: tuple[str, ...], columns: tuple[str, ...]) -> tuple[plan.Plan, layout.Work]:
        """For a model with `features`, and points with `columns`."""
        place = {name: column for column, name in enumerate(columns)}
        rules = [(place.get(name, -1), *self._rule(name)) for name in features]
        return plan.Plan(self.options, np.array(rules, plan.RULE), self._grid), layout.workspace(
            len(features)
        )

    def _rule(self, name: str) -> tuple[bool, int, float, float]:
        """From the table with this name, else the first whose pattern matches."""
        tables = self._settings.features
        matches = (table for pattern, table in tables.items() if fnmatch.fnmatchcase(name, pattern))
        rule = tables.get(name) or next(matches, Feature())
        return rule.counter, DIRECTIONS[rule.direction], rule.min_change, rule.min_change_percent / 100

    def _compile(self) -> None:
        if not any(CACHE.glob("*/step.*.nbc")):
            log.info("compiling the model for this machine; this takes about 20 seconds, once")
        none = np.zeros(0, np.int64)
        empty = Batch(none, none.view("datetime64[us]"), (), none.astype(np.int32), (), np.zeros((0, 0)))
        self.run(Bank(0, (), self._settings.model), empty, none, none, blank_verdicts(empty, False))


def _options(settings: Settings) -> Any:
    model, alerts, periods = settings.model, settings.alerts, sorted(settings.model.periods_seconds)
    bins = [seasons.bin_count(period) for period in periods]
    options = np.zeros(1, plan.OPTIONS)
    values = options[0]
    values["mode"] = plan.FOLLOW if settings.state.frozen else plan.LEARN
    values["clusters"], values["adapt_after"] = model.clusters, model.adapt_after_points
    values["periods"] = len(periods)
    for i, period in enumerate(periods):
        values["period"][i], values["bins"][i], values["first_bin"][i] = (
            period * SECOND,
            bins[i],
            sum(bins[:i]),
        )
    values["threshold"] = alerts.threshold
    values["fire_points"], values["fire_time"] = alerts.fire_after_points, alerts.fire_after_seconds * SECOND
    values["resolve_points"] = alerts.resolve_after_points or (
        1 if alerts.resolve_after_seconds else CALM_POINTS
    )
    values["resolve_time"] = alerts.resolve_after_seconds * SECOND
    return options


@functools.lru_cache(maxsize=4096)
def _zone_offset(name: str, step: int) -> int:
    seconds = min(max(step * ZONE_STEP // SECOND, 0), 2**37)  # Within the years that datetime knows.
    offset = datetime.fromtimestamp(seconds, UTC).astimezone(ZoneInfo(name)).utcoffset()
    return (offset or timedelta()) // timedelta(microseconds=1)
