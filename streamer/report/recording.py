"""A whole scored file, held as columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Numbering, Reason, Results, reasons
from streamer.incidents import IncidentLog, Rows, rows_of

Floats = NDArray[np.float64]


class ReasonColumns(NamedTuple):
    """The reasons for each anomaly: (anomalies, MAX_REASONS), in input order."""

    feature: NDArray[np.int32]  # A place in the recording's features; -1 after the last reason.
    value: Floats
    expected: Floats
    share: Floats
    kind: NDArray[np.int8]


class _Block(NamedTuple):
    """One batch's values. Blocks stay apart because batches need not have the same features."""

    features: dict[str, int]
    places: NDArray[np.int32]  # See `Batch.places`.
    figures: tuple[Floats, ...]  # Observed, expected, low and high.
    rates: NDArray[np.bool_]  # Where what was observed is not what was read.


class Recording:
    """Takes results that were scored with `expected=True`."""

    def __init__(self, results: Iterable[Results]) -> None:
        keys, features, log = Numbering(), Numbering(), IncidentLog()
        points, blame = [], []
        self._blocks: list[_Block] = []
        for batch, v in results:
            log.add(Results(batch, v))
            key = keys.numbers(batch.keys)[batch.key_index]
            points.append((key, batch.times, batch.offsets, v.score, v.anomaly))
            blamed = np.append(features.numbers(batch.features), -1)[v.why_feature[v.anomaly]]
            blame.append((blamed, *(column[v.anomaly] for column in v.why[1:])))
            named = {name: place for place, name in enumerate(batch.features)}
            figures = v.observed, v.expected, v.low, v.high
            self._blocks.append(_Block(named, batch.places, figures, np.abs(v.observed - batch.values) > 0))
        self.keys, self.features = list(keys), list(features)
        self.key, self.times, self.offsets, self.score, self.anomaly = (
            np.concatenate(column) for column in zip(*points, strict=True)
        )
        self.incidents = log.incidents
        self.incident_keys = self.key[rows_of(incident.first for incident in self.incidents)]
        self._blame = ReasonColumns._make(np.concatenate(column) for column in zip(*blame, strict=True))
        self._anomalous_rows = np.flatnonzero(self.anomaly)
        self._block_starts = np.cumsum([0, *(len(block.rates) for block in self._blocks)])
        self._by_key = np.argsort(self.key, kind="stable")
        self.points_by_key = np.bincount(self.key, minlength=len(keys))
        self._key_starts = np.r_[0, np.cumsum(self.points_by_key)]

    def rows_of(self, key: int) -> Rows:
        return self._by_key[self._key_starts[key] : self._key_starts[key + 1]]

    def blame(self, anomalous_rows: Rows) -> ReasonColumns:
        places = np.searchsorted(self._anomalous_rows, anomalous_rows)
        return ReasonColumns._make(column[places] for column in self._blame)

    def why(self, anomalous_row: int) -> list[Reason]:
        return reasons(self.features, (column[0] for column in self.blame(np.array([anomalous_row]))))

    def values(self, rows: Rows, features: Sequence[str]) -> Floats:
        """Observed, expected, low and high values of one key's ascending `rows`: (4, rows, features)."""
        found = np.full((4, len(rows), len(features)), np.nan)
        for block, part, present, cells in self._cells(rows, features):
            for figure, given in zip(found, block.figures, strict=True):
                figure[part, present] = given[cells]
        return found

    def is_rate(self, rows: Rows, feature: str) -> bool:
        """Mostly, since a feature that is named like a counter is taken for one until it falls."""
        blocks = [(b.rates[cells], b.figures[0][cells]) for b, _, _, cells in self._cells(rows, [feature])]
        rates = sum(np.count_nonzero(rates) for rates, _ in blocks)
        return bool(2 * rates > sum(np.count_nonzero(np.abs(observed) > 0) for _, observed in blocks))

    def _cells(self, rows: Rows, features: Sequence[str]) -> Iterator[tuple[_Block, slice, list[int], tuple]]:
        """Each block that has some of them, with which rows and features those are, and where it has them."""
        edges = np.searchsorted(rows, self._block_starts)
        for number in np.flatnonzero(np.diff(edges)).tolist():
            block, part = self._blocks[number], slice(edges[number], edges[number + 1])
            its_rows = rows[part] - self._block_starts[number]
            column_of = {place: column for column, place in enumerate(block.places[its_rows[0]].tolist())}
            found = [column_of.get(block.features.get(name)) for name in features]
            present = [at for at, column in enumerate(found) if column is not None]
            yield block, part, present, np.ix_(its_rows, np.array([found[at] for at in present], np.intp))
