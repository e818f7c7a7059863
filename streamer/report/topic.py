"""The page for a Kafka deployment: values from its input topic, and verdicts from its topic of scores."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch, Messages, Results, Verdicts
from streamer.errors import StreamerError
from streamer.formats import MessageDecoder
from streamer.offline.replay import Replay
from streamer.pipeline.kafka.deployment import group_of
from streamer.pipeline.kafka.merge import time_order
from streamer.pipeline.kafka.sparse import SparsePoints
from streamer.report import contents
from streamer.report.recorded import RecordedScores
from streamer.report.recording import Recording
from streamer.rows import only
from streamer.settings import Settings
from streamer.settings.times import moment
from streamer.sources.kafka import KafkaSource
from streamer.status import Status
from streamer.transport import is_kafka
from streamer.transport.kafka import history

LEARNING = np.timedelta64(14, "D")  # Read before the range, for a model to work out what was not recorded.
LEAD_IN = np.timedelta64(1, "D")  # Read before it in any case, for incidents that were open by then.
LATEST_BATCHES = 3
ALL_TIME = np.datetime64("0001-01-01", "us"), np.datetime64("9999-01-01", "us")

SCORED_AGAIN = (
    "No topic of scores has these points, so they were scored again by new models. "
    "A deployment that had learned from more may have judged them otherwise."
)
BANDS_AGAIN = (
    "Scores and incidents are as the deployment wrote them. Expected values and ranges were worked out again "
    "by new models; run it with --bands to record them."
)


def of_deployment(
    settings: Settings, status: Status, selection: contents.Selection
) -> tuple[Recording, contents.Contents]:
    since, until = (
        np.datetime64(round(moment(text, time.time(), settings.input.timezone) * 1e6), "us")
        if text
        else default
        for text, default in zip((settings.input.since, settings.input.until), ALL_TIME, strict=True)
    )
    keys, recorded = set(selection.keys) or None, None
    if url := next((out.to for out in settings.output if is_kafka(out.to) and out.emit == "scores"), None):
        messages = history.read(settings.kafka, url, group_of(settings), since - LEAD_IN, lambda _: None)
        recorded = RecordedScores(messages, keys)
    lead_in = LEAD_IN if recorded and recorded.banded else LEARNING

    def in_range(replay: Replay) -> Iterator[Results]:
        found = False
        for results in replay.results(expected=True):
            batch, verdicts = recorded.replace(results) if recorded else results
            if (wanted := _of_keys(batch, keys) & (batch.times >= since) & (batch.times <= until)).any():
                found = True
                yield Results(only(batch, wanted), Verdicts._make(column[wanted] for column in verdicts))
        if not found:
            raise StreamerError("the topic has no such points in that time; check --since and --until")

    with closing(Replay(_Part(settings, keys, since - lead_in, until, status), status)) as replay:
        recording = Recording(in_range(replay))
    if recorded:
        for incident in recording.incidents:
            incident.id = recorded.ids[incident.key, int(incident.opened.astype(np.int64))]
    drawn = contents.of_recording(recording, lambda key: None, settings, selection, status)
    if not (recorded and recorded.banded):
        drawn.overview["notices"].append(BANDS_AGAIN if recorded else SCORED_AGAIN)
    return recording, drawn


class _Part(KafkaSource):
    """Some keys' points between two times, in the order in which a deployment scores them."""

    def __init__(
        self,
        settings: Settings,
        keys: set[str] | None,
        since: np.datetime64,
        until: np.datetime64,
        status: Status,
    ) -> None:
        super().__init__(settings)
        self._keys, self._since, self._until, self._status = keys, since, until, status

    def read(self, stop: threading.Event, *, follow: bool) -> Iterator[Batch]:
        settings, parts, example = self.settings, [], None
        # Only other keys' events show how long a silent key's windows go on, and the latest will do.
        others: dict[int, deque[SparsePoints]] = defaultdict(lambda: deque(maxlen=LATEST_BATCHES))
        decoder = MessageDecoder(settings.input)
        url, group = settings.input.source, group_of(settings)
        for messages in history.read(settings.kafka, url, group, self._since, self._note_progress):
            for batch in decoder.decode(messages):
                self._status.rejected.update(reject.reason for reject in batch.rejects)
                example = batch.key(0) if len(batch) else example
                chosen, in_time = _of_keys(batch, self._keys), batch.times <= self._until
                parts += _points(only(batch, chosen & in_time), messages)
                if settings.input.window:
                    others[messages.partition] += _points(only(batch, ~chosen & in_time), messages)
        if not parts:
            hint = (
                f"its keys look like {example!r}" if example and self._keys else "check --since and --until"
            )
            raise StreamerError(f"the topic has no such points in that time; {hint}")
        points = SparsePoints.join([*parts, *chain.from_iterable(others.values())])
        yield from points.take(time_order(points)).batches(0)

    def _note_progress(self, share: float) -> None:
        self._status.input_progress = share


def _of_keys(batch: Batch, keys: set[str] | None) -> NDArray[np.bool_]:
    return np.array([keys is None or key in keys for key in batch.keys], np.bool_)[batch.key_index]


def _points(batch: Batch, messages: Messages) -> list[SparsePoints]:
    stamps = messages.times[messages.offsets.searchsorted(batch.offsets)]
    return [SparsePoints.of(batch, stamps.view(np.int64))] if len(batch) else []
