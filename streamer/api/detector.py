"""The anomaly detector, as a River estimator."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike
from river import base

from streamer.api import fields
from streamer.api.detections import Detection, Detections
from streamer.batch import Results
from streamer.detector.scorer import Scorer
from streamer.detector.single import Single
from streamer.detector.views import Portrait
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.convert import convert
from streamer.state.sqlite import SqliteStore

TABLES = ("model", "alerts", "features", "state")
REMEMBERED_SHAPES = 256  # Sets of field names.


class Detector(base.AnomalyDetector):
    """Learns what is normal, and scores how surprising each point is.

    On a steady stream, no more than about one point in 10^s scores s. It is not thread-safe.

    Parameters
    ----------
    key
        The field that says which series a point belongs to. Each has its own model.
    time
        The time field. By default it is recognised by its name or type.
    settings
        The `model`, `alerts`, `features` and `state` tables of the settings file, as dicts.

    Examples
    --------
    >>> detector = Detector(settings={"alerts": {"threshold": 5}})
    >>> for i in range(300):
    ...     detector.learn_one({"cpu": 40 + i * 7 % 5})
    >>> detector.score_one({"cpu": 41}) < 2 < 5 < detector.score_one({"cpu": 97})
    True
    """

    def __init__(
        self,
        key: Hashable | None = None,
        time: Hashable | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.key, self.time, self.settings = key, time, settings
        if not isinstance(key, Hashable):
            raise StreamerError(f"key is {key!r}; name one field, which may join several")
        if unused := set(settings or ()) - set(TABLES):
            raise StreamerError(f"settings has {sorted(unused)}, but a Detector takes only {list(TABLES)}")
        checked = convert(Settings, dict(settings or {}), "", "settings")
        if checked.state.dir:
            raise StreamerError("settings has state.dir, but a Detector keeps models with `save` and `load`")
        self._scorer = Scorer(checked)
        self._shapes: dict[tuple[Hashable, ...], tuple[fields.Roles, Single]] = {}

    def score_one(self, x: dict[Any, Any]) -> float:
        """The point's score, or 0 during warm-up. Changes nothing."""
        score = self._take(x, peek=True).verdicts.score.item()
        return score if score > 0 else 0.0

    def learn_one(self, x: dict[Any, Any]) -> None:
        self._take(x, peek=False)

    def detect_one(self, x: dict[Any, Any]) -> Detection:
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
        batch = fields.batch_of(data, keys, times, features, self.key, self.time)
        return Detections(Results(batch, self._scorer.score(batch)))

    def known_keys(self) -> list[str]:
        return self._scorer.keys()

    def portrait(self, key: Hashable = "") -> Portrait:
        """A copy of a key's centres and map, in the user's units."""
        if (name := fields.key_text(key)) not in self._scorer.table.places:
            raise StreamerError(f"there is no model for the key {name!r}; see `known_keys`")
        return self._scorer.portrait(name)

    def save(self, folder: str | Path) -> None:
        """Write the models to a state folder, over any that it has for the same keys."""
        with SqliteStore(folder) as store:
            store.save(self._scorer.snapshot(everything=True))

    @classmethod
    def load(cls, folder: str | Path, **parameters: Any) -> Self:
        """A detector with the models of a state folder, from `save`, `streamer fit` or `streamer run`."""
        detector = cls(**parameters)
        with SqliteStore(folder, read_only=True, lock=False) as store:
            for records in store.chunks():
                detector._scorer.load(records)
        return detector

    def __reduce__(self) -> tuple[Any, ...]:
        build = functools.partial(type(self), self.key, self.time, self.settings)
        return build, (), dict(self._scorer.snapshot(everything=True))

    def __setstate__(self, records: dict[str, bytes]) -> None:
        self._scorer.load(records)

    def _take(self, x: dict[Any, Any], *, peek: bool) -> Results:
        (time, features), single = self._shapes.get(tuple(x)) or self._add_shape(x)
        try:
            values = [float(x[name]) for name in features]
        except (TypeError, ValueError, OverflowError):
            if any(isinstance(value, dict | list | tuple) for value in x.values()):
                return self._take(dict(fields.flattened(x)), peek=peek)
            values = [fields.number(x[name]) for name in features]
        key = "" if self.key is None else fields.key_text(x[self.key])
        return single.take(key, fields.microseconds(x.get(time)), values, peek=peek)

    def _add_shape(self, x: dict[Any, Any]) -> tuple[fields.Roles, Single]:
        if len(self._shapes) >= REMEMBERED_SHAPES:
            self._shapes.clear()
        roles = fields.roles(x, self.key, self.time)
        shape = self._shapes[tuple(x)] = roles, Single(self._scorer, tuple(map(str, roles.features)))
        return shape
