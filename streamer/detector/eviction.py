"""Which models leave memory when it is full."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.batch import groups
from streamer.detector.bank import Bank

FREED_SHARE = 0.05  # Freed beyond the need, so that the search is rare.
MISSED_TURNS = 2  # A key that has missed this many is taken for dead.


def choose(banks: Sequence[Bank], max_bytes: int, clock: int) -> Iterator[tuple[Bank, NDArray[np.int64]]]:
    """Dead keys, longest silent first; then the live keys whose next turn is furthest off.

    Of keys that report in turn, the least recently seen is the next to be needed.
    """
    counts = [len(bank) for bank in banks]
    seen = np.concatenate([bank.seen[: len(bank)] for bank in banks])
    gaps = np.concatenate([bank.gaps[: len(bank)] for bank in banks])
    dead = max(clock, seen.max()) - seen > MISSED_TURNS * np.maximum(gaps, len(seen))
    due = seen + np.where(gaps > 0, gaps, len(seen))
    order = np.lexsort((np.where(dead, -seen, due), dead))
    sizes = np.repeat([bank.model_bytes for bank in banks], counts)[order]
    too_many = np.cumsum(sizes) > (1 - FREED_SHARE) * max_bytes
    too_many[0] = False  # One model always stays, however large.
    leaving = order[too_many]
    owners, starts = np.repeat(np.arange(len(banks)), counts), np.cumsum([0, *counts])
    for owner, positions in groups(owners[leaving]):
        yield banks[owner], leaving[positions] - starts[owner]
