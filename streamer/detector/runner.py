"""The call into compiled code: settings and batches, put as the kernel reads them."""

import functools
import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamer.batch import MAX_REASONS, Batch, Verdicts
from streamer.detector.bank import Bank, Names, name_codes
from streamer.detector.modes import MAINTENANCE, USUAL, split
from streamer.model import layout, network, seasons, som
from streamer.model.compile import CACHE, specialised
from streamer.model.plan import Options, Plan, Rows, Rule, Weights
from streamer.model.queues import Queues, queue_up, score_queues
from streamer.model.work import workspace
from streamer.rulebook import SECOND, ZONE_STEP, Profile, Rulebook, local_times, zone_offset
from streamer.settings import Settings
from streamer.settings.detection import ModelSettings

log = logging.getLogger(__name__)

Integers = NDArray[np.int64]

DIRECTIONS = {"both": 0, "up": 1, "down": -1}
COUNTERS = {None: 0, True: 1, False: -1}
NO_COUNTERS, NO_SUPPORT = np.zeros((0, 0), np.int8), np.zeros((0, 0), np.float32)
NO_NAME = -1  # The code of a spare column. Python's hashes are never -1.
MAX_THREADS = 4  # More would wait for decoding, and a container may have fewer cores than it sees.
THREAD_VALUES = 4096  # The least that is worth starting a thread for.


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blank_verdicts(batch: Batch, expected: bool) -> Verdicts:
    count, reasons = len(batch), (len(batch), MAX_REASONS)
    cells = (count if expected else 0, batch.values.shape[1])
    return Verdicts(
        score=np.full(count, np.nan),
        anomaly=np.zeros(count, np.bool_),
        strained=np.zeros(count, np.bool_),
        alert=np.zeros(count, np.int8),
        cause=np.zeros(count, np.int8),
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
        low=np.full(cells, np.nan),
        high=np.full(cells, np.nan),
    )


