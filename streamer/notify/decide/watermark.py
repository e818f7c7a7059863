"""How far the detector has read, so that its own absence is never taken for a key's silence."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamer.batch import Batch

LONGEST_GAP_SECONDS = 5.0  # A loop or a process that stood still for longer was not listening.
SMALL_BATCH_VALUES = 2_000  # A read returns what is there, so a batch this small emptied the pipe.


class LoopReport(NamedTuple):
    """What the loop last told the notifier. Times are monotonic."""

    turned: float  # When it last worked or waited.
    idle: float  # When it last found no input waiting.
    lag: Mapping[int, int]  # Messages not yet scored, in each partition that is being read.


class Watermark:
    """Two clocks for a partition, in seconds of listening.

    `elapsed` runs while the loop turns. `reached` trails it: all that was sent by then has been scored.
    """

    def __init__(self, partition: int | None) -> None:
        self.elapsed = 0.0
        self.reached = 0.0
        self._messages = 0  # Scored so far. A message may hold many points.
        self._emptied = False
        self._partition = partition
        self._last_tick: float | None = None
        self._goal: tuple[float, int] | None = None  # A reading of `elapsed`, and the messages sent by then.

    def observe(self, batch: Batch) -> None:
        self._messages += 1 + int(np.count_nonzero(batch.offsets[1:] != batch.offsets[:-1]))
        self._emptied |= batch.values.size < SMALL_BATCH_VALUES

    def tick(self, now: float, loop: LoopReport) -> bool:
        """Move on to the monotonic time `now`. Returns whether `reached` moved."""
        before, self._last_tick = self._last_tick, now
        emptied, self._emptied = self._emptied, False
        if before is None or now - min(before, loop.turned) > LONGEST_GAP_SECONDS:
            return False
        if self._partition is None:
            self.elapsed += now - before
            return (emptied or loop.idle >= before) and self._reach(self.elapsed)
        if (lag := loop.lag.get(self._partition)) is None:
            return False
        self.elapsed += now - before
        if lag == 0:
            return self._reach(self.elapsed)
        # A busy partition may never show a lag of zero, but it does pass where its end once was.
        moved = self._goal is not None and self._messages >= self._goal[1] and self._reach(self._goal[0])
        self._goal = self._goal or (self.elapsed, self._messages + lag)
        return moved

    def _reach(self, reached: float) -> bool:
        self.reached, self._goal = reached, None
        return True
