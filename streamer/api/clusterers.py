"""The detector's k-means and map on their own, as River clusterers.

They take values as they are: put a scaler before them if the features' units differ.
"""

import abc
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from river import base

from streamer.model import clustering, layout, som
from streamer.model.work import workspace


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


class _Prototypes(base.Clusterer):
    """Keeps the features' order and origins. A feature may first appear at any time."""

    def __init__(self, count: int) -> None:
        if count < 1:
            raise ValueError(f"there are {count} prototypes; use 1 or more")
        self._count = count
        self._origins: dict[Hashable, float] = {}  # Each feature's first value, which float32 starts from.
        self._model, self._work = np.zeros(1, layout.model_dtype(0, count, count)), workspace(0)

    @property
    def centers(self) -> dict[int, dict[Hashable, float]]:
        prototypes, in_use = self._prototypes()
        places = prototypes.T + np.array(list(self._origins.values()))
        return {
            i: dict(zip(self._origins, places[i].tolist(), strict=True))
            for i in np.flatnonzero(in_use).tolist()
        }

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.learn_array([list(map(_number, x.values()))], list(x))

    def predict_one(self, x: dict[Any, Any]) -> int:
        return int(self.predict_array([list(map(_number, x.values()))], list(x))[0])

    def learn_array(self, points: ArrayLike, features: Sequence[Hashable] | None = None) -> None:
        """Learn each row in turn. Columns are named 0, 1, ... unless `features` are given."""
        values = np.asarray(points, np.float64)
        names = features or range(values.shape[1])
        new = ((name, values[:, column]) for column, name in enumerate(names) if name not in self._origins)
        if firsts := {name: column[there][0] for name, column in new if (there := np.isfinite(column)).any()}:
            self._widen(firsts)
        self._teach(self._rows(values, names))

    def predict_array(
        self, points: ArrayLike, features: Sequence[Hashable] | None = None
    ) -> NDArray[np.int64]:
        values = np.asarray(points, np.float64)
        rows = self._rows(values, features or range(values.shape[1]))
        winners, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
        clustering.find_nearest(*self._prototypes(), rows, self._work, winners, distances)
        return winners

    @abc.abstractmethod
    def _prototypes(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """(features, prototypes), and which prototypes are in use."""

    @abc.abstractmethod
    def _teach(self, rows: NDArray[np.float32]) -> None: ...

    def _rows(self, values: NDArray[np.float64], names: Sequence[Hashable]) -> NDArray[np.float32]:
        rows = np.full((len(values), len(self._origins)), math.nan, np.float32)
        columns = {name: column for column, name in enumerate(names)}
        for j, (name, origin) in enumerate(self._origins.items()):
            if name in columns:
                rows[:, j] = values[:, columns[name]] - origin
        return rows

    def _widen(self, firsts: dict[Hashable, float]) -> None:
        self._origins |= {name: float(firsts[name]) for name in sorted(firsts, key=repr)}
        wider = np.zeros(1, layout.model_dtype(len(self._origins), self._count, self._count))
        layout.copy_fields(self._model, wider)
        self._model, self._work = wider, workspace(len(self._origins))


class MiniBatchKMeans(_Prototypes):
    """Online mini-batch k-means. A far point founds a cluster, and the two cheapest to merge make room.

    Parameters
    ----------
    n_clusters
        The number of centres.

    Examples
    --------
    >>> model = MiniBatchKMeans(n_clusters=2)
    >>> for x in (0, 1, 10, 11) * 20:
    ...     model.learn_one({"x": x})
    >>> sorted(round(centre["x"], 1) for centre in model.centers.values())
    [0.5, 10.5]
    """

    def __init__(self, n_clusters: int = 8) -> None:
        super().__init__(n_clusters)
        self.n_clusters = n_clusters

    def _prototypes(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self._model["centres"][0], self._model["masses"][0]

    def _teach(self, rows: NDArray[np.float32]) -> None:
        clustering.teach_kmeans(layout.parts_of(self._model), self.n_clusters, rows, self._work)


class SelfOrganisingMap(_Prototypes):
    """An incremental self-organising map. Its units are numbered row by row.

    Parameters
    ----------
    rows
        The grid's height.
    columns
        The grid's width.
    least_radius
        The floor of the neighbourhood's radius, in cells. Wider is smoother; narrower fits closer.

    Examples
    --------
    >>> model = SelfOrganisingMap(rows=1, columns=3)
    >>> for x in (0, 5, 10) * 200:
    ...     model.learn_one({"x": x})
    >>> model.predict_one({"x": 5})
    1
    """

    def __init__(self, rows: int = 5, columns: int = 5, least_radius: float = 0.3) -> None:
        super().__init__(min(rows, columns) * max(rows, columns, 0))
        self.rows, self.columns, self.least_radius = rows, columns, least_radius
        self._grid = som.grid(rows, columns)

    def _prototypes(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self._model["map"][0], self._grid[som.IN_USE]

    def _teach(self, rows: NDArray[np.float32]) -> None:
        radius = max(self.rows, self.columns) / 2
        clustering.teach_map(
            layout.parts_of(self._model), self._grid, radius, float(self.least_radius), rows, self._work
        )
