"""Scores a file as `run` would, but sends nothing and saves nothing."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from streamer.settings.input import Input
from streamer.state.sqlite import read_records
from streamer.status import Status
from streamer.transport import is_kafka


def stored_models(settings: Settings) -> dict[str, bytes]:
    """The records in the state folder, if there is one. A running detector is not disturbed."""
    if settings.state.dir:
        return {key: record for chunk in read_records(settings.state.dir) for key, record in chunk.items()}
    if settings.state.frozen:
        raise StreamerError("state.frozen is set, but there are no models to score with; add --state DIR")
    return {}


class ScratchStore:
    """A `Store` over stored models that keeps every change to itself."""

    def __init__(self, stored: dict[str, bytes]) -> None:
        self._records = ChainMap({}, stored)

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        return {key: self._records[key] for key in keys if key in self._records}

    def shelve(self, records: Mapping[str, bytes]) -> None:
        self._records.update(records)


def scorer_from(settings: Settings, stored: dict[str, bytes]) -> Scorer:
    return Scorer(settings, ScratchStore(stored) if settings.state.dir else None)


def replay(
    source: Input, scorers: Sequence[Scorer], status: Status, *, expected: bool = False
) -> Iterator[tuple[Batch, list[Verdicts]]]:
    """Each batch that has points, decoded once, with every scorer's verdicts on it."""
    if is_kafka(source.source):
        raise StreamerError(
            "the source is a Kafka topic, which has no end; save part of it and name the file"
        )
    dispatcher = Dispatcher([], status)
    batches = formats.read(source)
    with ThreadPoolExecutor() as pool:
        for batch in batches:
            verdicts = list(pool.map(partial(Scorer.score, batch=batch, expected=expected), scorers))
            dispatcher.deliver(Results(batch, verdicts[0]))
            status.input_progress = batches.progress
            if len(batch):
                yield batch, verdicts
    conclude(status, stopped=False)


class Numbering(dict[str, int]):
    """Numbers names in order of appearance, so that batches can be joined."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]

    def numbers(self, names: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, names), np.int32, len(names))
