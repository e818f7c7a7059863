"""Features, each over its own points, to dense arrays of bounded size."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.formats.points import Rows

MAX_CELLS = 2**20  # Of one batch's values: keys with different fields make it mostly empty.
NARROW = 64  # Features in a batch that is not worth splitting to save room.


class Feature(NamedTuple):
    name: str
    rows: Rows
    values: NDArray[np.float64]
    counters: NDArray[np.bool_] | None


def parts(rows: Rows, features: list[Feature]) -> Iterator[tuple[Rows, list[Feature]]]:
    """Halve the rows until each run, with only the features that it has, fits `MAX_CELLS`.

    A wide run is also halved if its halves have few features in common: that only sheds empty cells.
    """
    width = _width(features)
    too_large = len(rows) * width > MAX_CELLS
    sparse = width > NARROW and 2 * sum(len(feature.rows) for feature in features) < len(rows) * width
    if len(rows) > 1 and (too_large or sparse):
        halves = [(half, _within(half, features)) for half in np.array_split(rows, 2)]
        if too_large or sum(_width(some) for _, some in halves) < 1.2 * width:
            for half, some in halves:
                yield from parts(half, some)
            return
    yield rows, features


def _width(features: list[Feature]) -> int:
    return len({feature.name for feature in features})


def _within(rows: Rows, features: list[Feature]) -> list[Feature]:
    first, last = int(rows[0]), int(rows[-1])
    found = []
    for feature in features:
        name, its_rows, values, counters = feature
        if first <= its_rows[0] and its_rows[-1] <= last:
            found.append(feature)
        elif first <= its_rows[-1] and its_rows[0] <= last:
            span = slice(*its_rows.searchsorted((first, last + 1)))
            if span.start < span.stop:
                found.append(
                    Feature(name, its_rows[span], values[span], None if counters is None else counters[span])
                )
    return found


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
