"""Arrays and data frames to batches, by the rules that the command line has for a file."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import ArrayLike

from streamer.api.cells import plain
from streamer.batch import Batch, Verdicts
from streamer.detector.runner import blank_verdicts
from streamer.errors import StreamerError
from streamer.formats import frames, preview
from streamer.formats.assembly import batching, ordering
from streamer.formats.assembly.assembler import Assembler
from streamer.formats.documents.nested import Flattener, typed
from streamer.formats.points import Column, Parsed, Rows
from streamer.settings.input import Input

KEYS, TIMES = "keys=", "times="  # The columns for those arguments.


class Prepared(NamedTuple):
    batch: Batch  # Every row, in the order given.
    scored: Rows | None  # The rows to score and their order, unless that is all of them as they stand.
    inferred_key: tuple[str, ...]

    def to_score(self) -> Batch:
        batch, rows = self.batch, self.scored
        if rows is None:
            return batch
        offsets, times, key_index = batch.offsets[rows], batch.times[rows], batch.key_index[rows]
        return Batch(offsets, times, batch.keys, key_index, batch.features, batch.values[rows])

    def in_given_order(self, verdicts: Verdicts) -> Verdicts:
        """From those on `to_score()`. A row that was left out, as for want of a key, has no score."""
        if self.scored is None:
            return verdicts
        every = blank_verdicts(self.batch, expected=len(verdicts.observed) > 0)
        for whole, part in zip(map(np.asarray, every), map(np.asarray, verdicts), strict=True):
            whole[self.scored[: len(part)]] = part
        return every


def read(
    data: Any,
    settings: Input,
    keys: ArrayLike | None,
    times: ArrayLike | None,
    features: Sequence[str] | None,
) -> Prepared:
    """`keys` and `times` take the place of the columns that `settings` name."""
    framed = hasattr(data, "columns") or hasattr(data, "to_frame")
    count, columns = _of_frame(data, features) if framed else _of_array(data, features)
    if features:
        settings = replace(settings, features=tuple(map(str, features)))
    if not framed:  # An array's columns are all measurements, whatever they are called.
        settings = replace(settings, key=(), time=(TIMES,) * (times is not None), infer_key=False)
    for name, given in ((KEYS, keys), (TIMES, times)):
        if given is not None:
            if len(given) != count:  # type: ignore[arg-type]
                raise StreamerError(f"the data has {count} rows, with {len(given)} {name[:-1]}")  # type: ignore[arg-type]
            columns += _columns(name, given, np.arange(count))
    if keys is not None:
        settings = replace(settings, key=(KEYS,), ignore=(*settings.ignore, *settings.key))
    if times is not None:
        settings = replace(settings, time=(TIMES,), ignore=(*settings.ignore, *settings.time))
    return _assembled(Parsed("Python", [b""] * count, np.arange(count), columns), settings)


def _assembled(points: Parsed, settings: Input) -> Prepared:
    assembler = Assembler(settings, infer=True)
    dating = assembler.date(points)
    key, in_order = preview.of_sample(
        [(points, dating)], assembler, infer_key=settings.infer_key and not settings.key
    )
    assembler.use_key(settings, settings.key or key)
    part = assembler.assemble(points, dating, points.records.astype(np.int64))
    if complaint := assembler.survey.absent("key", "time", "features") or assembler.survey.unlearnable():
        raise StreamerError(complaint)
    for reject in part.rejects:
        if reject.reason == "bad_time":
            raise StreamerError(f"row {reject.offset}: {reject.detail}")
    scored = part.accepted if in_order else ordering.by_time(part.heads.times, part.accepted)
    return Prepared(
        batching.dense(part.heads, part.values), None if in_order and not part.rejects else scored, key
    )


def _of_array(data: Any, features: Sequence[str] | None) -> tuple[int, list[Column]]:
    try:
        values = np.asarray(data, np.float64)
    except (TypeError, ValueError) as error:
        raise StreamerError(f"the data must be a data frame or an array of numbers: {error}") from None
    values = values[:, None] if values.ndim == 1 else values
    names = features or [f"f{column}" for column in range(values.shape[-1] if values.ndim else 0)]
    if values.ndim != 2 or not 0 < len(set(names)) == len(names) == values.shape[1]:
        raise StreamerError(f"the data has shape {values.shape}; it needs a column for each of {list(names)}")
    rows = np.arange(len(values))
    return len(rows), [
        Column(str(name), rows, its, its.tolist) for name, its in zip(names, values.T, strict=True)
    ]


def _of_frame(data: Any, features: Sequence[str] | None) -> tuple[int, list[Column]]:
    """A series is a frame of one column. A pandas index may give the time and the key, but is not learned."""
    if not hasattr(data, "columns"):
        data = data.to_frame(features[0] if features else data.name or "value")
    rows, columns = np.arange(len(data)), []
    if not hasattr(data, "iloc"):
        return len(rows), [column for its in pl.DataFrame(data) for column in _columns(its.name, its, rows)]
    for level, name in enumerate(data.index.names):
        its = data.index.get_level_values(level).to_series()
        found = _columns(f"index_level_{level}" if name is None else str(name), its, rows)
        columns += [column._replace(metadata=True) for column in found]
    return len(rows), columns + [
        column for name, its in data.items() for column in _columns(str(name), its, rows)
    ]


def _columns(name: str, cells: Any, rows: Rows) -> Iterator[Column]:
    """From a polars or pandas series, an array or a list."""
    max_fields = Input().max_fields
    if getattr(getattr(cells, "dtype", None), "tz", None):
        naive = np.asarray(cells.to_numpy("datetime64[us]"))
        cells = pl.Series(naive).dt.replace_time_zone("UTC")
    elif isinstance(getattr(cells, "dtype", None), np.dtype) and (kind := cells.dtype.kind) in "iufbMm":
        cells = pl.Series(np.asarray(cells, f"{kind}8[us]" if kind in "Mm" else None))
    if isinstance(cells, pl.Series):
        yield from frames.columns_of(name, cells, rows, max_fields)
    elif len(rows):
        flattener = Flattener(len(rows), max_fields, lambda path: path == KEYS)
        listed = cells.tolist() if hasattr(cells, "tolist") else cells
        flattener.add(typed(name, rows, list(map(plain, listed))), scatter=False)
        yield from flattener.columns
