"""The anomaly detector, as a River estimator."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace
from numpy.typing import ArrayLike
from river import base

from streamer.api import tables
from streamer.api.cells import plain
from streamer.api.detections import Detection, Detections
from streamer.api.point import PointReader
from streamer.batch import Results
from streamer.detector.scorer import Scorer
from streamer.detector.single import Single
from streamer.detector.training import Method, train
from streamer.detector.views import Portrait
from streamer.errors import StreamerError
from streamer.formats import keys as key_names
from streamer.settings import Settings
from streamer.settings.convert import convert
from streamer.state import inferred_key
from streamer.state.sqlite import SqliteStore

FITTING = Method("farthest", cutoff=0.01, max_iterations=100, seed=0)
TABLES = ("input", "model", "alerts", "features", "state")
REMEMBERED_SHAPES = 256  # Sets of field names.


class Detector(base.AnomalyDetector):
    """Learns what is normal, and scores how surprising each point is.

    On a steady stream, no more than about one point in 10^s scores s. It is not thread-safe.

    Parameters
    ----------
    key
        The field, or a list of fields, that says which series a point belongs to. Each has its own model.
    time
        The time field, or a list of its parts. By default it is recognised by its name or type.
    settings
        The `input`, `model`, `alerts`, `features` and `state` tables of the settings file, as dicts.

    Examples
    --------
    >>> detector = Detector(settings={"alerts": {"threshold": 5}})
    >>> for i in range(300):
    ...     detector.learn_one({"cpu": 40 + i * 7 % 5})
    >>> detector.score_one({"cpu": 40}) < 2 < 5 < detector.score_one({"cpu": 97})
    True
    """

    def __init__(
        self,
        key: Hashable | Sequence[Hashable] | None = None,
        time: Hashable | Sequence[Hashable] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.key, self.time, self.settings = key, time, settings
        if unused := set(settings or ()) - set(TABLES):
            raise StreamerError(f"settings has {sorted(unused)}, but a Detector takes only {list(TABLES)}")
        checked = convert(Settings, dict(settings or {}), "", "settings")
        if checked.input.window:
            raise StreamerError("settings has input.window, but a Detector scores points; use EventDetector")
        if checked.state.dir:
            raise StreamerError("settings has state.dir, but a Detector keeps models with `save` and `load`")
        self._scorer = Scorer(checked)
        self._single = functools.lru_cache(REMEMBERED_SHAPES)(functools.partial(Single, self._scorer))
        self._use(None)

    def score_one(self, x: Any) -> float:
        """The point's score, or 0 during warm-up. Changes nothing."""
        score = self._take(x, peek=True).verdicts.score.item()
        return score if score > 0 else 0.0

    def learn_one(self, x: Any) -> None:
        self._take(x, peek=False)

    def detect_one(self, x: Any) -> Detection:
        """Score the point, then learn from it, as the command line does."""
        return Detections(self._take(x, peek=False))[0]

    def detect(
        self,
        data: Any,
        *,
        keys: ArrayLike | None = None,
        times: ArrayLike | None = None,
        features: Sequence[str] | None = None,
    ) -> Detections:
        """Score each row of an array or data frame, then learn from it.

        `features` names an array's columns, or picks a frame's.
        """
        table = self._read(data, keys, times, features)
        verdicts = table.in_given_order(self._scorer.score(table.to_score(), expected=True))
        return Detections(Results(table.batch, verdicts), data.index if hasattr(data, "iloc") else None)

    def fit(
        self,
        history: Any,
        *,
        keys: ArrayLike | None = None,
        times: ArrayLike | None = None,
        features: Sequence[str] | None = None,
    ) -> Self:
        """Build the models from past data, as `streamer fit` does. It takes what `detect` takes."""
        if self._scorer.table.places:
            raise StreamerError("the detector already has models; fit a new one, or go on with `detect`")
        batch = self._read(history, keys, times, features).to_score()
        list(train(self._scorer, [Results(batch, self._scorer.score(batch, expected=True))], FITTING))
        return self

    def known_keys(self) -> list[str]:
        return sorted(self._scorer.known_keys())

    def portrait(self, key: Hashable = "") -> Portrait:
        """A copy of a key's centres and map, in the user's units."""
        parts = key if isinstance(key, tuple) else (key,)
        name = key_names.joined([key_names.text(plain(part)) for part in parts])
        if not self._scorer.knows(name):
            raise StreamerError(f"there is no model for the key {name!r}; see `known_keys`")
        self._scorer.recall(name)
        return self._scorer.portrait(name)

    def save(self, folder: str | Path) -> None:
        """Write the models to a state folder, over any that it has for the same keys."""
        with SqliteStore(folder) as store:
            store.save(self._scorer.snapshot(everything=True), inferred_key.note(self._inferred_key))

    @classmethod
    def load(cls, folder: str | Path, **parameters: Any) -> Self:
        """A detector with the models of a state folder, from `save`, `streamer fit` or `streamer run`."""
        detector = cls(**parameters)
        with SqliteStore(folder, read_only=True, lock=False) as store:
            for records in store.chunks():
                detector._scorer.load(records)
            detector._use(inferred_key.load(store))
        return detector

    def __reduce__(self) -> tuple[Any, ...]:
        build = functools.partial(type(self), self.key, self.time, self.settings)
        return build, (), (dict(self._scorer.snapshot(everything=True)), self._inferred_key)

    def __setstate__(self, state: Any) -> None:
        records, inferred = state if isinstance(state, tuple) else (state, None)
        self._scorer.load(records)
        self._use(inferred)

    def _use(self, inferred: tuple[str, ...] | None) -> None:
        """Read points by `key`, or else by the key that was inferred for the models."""
        self._inferred_key, given = inferred, self._scorer.settings.input
        key, time = _names(self.key) or given.key or inferred or (), _names(self.time) or given.time
        self._input = replace(given, key=key, time=time)
        self._points = PointReader(self._input)

    def _read(self, data: Any, *arguments: Any) -> tables.Prepared:
        """Only the first data can show a key: models keep the reading that they were built with."""
        settings = replace(self._input, infer_key=False) if self._scorer.table.places else self._input
        table = tables.read(data, settings, *arguments)
        if table.inferred_key:
            self._use(table.inferred_key)
        return table

    def _take(self, x: Any, *, peek: bool) -> Results:
        key, time, features, values = self._points.read(x)
        return self._single(features).take(key, time, values, peek=peek)


def _names(fields: Any) -> tuple[str, ...]:
    return () if fields is None else tuple(map(str, fields if isinstance(fields, list | tuple) else [fields]))
