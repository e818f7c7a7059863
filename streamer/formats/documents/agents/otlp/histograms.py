"""The mean and the quantiles of what a histogram counted in one interval."""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

from streamer.formats.points import Fault

QUANTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
STATISTICS = ("mean", *QUANTILES)


class Distribution(NamedTuple):
    time: int
    size: int  # How many values it counted.
    total: float
    bounds: list[float]  # Ascending.
    below: list[int]  # How many values are at most each bound.

    @classmethod
    def of(cls, point: Any, kind: str) -> "Distribution":
        if kind == "histogram":
            bounds, counts = list(point.explicit_bounds), list(point.bucket_counts)
            if counts and len(counts) != len(bounds) + 1:
                raise Fault("malformed", "a histogram's buckets do not fit its bounds")
        else:
            bounds, counts = _exponential(point)
        below = list(accumulate(counts[: len(bounds)]))
        return cls(point.time_unix_nano, point.count, point.sum, bounds[: len(below)], below)

    def since(self, last: "Distribution") -> "Distribution | None":
        """None after a reset, or if `last` is not earlier."""
        if last.time >= self.time or last.size > self.size:
            return None
        earlier = last.below
        if last.bounds != self.bounds:  # An exponential histogram grows, and merges its buckets.
            places = (bisect_right(last.bounds, bound + abs(bound) * 1e-9) for bound in self.bounds)
            earlier = [last.below[place - 1] if place else 0 for place in places]
        below = [now - then for now, then in zip(self.below, earlier, strict=True)]
        return self._replace(size=self.size - last.size, total=self.total - last.total, below=below)

    def quantile(self, share: float) -> float:
        """Values are taken to be spread evenly in a bucket; those past the last bound, to be on it."""
        rank = share * self.size
        if (place := bisect_left(self.below, rank)) == len(self.below):
            return self.bounds[-1]
        low, before = (
            (self.bounds[place - 1], self.below[place - 1]) if place else (min(self.bounds[0], 0), 0)
        )
        return low + (self.bounds[place] - low) * (rank - before) / max(self.below[place] - before, 1)


class Cumulative(NamedTuple):
    series: str
    name: str
    distribution: Distribution


def statistics(histogram: Distribution | None) -> dict[str, float]:
    if histogram is None or histogram.size <= 0:
        return {}
    quantiles = {name: histogram.quantile(share) for name, share in QUANTILES.items() if histogram.bounds}
    return {"mean": histogram.total / histogram.size, **quantiles}


def _exponential(point: Any) -> tuple[list[float], list[int]]:
    """Upper bounds and counts. Each run of buckets starts with an empty one, which marks its lower bound."""

    def edges(buckets: Any) -> list[float]:
        indexes = range(buckets.offset, buckets.offset + len(buckets.bucket_counts) + 1)
        try:
            return [2 ** math.ldexp(index, -point.scale) for index in indexes] if len(indexes) > 1 else []
        except OverflowError:
            raise Fault("malformed", "a histogram's scale is out of range") from None

    negative, positive = edges(point.negative), edges(point.positive)
    bounds = [*(-edge for edge in reversed(negative)), 0.0, *positive]
    counts = [0] * bool(negative) + list(point.negative.bucket_counts)[::-1] + [point.zero_count]
    return bounds, counts + [0] * bool(positive) + list(point.positive.bucket_counts)
