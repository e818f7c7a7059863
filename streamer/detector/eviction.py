"""Which models leave memory when it is full."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.batch import groups
from streamer.detector.bank import Bank

NEWCOMERS_SHARE = 0.2  # Keys that are warming up can push out trained ones until they hold this much.
FREED_SHARE = 0.05  # Freed beyond the need, so that the search is rare.


def choose(banks: Sequence[Bank], max_bytes: int) -> Iterator[tuple[Bank, NDArray[np.int64]]]:
    """The least recently seen models, starting with those past the newcomers' share."""
    counts = [len(bank) for bank in banks]
    order = np.argsort(np.concatenate([bank.seen[: len(bank)] for bank in banks]), kind="stable")[::-1]
    sizes = np.repeat([bank.model_bytes for bank in banks], counts)[order]
    heads = [bank.rows["head"][: len(bank)] for bank in banks]
    warming = np.concatenate([head["seen"] < head["warm_up"] for head in heads])[order]
    surplus = warming & (np.cumsum(sizes * warming) > NEWCOMERS_SHARE * max_bytes)
    ranking = np.argsort(surplus, kind="stable")
    too_many = np.cumsum(sizes[ranking]) > (1 - FREED_SHARE) * max_bytes
    too_many[0] = False  # One model always stays, however large.
    leaving = order[ranking][too_many]
    owners, starts = np.repeat(np.arange(len(banks)), counts), np.cumsum([0, *counts])
    for owner, positions in groups(owners[leaving]):
        yield banks[owner], leaving[positions] - starts[owner]
