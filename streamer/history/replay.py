"""Scores a file as `run` would, but sends nothing and saves nothing."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamer import formats
from streamer.batch import Batch, Results, Verdicts
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.pipeline.dispatch import Dispatcher
from streamer.pipeline.local import conclude
from streamer.settings import Settings
from streamer.state.sqlite import SqliteStore
from streamer.status import Status
from streamer.transport import is_kafka


def open_state(settings: Settings) -> SqliteStore:
    """For reading only, and without disturbing a detector that is running on the folder."""
    assert settings.state.dir
    return SqliteStore(settings.state.dir, read_only=True, lock=False)


class Replay:
    """One scorer for each variant of the settings, all fed from one reading of the first one's source."""

    def __init__(self, variants: Sequence[Settings], status: Status) -> None:
        self._settings, self._status = variants[0], status
        state = self._settings.state
        if is_kafka(self._settings.input.source):
            raise StreamerError("the source is a Kafka topic, which has no end; save part of it to a file")
        if state.frozen and not state.dir:
            raise StreamerError("state.frozen is set, but there are no models to score with; add --state DIR")
        with ExitStack() as stack:
            self._stores = [stack.enter_context(open_state(v)) if state.dir else None for v in variants]
            self.scorers = list(map(Scorer, variants, self._stores))
            self._pool = stack.enter_context(ThreadPoolExecutor())
            self._held = stack.pop_all()

    def batches(self, *, expected: bool = False) -> Iterator[tuple[Batch, list[Verdicts]]]:
        """Each batch that has points, with every scorer's verdicts on it."""
        dispatcher = Dispatcher([], self._status)
        source, store = formats.read(self._settings.input), self._stores[0]
        stored, seen = {key for chunk in store.chunks() for key in chunk} if store else set(), False
        for batch in source:
            score = partial(Scorer.score, batch=batch, expected=expected)
            verdicts = list(self._pool.map(score, self.scorers))
            dispatcher.deliver(Results(batch, verdicts[0]))
            self._status.input_progress = source.progress
            if len(batch):
                seen = seen or not stored.isdisjoint(batch.keys)
                yield batch, verdicts
        conclude(self._status, stopped=False)
        if store and not seen:
            raise StreamerError(
                f"the state in {store.folder} has no model for any key of this input; "
                "use the --key that it was built with, or leave out --state"
            )

    def close(self) -> None:
        self._held.close()


class Numbering(dict[str, int]):
    """Numbers names in order of appearance, so that batches can be joined."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]

    def numbers(self, names: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, names), np.int32, len(names))
