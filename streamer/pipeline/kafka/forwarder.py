"""Forwards routed partitions' points to their homes, and tells every home how far each partition has got.

A point's stamp is its message's timestamp, but never before its partition's watermark, nor in the future.
A partition that is read up to where it ended at some moment has that moment as its watermark. So live points
are stamped as they arrive, and an idle partition holds nothing up.

After a start or a stall, a partition goes by its messages' timestamps, which may long precede their arrival.
Those do not compare with live partitions' stamps, so it is behind until it has kept up for the lateness.
"""

import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamer.batch import Batch, Messages, Reject
from streamer.pipeline.kafka import blocks, routing
from streamer.pipeline.kafka.blocks import EARLIEST, Block
from streamer.pipeline.kafka.deployment import Deployment
from streamer.pipeline.kafka.intake import Intake
from streamer.pipeline.kafka.merge import Merge
from streamer.pipeline.kafka.partition import Partition
from streamer.pipeline.kafka.sparse import SparsePoints
from streamer.transport.kafka.client import Log

log = logging.getLogger(__name__)

MAX_AHEAD = 200_000  # Points that all partitions together may forward past the slowest one's watermark.
BEAT_SECONDS = 0.25  # Between blocks that carry only watermarks.
BLOCKED_SECONDS = 15.0  # A partition may be held up by its producer's open transaction for this long.
STALL_SECONDS = 60.0
QUIET_SECONDS = 1.0  # Longer than a turn. A partition that gives nothing for so long has no backlog.

Decoded = Mapping[Partition, tuple[Messages, Sequence[Batch]]]


@dataclass(slots=True)
class _Origin:
    watermark: int
    end: tuple[int, int] | None = None  # Where its log ended, and when; until it has been read that far.
    kept_up: int = EARLIEST  # When it last had nothing to read.
    behind: int | None = None  # It is, until it has read all that arrived before this moment.
    ahead: deque[tuple[int, int]] = field(default_factory=deque)  # Each turn's last stamp, and its points.


class Forwarder:
    def __init__(self, deployment: Deployment, intake: Intake) -> None:
        self._deployment, self._intake = deployment, intake
        self._origins: dict[Partition, _Origin] = {}
        self._merge: Merge | None = None  # Any home's: all hear the same watermarks.
        self._lateness = round(deployment.settings.kafka.lateness_seconds * 1e6)
        self._sent = self._asked = 0.0
        self._stalled = EARLIEST, time.monotonic()  # The least watermark, and since when.

    def follow(self, partitions: Sequence[Partition]) -> None:
        """Start a turn with these routed partitions."""
        self._merge = merge = next((each.merge for each in partitions if each.route), None)
        self._origins = {
            each: self._origins.get(each) or _Origin(merge.watermark(each.number) if merge else EARLIEST)
            for each in partitions
        }
        least = merge.watermark(merge.slowest) if merge else -EARLIEST
        for origin in self._origins.values():
            while origin.ahead and origin.ahead[0][0] <= least:
                origin.ahead.popleft()
        if not (merge and merge.held) or least != self._stalled[0]:
            self._stalled = least, time.monotonic()
        elif time.monotonic() - self._stalled[1] > STALL_SECONDS:
            log.warning("points are waiting for partition %d, which is making no headway", merge.slowest)
            self._stalled = least, time.monotonic()

    def restart(self, partition: Partition) -> None:
        """Its next messages do not follow on from the last."""
        self._origins[partition] = _Origin(EARLIEST)

    def is_ahead(self, partition: Partition) -> bool:
        """Whether it must pause, lest the homes hold too much of what it forwards."""
        ahead = self._origins[partition].ahead if partition in self._origins else ()
        return sum(count for _, count in ahead) > MAX_AHEAD / self._deployment.input.info.partitions

    def forward(self, decoded: Decoded) -> dict[int, list[Reject]]:
        """Returns the messages that fit in no block, by input partition."""
        now, parts, newest = time.time_ns() // 1000, [], EARLIEST
        for partition, (messages, batches) in decoded.items():
            origin = self._origins[partition]
            stamps = np.maximum.accumulate(messages.times.astype(np.int64).clip(origin.watermark, now))
            origin.watermark = int(stamps[-1])
            origin.ahead.append((origin.watermark, sum(map(len, batches))))
            newest = max(newest, origin.watermark)
            for batch in filter(len, batches):
                parts.append(SparsePoints.of(batch, stamps[messages.offsets.searchsorted(batch.offsets)]))
        self._advance(now)
        if not (decoded or self._beat_is_due()):
            return {}
        self._sent = time.monotonic()
        for partition in self._origins:
            partition.touch()
        news = self._news(now, newest)
        too_large: dict[int, list[Reject]] = {}
        for number, routed in routing.route(parts, news, self._deployment.homes, self._deployment.route.room):
            if isinstance(routed, Reject):
                too_large.setdefault(number, []).append(routed)
            else:
                self._append(number, routed)
        return too_large

    def send(self, home: Partition, block: Block) -> None:
        """To one of this process's own homes."""
        home.touch()
        self._append(home.number, blocks.pack(block))

    def _append(self, home: int, block: bytes) -> None:
        self._deployment.outbox.append(Log(self._deployment.route.name, home), b"", block, None)

    def _advance(self, now: int) -> None:
        """Move each watermark as far as is known. The broker is asked, as a reader's idea may be stale."""
        intake = self._intake
        unasked = {each.input: origin for each, origin in self._origins.items() if origin.end is None}
        if unasked and time.monotonic() - self._asked > BEAT_SECONDS:
            for source, bounds in self._deployment.cluster.bounds(list(unasked)).items():
                unasked[source].end = bounds.end, now
            self._asked = time.monotonic()
        for partition, origin in self._origins.items():
            source, known = partition.input, [origin.watermark]
            if now - origin.kept_up > max(self._lateness, 2e6 * QUIET_SECONDS):
                origin.behind = now + self._lateness
            if intake.silence(source) > QUIET_SECONDS:
                origin.kept_up = now
            if waiting := intake.peek(source):
                known.append(int(waiting.times[0].astype(np.int64)))
            if origin.end and (
                intake.position(source) >= origin.end[0] or intake.silence(source) > BLOCKED_SECONDS
            ):
                moment, origin.end = origin.end[1], None
                known.append(moment)
                origin.kept_up = max(origin.kept_up, moment)
                if origin.behind and origin.behind <= moment:
                    origin.behind = None
            origin.watermark = min(max(known), now)

    def _news(self, now: int, newest: int) -> Block:
        news = Block(
            newest=newest, partitions=self._deployment.input.info.partitions, lateness=self._lateness
        )
        for partition, origin in self._origins.items():
            news.epochs[partition.number] = partition.point.epoch
            news.watermarks[partition.number] = origin.watermark
            if origin.behind:
                news.behind.append(partition.number)
        return news

    def _beat_is_due(self) -> bool:
        """With no home here to say when none is needed, they never stop."""
        merges = ((each.merge if each.route else self._merge, each.number) for each in self._origins)
        due = time.monotonic() - self._sent > BEAT_SECONDS
        return due and any(merge is None or merge.awaits(number) for merge, number in merges)
