"""One line of a plot: thinned, broken at its gaps, and packed for the page."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamer.incidents import Rows
from streamer.report.recording import Floats

GAP_STEPS = 2.5  # Times the ninth decile of the steps, so that points at random times still make a line.

Mask = NDArray[np.bool_]


def line(x: Floats, y: Floats, marked: Mask, keep: Mask, budget: int, **beside: Floats) -> dict[str, Any]:
    """About `budget` points, and those to `keep`. Each column `beside` it is thinned alike."""
    before, after = gaps(x, y, budget // 4)
    keep = keep | marked
    keep[before] = keep[after] = True
    kept = thin(y, keep, budget)
    columns = {name: pack(column[kept]) for name, column in {"x": x, "y": y, **beside}.items()}
    return columns | {"marked": pack(marked[kept], "u1"), "gaps": pack(np.searchsorted(kept, after))}


def gaps(x: Floats, y: Floats, most: int) -> tuple[Rows, Rows]:
    """The places of the values on either side of the widest gaps."""
    present = np.flatnonzero(~np.isnan(y))
    steps = np.diff(x[present])
    if not (steps > 0).any():
        return present[:0], present[:0]
    wide = np.flatnonzero(steps > GAP_STEPS * np.quantile(steps[steps > 0], 0.9, method="lower"))
    wide = np.sort(wide[np.argsort(-steps[wide], kind="stable")[:most]])
    return present[wide], present[wide + 1]


def thin(y: Floats, keep: NDArray[np.bool_], budget: int) -> Rows:
    """The places of about `budget` values that outline `y`, plus all of `keep`. NaN is left out."""
    present = np.flatnonzero(~np.isnan(y))
    if len(present) <= budget:
        return present
    stride = -(-2 * len(present) // budget)
    padded = np.pad(present, (0, -len(present) % stride), mode="edge").reshape(-1, stride)
    runs, each = y[padded], np.arange(len(padded))
    chosen = keep & ~np.isnan(y)
    for places in (padded[each, runs.argmin(axis=1)], padded[each, runs.argmax(axis=1)], present[[0, -1]]):
        chosen[places] = True
    return np.flatnonzero(chosen)


def pack(values: NDArray, dtype: str = "f8") -> dict[str, str]:
    """A browser reads base64 into a typed array far faster than it parses numbers."""
    return {dtype: base64.b64encode(values.astype("<" + dtype).tobytes()).decode()}
