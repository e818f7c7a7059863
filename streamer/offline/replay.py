"""Scores a source as `run` would, but sends nothing and saves nothing."""

import threading
from collections.abc import Iterator

from streamer.batch import Batch, Results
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
    """A scorer that starts from the stored models, if there are any."""

    def __init__(self, source: Source, status: Status) -> None:
        self._source, self._status = source, status
        state = source.settings.state
        if state.frozen and not state.dir:
            raise StreamerError("state.frozen is set, but there are no models to score with; add --state DIR")
        self._store = open_state(source.settings) if state.dir else None
        self.scorer = Scorer(source.settings, self._store)

    def results(self, *, expected: bool = False) -> Iterator[Results]:
        """For each batch that has points."""
        store = self._store
        self._source.inferred_key = inferred_key.load(store) if store else None
        stored, seen = {key for chunk in store.chunks() for key in chunk} if store else set(), False
        for batch in points_of(self._source, self._status):
            seen = seen or not stored.isdisjoint(batch.keys)
            yield Results(batch, self.scorer.score(batch, expected=expected))
        if store and not seen:
            raise StreamerError(
                f"the state in {store.folder} has no model for any key of this input; "
                "use the --key that it was built with, or leave out --state"
            )

    def close(self) -> None:
        if self._store:
            self._store.close()


def points_of(source: Source, status: Status) -> Iterator[Batch]:
    """The whole source through the stages, as batches that have points. Rejects are counted and reported."""
    rules = RuleWatch(source.settings)
    dispatcher = Dispatcher([rules], status)
    for batch in Stages(source.settings).process(source.read(threading.Event(), follow=False), last=True):
        dispatcher.deliver(Results(batch, blank_verdicts(batch, expected=False)))
        status.input_progress = source.progress
        if len(batch):
            yield batch
    rules.close()
    conclude(status, usable=status.points > 0)
