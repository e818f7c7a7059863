"""Asks for every step once and in order, in pages that the server can manage, through its outages."""

import logging
import math
import random
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.formats.query_results import Answer
from streamer.settings import Settings
from streamer.settings.times import moment
from streamer.sources.prometheus.api import Api, Misdirected, Overloaded, Refused, Stopped, Unavailable
from streamer.sources.prometheus.cursor import Cursor, query_id
from streamer.sources.prometheus.decoder import AnswerDecoder, skipped

log = logging.getLogger(__name__)

HISTORY = "14d"  # Each weekday twice.
PAGE_POINTS = 250_000  # Trades memory for the server's cost of finding the series again.
PAGE_STEPS = 10_000  # Prometheus allows 11,000.
PAGE_GROWTH = 1.1  # After each answer, back from a size that was halved.
DELAY_SECONDS = (10, 30)  # Two steps, within a scrape's default timeout and VictoriaMetrics' latency offset.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 15.0
ATTEMPTS = 4  # Unless it is following a server that is known to work.
COMPLAINT_ATTEMPTS = 30  # Between log lines about one outage.

T = TypeVar("T")


@dataclass(slots=True)
class _Query:
    id: str
    decoder: AnswerDecoder
    expression: str = ""
    present_series: int = 0
    series: int = 0  # In the last answer.
    most_steps: float = PAGE_STEPS

    def page_steps(self) -> int:
        return max(1, min(int(self.most_steps), PAGE_POINTS // max(self.series, self.present_series, 1)))


class PageReader:
    """Times are whole Unix seconds, and steps fall on multiples of the step. So runs agree on them."""

    def __init__(
        self, settings: Settings, api: Api, cursor: Cursor, stop: threading.Event, follow: bool
    ) -> None:
        self.progress: float | None = None  # Through the history.
        self._input, self._api, self._cursor = settings.input, api, cursor
        self._stop, self._follow = stop, follow
        self._step = step = int(settings.prometheus.step_seconds())
        delay = settings.prometheus.delay_seconds
        self._delay = min(max(2 * step, DELAY_SECONDS[0]), DELAY_SECONDS[1]) if delay is None else delay
        named = settings.prometheus.named_queries()
        self._queries = [
            _Query(query_id(name, text), AnswerDecoder(name, text, step, api, cursor, named.keys()))
            for name, text in named.items()
        ]
        self._started = False

    def newest(self, steps: int, most_points: int) -> Iterator[Batch]:
        """Each query's last few steps."""
        first, last = self._start()
        end = int(min(last, self._present()))
        for query in self._queries:
            start = end - self._step * min(steps - 1, max(most_points // max(query.present_series, 1), 1))
            answer = self._patiently(partial(self._ask, query, max(start, first), end))
            yield from query.decoder.batches(answer, end)

    def batches(self) -> Iterator[Batch]:
        first, last = self._start()
        stored = self._cursor.queries
        self._cursor.queries = done = {q.id: self._floor(stored.get(q.id, first - 1)) for q in self._queries}
        began, behind = min(done.values()), True
        log.info("reading %s from %s, every %d s", self._api.name, _written(began + self._step), self._step)
        while not self._stop.is_set():
            query = min(self._queries, key=lambda each: done[each.id])
            start, limit = done[query.id] + self._step, int(min(last, self._present()))
            if start > last:
                return
            if start > limit:
                if behind:
                    log.info("caught up; following the present, %g s behind it", self._delay)
                behind = False
                self._stop.wait(min(max(start + self._delay - self._api.now(), 0.01), 60))
                continue
            end, batches = self._patiently(partial(self._page, query, start, limit))
            reached = min(end if each is query else done[each.id] for each in self._queries)
            self.progress = (reached - began) / (limit - began) if behind else None
            yield from batches
            done[query.id] = end

    def _start(self) -> tuple[int, float]:
        """Try each query, so that a mistake shows at once. Returns the first step and the last."""
        until, zone = self._input.until, self._input.timezone
        for query in self._queries:
            self._patiently(partial(self._try, query))
            if not query.present_series and self._follow and not until:
                log.warning("the query %s gives no series at present", query.id)
        self._started, now = True, self._api.now() - self._delay
        last = self._floor(moment(until, now, zone)) if until else math.inf
        last = last if self._follow else min(last, self._present())
        # A duration counts back from the end, so that the default gives an old `until` its history too.
        since = moment(self._input.since or HISTORY, now if self._input.since else min(now, last), zone)
        first = max(0, -self._floor(-since))
        if first > last:
            raise StreamerError(
                f"no step lies from {_written(since)} to {_written(last)}; check --since and --until"
            )
        return first, last

    def _try(self, query: _Query) -> None:
        self._ask(query, self._present(), self._present(), "1")  # Reach the server before asking for types.
        query.expression = query.decoder.expression()
        query.present_series = len(self._ask(query, self._present(), self._present()).metrics)

    def _page(self, query: _Query, start: int, limit: int) -> tuple[int, Iterator[Batch]]:
        """Its end and batches. Servers word their limits in many ways, so any refusal halves it."""
        while True:
            steps = min(query.page_steps(), (limit - start) // self._step + 1)
            end = start + (steps - 1) * self._step
            try:
                answer = self._ask(query, start, end)
            except (Refused, Overloaded) as failure:
                if steps > 1:
                    query.most_steps = steps // 2
                    continue
                # Only if the present can be computed is this step to blame, and not the server.
                if isinstance(failure, Overloaded) or start >= self._present():
                    raise
                self._ask(query, self._present(), self._present())
                return end, iter([skipped(start // self._step, failure)])
            query.series = len(answer.metrics)
            query.most_steps = min(query.most_steps * PAGE_GROWTH, PAGE_STEPS)
            return end, query.decoder.batches(answer, end)

    def _ask(self, query: _Query, start: int, end: int, expression: str = "") -> Answer:
        return self._api.query_range(expression or query.expression, start, end, self._step)

    def _patiently(self, attempt: Callable[[], T]) -> T:
        """A server that has worked is waited for. Before that, a failure is more likely a mistake."""
        failures = 0
        while True:
            try:
                result = attempt()
            except (Unavailable, Refused, Misdirected) as failure:
                failures += 1
                passing = isinstance(failure, Unavailable)
                waits = self._follow and (self._started or (passing and self._cursor.queries))
                if not (waits or (passing and failures < ATTEMPTS)):
                    raise
                if waits and failures % COMPLAINT_ATTEMPTS == 1:
                    log.warning("%s; waiting for it, and no step will be lost", failure)
                pause = min(FIRST_PAUSE_SECONDS * 2 ** min(failures - 1, 10), LONGEST_PAUSE_SECONDS)
                asked = failure.retry_after_seconds if isinstance(failure, Unavailable) else 0
                if self._stop.wait(max(pause * random.uniform(0.5, 1), asked)):
                    raise Stopped from None
            else:
                if failures:
                    log.info("%s answers again", self._api.name)
                return result

    def _present(self) -> int:
        return self._floor(self._api.now() - self._delay)

    def _floor(self, seconds: float) -> int:
        return int(seconds // self._step) * self._step


def _written(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(max(seconds, 0), 2**37), UTC):%Y-%m-%d %H:%M:%S}Z"
