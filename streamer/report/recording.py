"""A whole scored file, held as columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Numbering, Results
from streamer.incidents import IncidentLog, Rows, rows_of

Floats = NDArray[np.float64]


class Blame(NamedTuple):
    """The reasons for each anomaly: (anomalies, MAX_REASONS), in input order."""

    feature: NDArray[np.int32]  # A place in the recording's features; -1 after the last reason.
    value: Floats
    expected: Floats
    share: Floats
    kind: NDArray[np.int8]


class _Block(NamedTuple):
    """One batch's values. Blocks stay apart because batches need not have the same features."""

    columns: dict[str, int]
    observed: Floats
    expected: Floats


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
            columns = {name: column for column, name in enumerate(batch.features)}
            self._blocks.append(_Block(columns, v.observed, v.expected))
        self.keys, self.features = list(keys), list(features)
        self.key, self.times, self.offsets, self.score, self.anomaly = (
            np.concatenate(column) for column in zip(*points, strict=True)
        )
        self.incidents = log.incidents
        self.incident_keys = self.key[rows_of(incident.first for incident in self.incidents)]
        self._blame = Blame._make(np.concatenate(column) for column in zip(*blame, strict=True))
        self._anomalous_rows = np.flatnonzero(self.anomaly)
        self._block_starts = np.cumsum([0, *(len(block.observed) for block in self._blocks)])
        self._by_key = np.argsort(self.key, kind="stable")
        self.points_by_key = np.bincount(self.key, minlength=len(keys))
        self._key_starts = np.r_[0, np.cumsum(self.points_by_key)]

    def rows_of(self, key: int) -> Rows:
        return self._by_key[self._key_starts[key] : self._key_starts[key + 1]]

    def blame(self, anomalous_rows: Rows) -> Blame:
        places = np.searchsorted(self._anomalous_rows, anomalous_rows)
        return Blame._make(column[places] for column in self._blame)

    def values(self, rows: Rows, features: Sequence[str]) -> tuple[Floats, Floats]:
        """Observed and expected values of ascending `rows`, each (rows, features); NaN where missing."""
        observed, expected = np.full((2, len(rows), len(features)), np.nan)
        edges = np.searchsorted(rows, self._block_starts)
        for number in np.flatnonzero(np.diff(edges)).tolist():
            block, part = self._blocks[number], slice(edges[number], edges[number + 1])
            present = [place for place, name in enumerate(features) if name in block.columns]
            columns = [block.columns[features[place]] for place in present]
            cells = np.ix_(rows[part] - self._block_starts[number], np.array(columns, np.intp))
            observed[part, present], expected[part, present] = block.observed[cells], block.expected[cells]
        return observed, expected
