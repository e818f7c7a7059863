"""The work that every loop does for a batch."""

import logging
import time
from collections.abc import Sequence

from streamer.batch import Batch, Reject, Results
from streamer.detector.scorer import Scorer
from streamer.logs import printable
from streamer.sink import Sink
from streamer.status import Status

log = logging.getLogger(__name__)

# Enough reports to see what is wrong, and too few to flood a log.
REPORTS_PER_WINDOW = 10
WINDOW_SECONDS = 60.0
MAX_DETAIL = 300


class Dispatcher:
    """Scores batches, hands the results to every sink, and keeps `status` current.

    A batch may hold nothing but rejects: dead letters are a sink like any other.
    """

    def __init__(self, sinks: Sequence[Sink], status: Status) -> None:
        self._sinks = sinks
        self._status = status
        self._window_end = 0.0
        self._reports_left = 0

    def process(self, scorer: Scorer, batch: Batch) -> Results:
        results = Results(batch, scorer.score(batch))
        self.deliver(results)
        return results

    def deliver(self, results: Results) -> None:
        batch = results.batch
        if batch.rejects:
            self._status.rejected.update(reject.reason for reject in batch.rejects)
            self._report(batch)
        self._status.points += len(batch)
        for sink in self._sinks:
            sink.write(results)
        self._status.heartbeat = time.monotonic()

    def flush(self) -> None:
        """A broken pipe is raised last, so that it neither skips another sink nor hides its error."""
        broken = None
        for sink in self._sinks:
            try:
                sink.flush()
            except BrokenPipeError as error:
                broken = error
        if broken:
            raise broken

    def _report(self, batch: Batch) -> None:
        if (now := time.monotonic()) >= self._window_end:
            self._window_end, self._reports_left = now + WINDOW_SECONDS, REPORTS_PER_WINDOW
        for reject in batch.rejects[: self._reports_left]:
            log.warning("skipped %s", describe(reject, batch.partition))
            self._reports_left -= 1
            if not self._reports_left:
                log.warning("further bad records in this minute are counted, but not shown")


def describe(reject: Reject, partition: int | None = None) -> str:
    """Where a bad record was and what is wrong with it, safe for a terminal."""
    place = f"offset {reject.offset}" if reject.line is None else f"line {reject.line}"
    if partition is not None:
        place = f"partition {partition}, {place}"
    return f"{place} ({reject.reason}): {printable(reject.detail[:MAX_DETAIL])}"
