"""Scores a source as `run` would, but sends nothing and saves nothing."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from streamer.batch import Batch, Results, Verdicts
from streamer.detector.runner import blank_verdicts
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.pipeline.dispatch import Dispatcher, conclude
from streamer.pipeline.rules import RuleWatch
from streamer.pipeline.stages import Stages
from streamer.settings import Settings
from streamer.sources import Source
from streamer.state import inferred_key
from streamer.state.sqlite import SqliteStore
from streamer.status import Status


def open_state(settings: Settings) -> SqliteStore:
    """For reading only, and without disturbing a detector that is running on the folder."""
    assert settings.state.dir
    return SqliteStore(settings.state.dir, read_only=True, lock=False)


class Replay:
    """One scorer for each variant of the settings, all fed from one reading of the source."""

    def __init__(self, source: Source, variants: Sequence[Settings], status: Status) -> None:
        self._source, self._status = source, status
        state = source.settings.state
        if state.frozen and not state.dir:
            raise StreamerError("state.frozen is set, but there are no models to score with; add --state DIR")
        with ExitStack() as stack:
            self._stores = [stack.enter_context(open_state(v)) if state.dir else None for v in variants]
            self.scorers = list(map(Scorer, variants, self._stores))
            self._pool = stack.enter_context(ThreadPoolExecutor())
            self._held = stack.pop_all()

    def batches(self, *, expected: bool = False) -> Iterator[tuple[Batch, list[Verdicts]]]:
        """Each batch that has points, with every scorer's verdicts on it."""
        store = self._stores[0]
        self._source.inferred_key = inferred_key.load(store) if store else None
        stored, seen = {key for chunk in store.chunks() for key in chunk} if store else set(), False
        for batch in points_of(self._source, self._status):
            seen = seen or not stored.isdisjoint(batch.keys)
            yield (
                batch,
                list(self._pool.map(partial(Scorer.score, batch=batch, expected=expected), self.scorers)),
            )
        if store and not seen:
            raise StreamerError(
                f"the state in {store.folder} has no model for any key of this input; "
                "use the --key that it was built with, or leave out --state"
            )

    def close(self) -> None:
        self._held.close()


def points_of(source: Source, status: Status) -> Iterator[Batch]:
    """The whole source through the stages, as batches that have points. Rejects are counted and reported."""
    rules = RuleWatch(source.settings.features)
    dispatcher = Dispatcher([rules], status)
    for batch in Stages(source.settings).process(source.read(threading.Event(), follow=False), last=True):
        dispatcher.deliver(Results(batch, blank_verdicts(batch, expected=False)))
        status.input_progress = source.progress
        if len(batch):
            yield batch
    rules.close()
    conclude(status, usable=status.points > 0)
