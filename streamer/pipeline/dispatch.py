"""The work that every loop does for a batch."""

import logging
import time
from collections.abc import Sequence

from streamer.batch import Reject, Results
from streamer.errors import StreamerError
from streamer.logs import LINES_PER_WINDOW, printable
from streamer.sink import Sink
from streamer.status import Status

log = logging.getLogger(__name__)

MAX_DETAIL = 300


class Dispatcher:
    """Hands results to every sink, and keeps `status` current.

    A batch may hold nothing but rejects: dead letters are a sink like any other.
    """

    def __init__(self, sinks: Sequence[Sink], status: Status) -> None:
        self._sinks = sinks
        self._status = status

    def deliver(self, results: Results) -> None:
        batch = results.batch
        if batch.rejects:
            self._status.rejected.update(reject.reason for reject in batch.rejects)
            shown = batch.rejects[: LINES_PER_WINDOW + 1]  # The log would only count the others.
            for reject in shown:
                others = len(batch.rejects) - len(shown) if reject is shown[-1] else 0
                log.warning("skipped %s", describe(reject, batch.partition), extra={"others": others})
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


def conclude(status: Status, *, usable: bool) -> None:
    """Sum up the rejects at the end of an input, or raise if it had nothing `usable`."""
    rejected = ", ".join(f"{count} {reason}" for reason, count in status.rejected.most_common())
    if not usable:
        cause = f"every record was rejected ({rejected})" if rejected else "it is empty"
        raise StreamerError(f"the input has no usable record: {cause}; `streamer check` shows how it is read")
    if rejected:
        log.warning("scored %d points and skipped %d: %s", status.points, status.rejected.total(), rejected)


def describe(reject: Reject, partition: int | None = None) -> str:
    """Where a bad record was and what is wrong with it, safe for a terminal."""
    place = f"offset {reject.offset}" if reject.line is None else f"line {reject.line}"
    if partition is not None:
        place = f"partition {partition}, {place}"
    return f"{place} ({reject.reason}): {printable(reject.detail[:MAX_DETAIL])}"
