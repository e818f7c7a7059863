"""Features, each over its own points, to dense arrays of bounded size."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.formats.points import Rows

MAX_CELLS = 2**20  # Of one batch's values: keys with different fields make it mostly empty.


class Feature(NamedTuple):
    name: str
    rows: Rows
    values: NDArray[np.float64]
    counters: NDArray[np.bool_] | None


def parts(rows: Rows, features: list[Feature]) -> Iterator[tuple[Rows, list[Feature]]]:
    """Halve the rows until each run, with only the features that it has, fits `MAX_CELLS`."""
    if len(rows) <= 1 or len(rows) * len({feature.name for feature in features}) <= MAX_CELLS:
        yield rows, features
        return
    for half in np.array_split(rows, 2):
        within = []
        for name, its_rows, values, counters in features:
            span = slice(*its_rows.searchsorted((half[0], half[-1] + 1)))
            if span.start < span.stop:
                within.append(
                    Feature(name, its_rows[span], values[span], None if counters is None else counters[span])
                )
        yield from parts(half, within)


def table(rows: Rows, features: list[Feature]) -> tuple[tuple[str, ...], NDArray[np.float64], Any]:
    """The names, values and counter marks of a batch."""
    places = {name: place for place, name in enumerate(dict.fromkeys(feature.name for feature in features))}
    values = np.full((len(rows), len(places)), np.nan)
    marked = any(feature.counters is not None for feature in features)
    counters = np.zeros(values.shape, np.bool_) if marked else None
    its_rows = None
    for feature in features if len(rows) else ():
        if feature.rows is not its_rows:  # Features that come together share their rows.
            its_rows = feature.rows
            targets, inside = _placed(its_rows, rows)
        values[targets, places[feature.name]] = feature.values[inside]
        if counters is not None and feature.counters is not None:
            counters[targets, places[feature.name]] = feature.counters[inside]
    return tuple(places), values, counters


def _placed(some: Rows, rows: Rows) -> tuple[Any, Any]:
    """Where `some` rows stand among `rows`, and which of them stand there at all."""
    if np.array_equal(some, rows):
        return slice(None), slice(None)
    targets = rows.searchsorted(some).clip(max=len(rows) - 1)
    inside = rows[targets] == some
    return targets[inside], inside