class Runner:
    def __init__(self, settings: Settings, weights: Weights) -> None:
        self.grid = som.grid(settings.model.map_rows, settings.model.map_columns)
        self._zone, self._weights = settings.model.timezone, weights
        self._kernel = _compiled()
        self.threads = min(max(_cores() // settings.kafka.workers, 1), MAX_THREADS)
        self.obey(Rulebook(settings))

    def obey(self, rules: Rulebook) -> None:
        self.rules = rules
        self._plans = functools.lru_cache(maxsize=64)(self._plan)
        self._rule = functools.lru_cache(maxsize=2**17)(_rule)

    def plan(self, columns: Names) -> Plan:
        """For a key that no rule names."""
        return self._plans(columns, self.rules.default, USUAL)

    def parts(self, batch: Batch) -> Iterator[tuple[Plan, Queues]]:
        """The batch's rows, split by the rules that hold for them. Each key's rows stay in order."""
        if self.rules.plain:
            yield self._plan_for(batch, self.rules.default, USUAL), queue_up(batch.key_index, len(batch.keys))
            return
        for profile, mode, rows in split(batch, self.rules):
            queues = queue_up(batch.key_index[rows], len(batch.keys))
            queues.rows[:] = rows[queues.rows]
            yield self._plan_for(batch, profile, mode), queues

    def run(
        self, bank: Bank, plan: Plan, points: Rows, queues: Queues, turns: Integers, out: Verdicts
    ) -> None:
        """Score the queues of `turns`, on up to `threads` threads. No two touch the same model or row."""
        own, others = turns, []
        if len(turns) > 1 and self.threads > 1 and len(queues.rows) * bank.width >= 2 * THREAD_VALUES:
            own, *others = _shares(turns, queues, bank.width, self.threads)
        if not others:
            return self._kernel(bank.models, bank.codes, bank.work, plan, points, queues, own, out)

        def score(share: Integers) -> None:
            self._kernel(bank.models, bank.codes, workspace(bank.width), plan, points, queues, share, out)

        with ThreadPoolExecutor(len(others), "scorer") as helpers:  # A lasting pool would not survive a fork.
            scored = helpers.map(score, others)
            score(own)
            list(scored)

    def points(self, batch: Batch) -> Rows:
        times = np.require(batch.times, "datetime64[us]", ("C", "W")).view(np.int64)
        local = local_times(times, self._zone)
        counters = NO_COUNTERS if batch.counters is None else np.require(batch.counters, np.int8, ("C", "W"))
        support = NO_SUPPORT if batch.support is None else np.require(batch.support, np.float32, ("C", "W"))
        return Rows(np.require(batch.values, np.float64, ("C", "W")), counters, support, times, local)

    def local_time(self, time: int) -> int:
        return time if time == layout.NO_TIME else time + zone_offset(self._zone, time // ZONE_STEP)

    def _plan_for(self, batch: Batch, profile: Profile, mode: int) -> Plan:
        """If keys have columns of their own, it has the rules of each key's in turn."""
        if batch.layout is None:
            return self._plans(batch.features, profile, mode)
        plan = self._plan(batch.features, profile, mode)  # Too large to remember, and seldom the same.
        places = np.full((len(batch.keys), batch.layout.shape[1]), -1)
        places[batch.key_index] = batch.layout
        rules = np.asarray(plan.rules).take(places)
        rules["code"][places < 0] = NO_NAME
        rules["ranked"] = rules["code"].argsort(axis=1)
        return plan._replace(rules=rules.reshape(-1))

    def _plan(self, columns: Names, profile: Profile, mode: int) -> Plan:
        rules = bytearray().join(map(functools.partial(self._rule, profile), columns))
        table, codes = np.frombuffer(rules, layout.dtype_of(Rule)), name_codes(columns)
        table["code"], table["ranked"] = codes, codes.argsort()
        options = options_of(replace(self.rules.settings, alerts=profile.alerts))
        if mode != USUAL:
            options["threshold"], table["above"], table["below"] = np.inf, np.inf, -np.inf
            options["frozen"] |= mode == MAINTENANCE
        return Plan(options, table, self.grid, self._weights)


def _shares(turns: Integers, queues: Queues, width: int, threads: int) -> list[Integers]:
    """Runs of turns with about as many rows in each."""
    rows = (queues.ends[turns[:, 0]] - queues.heads[turns[:, 0]]).cumsum()
    count = min(max(rows[-1] * width // THREAD_VALUES, 1), threads)
    cuts = np.searchsorted(rows - np.diff(rows, prepend=0) / 2, rows[-1] * np.arange(1, count) / count)
    return [share for share in np.split(turns, cuts) if len(share)]


def _rule(profile: Profile, name: str) -> bytes:
    """A `Rule`, but for its place in a plan. A batch of thousands of names joins these at little cost."""
    rule = profile.feature(name)
    counter, ratio = COUNTERS[rule.counter], rule.min_change_percent / 100
    row = 0, 0, counter, DIRECTIONS[rule.direction], rule.min_change, ratio, rule.above, rule.below
    return _packed(row)


@functools.lru_cache(maxsize=1024)
def _packed(rule: tuple[float, ...]) -> bytes:
    return np.array([rule], layout.dtype_of(Rule)).tobytes()


@functools.cache
def _compiled() -> Callable[..., None]:
    """The kernel without numba's dispatch, which would take longer than scoring a point does.

    Nothing checks the arguments' types then: they must be those of this sample call.
    """
    if not any(CACHE.glob("*/queues.score_queues*.nbc")):
        log.info("compiling the model for this machine; this takes some seconds, and happens once")
    bank, nothing = Bank(2, ModelSettings()), np.zeros(0, np.int64)
    bank.add(("a", "b"), ("x", "y"))  # So that its arrays are typed as having strides.
    batch = Batch(nothing, nothing.view("datetime64[us]"), (), nothing.astype(np.int32), (), np.zeros((0, 0)))
    plan = Plan(options_of(Settings()), np.zeros(0, layout.dtype_of(Rule)), som.grid(1, 1), network.trained())
    points, queues = (
        Rows(batch.values, NO_COUNTERS, NO_SUPPORT, nothing, nothing),
        queue_up(batch.key_index, 0),
    )
    sample = (
        bank.models,
        bank.codes,
        bank.work,
        plan,
        points,
        queues,
        nothing.reshape(0, 2),
        blank_verdicts(batch, False),
    )
    return specialised(score_queues, *sample)


def options_of(settings: Settings) -> Any:
    model, alerts, periods = settings.model, settings.alerts, sorted(settings.model.periods_seconds)
    bins = seasons.bin_counts(periods)
    periods += [seasons.MONTH] * bool(periods)
    options = np.zeros(1, layout.dtype_of(Options))
    values = options[0]
    values["frozen"] = settings.state.frozen
    values["clusters"], values["adapt_after"] = model.clusters, model.adapt_after_points or 0
    values["periods"] = len(periods)
    for i, period in enumerate(periods):
        values["period"][i], values["bins"][i], values["first_bin"][i] = (
            period * SECOND,
            bins[i],
            sum(bins[:i]),
        )
    values["threshold"] = alerts.threshold
    values["fire_points"], values["fire_time"] = alerts.fire_after_points, alerts.fire_after_seconds * SECOND
    values["resolve_points"] = alerts.resolve_after_points or bool(alerts.resolve_after_seconds)
    values["resolve_time"] = alerts.resolve_after_seconds * SECOND
    return options
