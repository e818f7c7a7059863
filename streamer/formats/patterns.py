"""Which cells a regular expression is found in."""

import re
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

FEW_CELLS, SHORT = 32, 200


def matching(cells: pl.Series, pattern: str, *, null: bool = False) -> NDArray[np.bool_]:
    """Python and polars must both know the pattern. Polars takes too long to start for a slow pipe's few."""
    few = cells.to_list() if len(cells) <= FEW_CELLS else []
    if few and all(len(cell or "") <= SHORT for cell in few):
        search = _compiled(pattern).search
        return np.array([null if cell is None else bool(search(cell)) for cell in few], np.bool_)
    return cells.str.contains(pattern).fill_null(null).to_numpy()


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    """Python's `$` would pass over a last line break."""
    return re.compile(re.sub(r"(?<!\\)\$(?=$|[|)])", r"\\Z", pattern))
