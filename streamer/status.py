"""What a running process has done so far. The pipeline writes it; metrics and the live view read it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamer.detector.scorer import Scorer


@dataclass(slots=True)
class Status:
    points: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # By reason.
    scorers: Callable[[], Sequence[Scorer]] = tuple  # Those at work now: one, or one per partition.
    heartbeat: float = field(default_factory=time.monotonic)  # When the loop last turned, idle or not.
    read_time: float = field(default_factory=time.monotonic)  # When the batch being delivered was read.
    restoring: bool = True
    restore_progress: float = 0.0  # From 0 to 1.
    snapshot_time: float | None = None  # Seconds since the epoch.
    lag: dict[int, int] = field(default_factory=dict)  # Messages not yet scored, by partition.
    input_progress: float | None = None  # The share of a file that has been read.
    figures: dict[tuple[str, ...], float] = field(default_factory=dict)  # More metrics, by name and labels.
