"""The detector for raw events, which scores windows of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from streamer.api import tables
from streamer.api.detections import Detections
from streamer.batch import Batch, Results
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.pipeline.local.folder import STAGES
from streamer.pipeline.stages import Stages
from streamer.settings import Settings
from streamer.settings.convert import convert
from streamer.state.sqlite import SqliteStore

NO_POINTS = np.empty(0, np.int64)


class EventDetector:
    """Scores one point for each key and window, as `streamer run --window` does. It is not thread-safe.

    `key`, `time` and `settings` are as for `Detector`. `rejected` counts the events that joined no window,
    by reason.

    >>> detector = EventDetector("1m", ["count", "max(ms)"])
    >>> events = [{"time": 1767571200 + second, "ms": second} for second in range(120)]
    >>> detector.detect(events).select("count", "max(ms)").rows()
    [(60.0, 59.0)]
    >>> detector.flush().select("count", "max(ms)").rows()
    [(60.0, 119.0)]
    """

    def __init__(
        self,
        window: str | float,
        measures: Sequence[str] = (),
        *,
        key: str | Sequence[str] = (),
        time: str | Sequence[str] = (),
        lateness: str | float | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        given = {"window": window, "measures": measures, "key": key, "time": time, "lateness": lateness}
        chosen = {
            name: list(v) if isinstance(v, tuple) else v for name, v in given.items() if v not in ((), None)
        }
        document = dict(settings or {})
        self._settings: Settings = convert(
            Settings, document | {"input": dict(document.get("input", {})) | chosen}, "", "settings"
        )
        if self._settings.state.dir or self._settings.input.window is None:
            raise StreamerError("an EventDetector needs a window, and keeps its state with `save` and `load`")
        self.rejected: Counter[str] = Counter()
        self._scorer, self._stages = Scorer(self._settings), Stages(self._settings)

    def detect(self, events: Any, *, last: bool = False) -> pl.DataFrame:
        """Take a data frame or a list of dicts, and score the windows that close; with `last`, all of them.

        A row has the window's `time` and `key`, its measures, and the columns of `Detections.to_frame`.
        """
        batches = []
        if len(events):
            if isinstance(events, list | tuple):
                events = pl.from_dicts(events, infer_schema_length=None, strict=False)
            table = tables.read(events, self._settings.input, None, None, None)
            batches.append(batch := table.to_score())
            self.rejected += Counter(no_key=len(table.batch) - len(batch))
        return self._scored(self._stages.process(batches, last=last))

    def flush(self) -> pl.DataFrame:
        """The events have ended: score every open window."""
        return self.detect([], last=True)

    def wait(self, seconds: float) -> pl.DataFrame:
        """Nothing was sent for this long: score the windows that closed meanwhile, empty ones included."""
        if not 0 <= seconds < 1e10:
            raise StreamerError(f"seconds is {seconds!r}; give the length of the silence")
        return self._scored(self._stages.advance(self._stages.ticks(seconds)))

    def save(self, folder: str | Path) -> None:
        """Write the models and the open windows to a state folder."""
        with SqliteStore(folder) as store:
            store.save(self._scorer.snapshot(everything=True), {STAGES: self._stages.dump()})

    @classmethod
    def load(cls, folder: str | Path, *arguments: Any, **parameters: Any) -> Self:
        """Go on from a state folder, from `save`, `streamer fit` or `streamer run`."""
        detector = cls(*arguments, **parameters)
        with SqliteStore(folder, read_only=True, lock=False) as store:
            for records in store.chunks():
                detector._scorer.load(records)
            detector._stages = Stages(detector._settings, store.notes().get(STAGES))
        return detector

    def _scored(self, batches: Iterable[Batch]) -> pl.DataFrame:
        names = tuple(measure.name for measure in self._settings.input.parsed_measures) or ("count",)
        none = Batch(
            NO_POINTS, NO_POINTS.view("M8[us]"), [], np.empty(0, np.int32), names, np.empty((0, len(names)))
        )
        frames = []
        for batch in (none, *batches):
            self.rejected.update(reject.reason for reject in batch.rejects)
            heads = {
                "time": pl.Series(batch.times).dt.replace_time_zone("UTC"),
                "key": pl.Series(batch.keys, dtype=pl.String).gather(batch.key_index),
            }
            measures = pl.DataFrame(
                heads | dict(zip(batch.features, batch.values.T, strict=True)), nan_to_null=True
            )
            frames.append(
                measures.hstack(
                    Detections(Results(batch, self._scorer.score(batch, expected=True))).to_frame()
                )
            )
        return pl.concat(frames, how="diagonal")
