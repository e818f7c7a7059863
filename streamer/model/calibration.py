"""Keeps scores below the alarm honest: no rank scores higher than its frequency allows."""

import math
from typing import Any

import numpy as np

from streamer.model.compile import kernel
from streamer.model.lanes import WIDTH, lanes, load, store
from streamer.model.layout import RANK_BINS
from streamer.model.prototypes import POSITIONS

TOP = 4.0
HALF_WAY = 6.0  # The rarity, in squared deviations, that ranks half way to the top.
MEMORY = 20_000.0


@kernel
def rank(rarity: float) -> float:
    return TOP * rarity / (rarity + HALF_WAY)


@kernel
def surprise(counts: Any, ranked: float) -> float:
    """`counts` holds, for each bin, how many points reached it. The result is at most `ranked`."""
    position = ranked * (RANK_BINS / TOP)
    at = min(int(position), RANK_BINS - 1)
    above = counts[at + 1] if at + 1 < RANK_BINS else 0.0
    reached = counts[at] + (above - counts[at]) * (position - at)
    return (
        min(ranked, math.log(np.float32(counts[0] / reached)) * (1 / math.log(10)))
        if reached > 1e-3
        else ranked
    )


@kernel
def count(counts: Any, ranked: float) -> None:
    for first in range(0, RANK_BINS, WIDTH):
        reached = lanes(POSITIONS) < ranked * (RANK_BINS / TOP) - first + 1e-6
        store(counts, first, load(counts, first) * (1 - 1 / MEMORY) + reached + 1e-20)
