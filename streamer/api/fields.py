"""Python's dicts, arrays and data frames as points. Fields get the roles that the command line gives them."""

import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.formats import names
from streamer.formats.points import factorise
from streamer.formats.times import TimeReader
from streamer.model.layout import NO_TIME
from streamer.settings.input import Input

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
LEAST_EPOCH = 1e8  # A smaller number in a field named `t` or `time` is a duration.


class Roles(NamedTuple):
    time: Hashable | None
    features: tuple[Hashable, ...]


def roles(sample: dict[Any, Any], key: Hashable | None, time: Hashable | None) -> Roles:
    """`sample` has a value of each field."""
    if key is not None and key not in sample:
        raise StreamerError(f"key is {key!r}, but the fields are {list(sample)}")
    if time is None:
        ranked = [(rank, str(name), name) for name in sample if (rank := _time_rank(name, sample[name]))]
        time = min(ranked)[-1] if ranked else None
    others = (name for name in sample if name not in (key, time) and not _time_rank(name, sample[name]))
    numbers = (name for name in others if not isinstance(sample[name], bool | np.bool_))
    return Roles(time, tuple(name for name in numbers if not names.not_a_measurement(str(name))))


def _time_rank(name: Hashable, value: Any) -> tuple[int, int] | None:
    if isinstance(value, datetime | np.datetime64):
        return names.time_rank(str(name)) or (100, 0)
    return (
        None
        if names.may_be_a_duration(str(name)) and abs(number(value)) < LEAST_EPOCH
        else names.time_rank(str(name))
    )


def flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Nested fields by dotted path."""
    if not isinstance(value, dict | list | tuple):
        yield path, value
        return
    for name, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield from flattened(part, f"{path}.{name}" if path else str(name))


def number(value: Any) -> float:
    """NaN for anything that is no number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


@functools.lru_cache(maxsize=1)  # A point is often scored and then learned.
def microseconds(time: Any) -> int:
    if time is None or time != time:
        return NO_TIME
    if isinstance(time, datetime):
        return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND
    return int(read_times([time]).view(np.int64)[0])


def read_times(times: Any) -> NDArray[np.datetime64]:
    """From datetimes, epochs in seconds to nanoseconds, or text. A time with no zone is in UTC."""
    series = nw.from_native(times, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype == nw.Datetime:
        return series.dt.timestamp("us").to_numpy().astype("datetime64[us]")
    array = np.asarray(times)
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]", copy=False)
    if array.dtype.kind in "iuf":
        numbers, text = array.astype(np.float64), None
    else:
        text = pl.Series(
            [None if time is None or time != time else str(time) for time in array], dtype=pl.String
        )
        numbers = text.cast(pl.Float64, strict=False).to_numpy()
    read = TimeReader(Input(), infer=False).read(numbers, text, "")
    given = ~np.isnan(numbers) if text is None else text.is_not_null().to_numpy()
    if len(unread := np.flatnonzero(np.isnat(read) & given)):
        raise StreamerError(
            f"{str(array[unread[0]])!r} is not a time; pass datetimes, epochs or RFC 3339 text"
        )
    return read


def batch_of(
    data: Any,
    keys: ArrayLike | None,
    times: ArrayLike | None,
    features: Sequence[str] | None,
    key: Hashable | None,
    time: Hashable | None,
) -> Batch:
    """`key` and `time` name columns of a frame; `keys` and `times` take their place."""
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        sample = next(frame.head(1).iter_rows(named=True), dict.fromkeys(frame.columns))
        found = roles(sample, key if keys is None else None, time)
        if keys is None and key is not None:
            keys = frame.get_column(key).to_list()  # type: ignore[arg-type]
        if times is None:
            times = _frame_times(frame, found.time)
        numeric = {name for name, kind in frame.schema.items() if kind.is_numeric()}
        columns: Sequence[Any] = features or [name for name in found.features if name in numeric]
        values = np.empty((len(frame), len(columns)))
        for place, name in enumerate(columns):
            values[:, place] = frame.get_column(name).cast(nw.Float64).to_numpy()
    else:
        try:
            values = np.asarray(data, np.float64)
        except (TypeError, ValueError) as error:
            raise StreamerError(f"the data must be a data frame or an array of numbers: {error}") from None
        values = values[:, None] if values.ndim == 1 else values
        columns = features or [f"f{column}" for column in range(values.shape[-1] if values.ndim else 0)]
    if values.ndim != 2 or not 0 < len(set(columns)) == len(columns) == values.shape[1]:
        raise StreamerError(
            f"the data has shape {values.shape}; it needs a column for each of {list(columns)}"
        )

    count = len(values)
    if keys is None:
        labels, index = [""], np.zeros(count, np.int32)
    else:
        distinct, places = factorise(np.asarray(keys, object).tolist())
        labels, label_of = factorise(list(map(key_text, distinct)))  # 7 and "7" are one key.
        index = label_of[places]
    stamps = np.full(count, NO_TIME).view("datetime64[us]") if times is None else read_times(times)
    if len(index) != count or stamps.shape != (count,):
        raise StreamerError(f"the data has {count} rows, with {len(index)} keys and {len(stamps)} times")
    return Batch(np.arange(count), stamps, labels, index, tuple(map(str, columns)), values)


def key_text(key: Any) -> str:
    return "" if key is None or key != key else str(key)


def _frame_times(frame: Any, time: Hashable | None) -> Any:
    if time is not None:
        if time not in frame.columns:
            raise StreamerError(f"time is {time!r}, but the columns are {frame.columns}")
        return frame.get_column(time).to_native()
    index = nw.maybe_get_index(frame)
    return index.to_series() if index is not None and index.dtype.kind == "M" else None
