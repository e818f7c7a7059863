"""One process's figures at one moment, in a form that adds up over workers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Series = tuple[str, ...]  # A metric's name, then its label values.

BOUNDS = {
    "score": (0.5, 1, 2, 3, 4, 5, 6, 8, 12),
    "latency_seconds": (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    "point_age_seconds": (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 86_400),
}


class Pulse(NamedTuple):
    """What the health checks need."""

    heartbeat: float  # Monotonic, a clock that the processes of one machine share.
    restoring: bool


@dataclass(slots=True)
class Histogram:
    bounds: Sequence[float]
    counts: list[int]  # At or under each bound, then in all.
    total: float = 0.0

    @classmethod
    def empty(cls, bounds: Sequence[float]) -> "Histogram":
        return cls(bounds, [0] * (len(bounds) + 1))

    def observe(self, values: NDArray[np.float64], weight: int = 1) -> "Histogram":
        """A new histogram, so that another thread never sees half an update."""
        # Sorting is vectorised, and beats looking each value's bucket up.
        counts = [*np.sort(values).searchsorted(self.bounds, "right").tolist(), len(values)]
        return self + Histogram(self.bounds, [weight * n for n in counts], weight * float(values.sum()))

    def __add__(self, other: "Histogram") -> "Histogram":
        counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]
        return Histogram(self.bounds, counts, self.total + other.total)


def _histograms() -> dict[str, Histogram]:
    return {name: Histogram.empty(bounds) for name, bounds in BOUNDS.items()}


@dataclass(slots=True)
class Readout:
    pulse: Pulse
    sums: dict[Series, float] = field(default_factory=lambda: defaultdict(float))  # Over workers, these add;
    highs: dict[Series, float] = field(default_factory=dict)  # of these, the highest holds;
    lows: dict[Series, float] = field(default_factory=dict)  # and of these, the lowest.
    counts: Counter[Series] = field(default_factory=Counter)  # For a sum that is shown as a mean.
    histograms: dict[str, Histogram] = field(default_factory=_histograms)


def combine(readouts: Sequence[Readout]) -> Readout:
    pulses = [readout.pulse for readout in readouts]
    whole = Readout(Pulse(min(p.heartbeat for p in pulses), any(p.restoring for p in pulses)))
    for readout in readouts:
        whole.counts.update(readout.counts)
        for series, value in readout.sums.items():
            whole.sums[series] += value
        for series, value in readout.highs.items():
            whole.highs[series] = max(value, whole.highs.get(series, value))
        for series, value in readout.lows.items():
            whole.lows[series] = min(value, whole.lows.get(series, value))
        for name, histogram in readout.histograms.items():
            whole.histograms[name] += histogram
    return whole
