"""Which series are written, and their samples for a batch."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import RESOLVED, Results
from streamer.key_labels import key_labels, with_parts
from streamer.remote_write import wire
from streamer.settings import Settings
from streamer.settings.prometheus import WRITTEN_PREFIX

OF_A_KEY = ("score", "incident")
OF_A_FEATURE = ("value", "expected", "low", "high")
CACHED_LABELS = 2**16


class Samples(NamedTuple):
    series: NDArray[np.object_]  # Each one's labels, encoded.
    times_ms: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def size(self) -> int:
        return len(self.values)

    def take(self, which: NDArray | slice) -> "Samples":
        return Samples(self.series[which], self.times_ms[which], self.values[which])

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Sampler:
    def __init__(self, settings: Settings) -> None:
        self._key_fields, self._common = settings.input.key, settings.remote_write.labels
        self._series = lru_cache(CACHED_LABELS)(self._encode)

    def samples(self, results: Results, rows: NDArray[np.intp], times_ms: NDArray[np.int64]) -> Samples:
        """Of some `rows`. What is not known is left out."""
        batch, v = results
        key, width = batch.key_index[rows].astype(np.int64), len(batch.features)
        is_open = (v.opened_point[rows] > 0) & (v.alert[rows] != RESOLVED)
        figures = np.column_stack([v.score[rows], np.where(np.isnan(v.score[rows]), np.nan, is_open)])
        used, places = np.unique(key, return_inverse=True)
        series = [self._series(batch.keys[each], None) for each in used.tolist()]
        of_keys = _known(series, places, times_ms[rows], figures)

        among, column = np.nonzero(~np.isnan(v.observed[rows]))
        figures = np.column_stack(
            [each[rows[among], column] for each in (v.observed, v.expected, v.low, v.high)]
        )
        used, places = np.unique(key[among] * width + batch.places[rows[among], column], return_inverse=True)
        series = [self._series(batch.keys[n // width], batch.features[n % width]) for n in used.tolist()]
        return Samples.join([of_keys, _known(series, places, times_ms[rows[among]], figures)])

    def _encode(self, key: str, feature: str | None) -> tuple[bytes, ...]:
        labels = self._common | {"key": key, "feature": feature or ""}
        labels = with_parts(labels, key_labels(key, self._key_fields))
        names = OF_A_KEY if feature is None else OF_A_FEATURE
        return tuple(wire.label_fields(labels | {"__name__": WRITTEN_PREFIX + name}) for name in names)


def count(results: Results, rows: NDArray[np.bool_]) -> int:
    """How many samples some rows would give."""
    v = results.verdicts
    known = [v.score] * len(OF_A_KEY) + [v.observed, v.expected, v.low, v.high]
    present = np.isfinite(v.observed[rows])
    return sum(int((np.isfinite(each[rows]) & (present if each.ndim > 1 else True)).sum()) for each in known)


def _known(
    series: list[tuple[bytes, ...]], places: NDArray[np.intp], times_ms: NDArray[np.int64], figures: NDArray
) -> Samples:
    """`figures` has a column for each metric, and a row for each of `places` in `series`."""
    row, metric = np.nonzero(np.isfinite(figures))
    table = np.array(series, object).reshape(len(series), figures.shape[1])
    return Samples(table[places[row], metric], times_ms[row], figures[row, metric])
