"""The page for a Kafka deployment: values from its input topic, and verdicts from its topic of scores."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from streamer.batch import Batch, Results, Verdicts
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
            if (wanted := (batch.times >= since) & (batch.times <= until)).any():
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
        decoder = MessageDecoder(settings.input)
        url, group = settings.input.source, group_of(settings)
        for messages in history.read(settings.kafka, url, group, self._since, self._note_progress):
            for batch in decoder.decode(messages):
                self._status.rejected.update(reject.reason for reject in batch.rejects)
                example = batch.key(0) if len(batch) else example
                chosen = np.array([self._keys is None or key in self._keys for key in batch.keys], np.bool_)
                if len(batch := only(batch, chosen[batch.key_index] & (batch.times <= self._until))):
                    stamps = messages.times[messages.offsets.searchsorted(batch.offsets)]
                    parts.append(SparsePoints.of(batch, stamps.view(np.int64)))
        if not parts:
            hint = (
                f"its keys look like {example!r}" if example and self._keys else "check --since and --until"
            )
            raise StreamerError(f"the topic has no such points in that time; {hint}")
        points = SparsePoints.join(parts)
        yield from points.take(time_order(points)).batches(0)

    def _note_progress(self, share: float) -> None:
        self._status.input_progress = share
