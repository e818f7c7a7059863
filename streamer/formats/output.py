"""Results as strict JSON."""

from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import ADAPTED, ALERT_NAMES, CAUSE_NAMES, KIND_NAMES, Results
from streamer.formats.points import Rows, pick
from streamer.settings.output import Output

_ENCODER = msgspec.json.Encoder()  # Writes NaN and infinities as null.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OWN_FIELDS = ("offset", "partition", "time", "key", "score", "anomaly", "cluster", "cell", "bands")
_RARE_FIELDS = ("alert", "cause", "incident", "why")
_BAND = ("value", "expected", "low", "high")


class _Reason(msgspec.Struct, gc=False):
    feature: str
    value: float
    expected: float
    share: float
    kind: str


def encode(results: Results, output: Output) -> bytes:
    """JSON Lines for the points that `output.emit` lets through."""
    return _ENCODER.encode_lines(_records(results, _emitted(results, output), output))


def encode_messages(results: Results, output: Output) -> tuple[list[bytes | None], list[bytes]]:
    """A Kafka key and value for each of the points that `output.emit` lets through."""
    rows = _emitted(results, output)
    keys = [key.encode() or None for key in results.batch.keys]
    values = list(map(_ENCODER.encode, _records(results, rows, output)))
    return pick(keys, results.batch.key_index[rows]), values


def _emitted(results: Results, output: Output) -> Rows:
    if output.emit == "scores":
        return np.arange(len(results.batch))
    verdicts = results.verdicts
    return np.flatnonzero(verdicts.anomaly if output.emit == "anomalies" else verdicts.alert)


def _records(results: Results, rows: Rows, output: Output) -> list[Any]:
    if not len(rows):
        return []
    batch, verdicts = results
    columns: dict[str, Any] = {"offset": batch.offsets[rows].tolist()}
    if batch.origins is not None:
        columns["partition"] = batch.origins[rows].tolist()
    elif batch.partition is not None:
        columns["partition"] = repeat(batch.partition)
    columns["time"] = _datetimes(batch.times[rows])
    columns["key"] = pick([key or None for key in batch.keys], batch.key_index[rows])
    columns["score"] = verdicts.score[rows].round(3).tolist()
    columns["anomaly"] = verdicts.anomaly[rows].tolist()
    if output.clusters:
        for name, places in (("cluster", verdicts.cluster[rows]), ("cell", verdicts.cell[rows])):
            columns[name] = np.where(places < 0, None, places).tolist()  # type: ignore[call-overload]
    if output.bands:
        columns["bands"] = _bands(results, rows)
    if batch.kept is not None:
        for kept in sorted(batch.kept.get_columns(), key=lambda column: column.name):
            name = f"input.{kept.name}" if kept.name in _OWN_FIELDS + _RARE_FIELDS else kept.name
            columns[name] = [cell and msgspec.Raw(cell) for cell in kept.gather(rows).to_list()]
    records = list(map(_record_type(tuple(columns)), *columns.values()))
    _explain(results, rows, records)
    return records


def _bands(results: Results, rows: Rows) -> list[msgspec.Raw]:
    """For the features that each point has. Polars writes so many numbers faster, and without the GIL."""
    batch, verdicts = results
    present = np.isfinite(batch.values[rows])
    parts = verdicts.observed, verdicts.expected, verdicts.low, verdicts.high
    figures = pl.DataFrame({name: part[rows][present] for name, part in zip(_BAND, parts, strict=True)})
    names = pl.Series([_ENCODER.encode(name).decode() + ":" for name in batch.features], dtype=pl.String)
    cells = names.gather(batch.places[rows][present]) + figures.to_struct().struct.json_encode()
    text = cells.str.join(",").cast(pl.Binary).item()
    starts = np.append(0, (cells.str.len_bytes().to_numpy() + 1).cumsum(dtype=np.int64))
    edges = starts[np.append(0, present.sum(axis=1).cumsum())].tolist()
    return [msgspec.Raw(b"{%b}" % text[start : max(start, end - 1)]) for start, end in pairwise(edges)]


def _datetimes(times: NDArray[np.datetime64]) -> list[datetime | None]:
    spans = (times - np.datetime64(0, "us")).tolist()
    return [None if span is None else _EPOCH + span for span in spans]


def _explain(results: Results, rows: Rows, records: list[Any]) -> None:
    batch, verdicts = results
    for place in np.flatnonzero(verdicts.alert[rows]).tolist():
        records[place].alert = ALERT_NAMES[verdicts.alert[rows[place]]]
        records[place].cause = CAUSE_NAMES.get(verdicts.cause[rows[place]])
        records[place].incident = results.incident_id(rows[place])
    places = np.flatnonzero(verdicts.anomaly[rows] | (verdicts.cause[rows] == ADAPTED))
    if not len(places):
        return
    anomalies = rows[places]
    given = verdicts.why_feature[anomalies] >= 0
    names = pick(batch.features, verdicts.why_feature[anomalies][given])
    kinds = pick(KIND_NAMES, verdicts.why_kind[anomalies][given])
    value, expected, share = (
        figure[anomalies][given] for figure in (verdicts.why_value, verdicts.why_expected, verdicts.why_share)
    )
    reasons = list(map(_Reason, names, value.tolist(), expected.tolist(), share.round(3).tolist(), kinds))
    ends = given.sum(axis=1).cumsum().tolist()
    for place, start, end in zip(places.tolist(), [0, *ends], ends, strict=False):
        records[place].why = reasons[start:end]


@lru_cache(maxsize=64)
def _record_type(names: tuple[str, ...]) -> type[msgspec.Struct]:
    """A record with these fields, then the rare ones. A field that is None is left out."""
    slots = {f"field_{place}": name for place, name in enumerate(names)}
    # No value is ever UNSET, so the fields that have it for a default are always written.
    fields = [
        (slot, Any, msgspec.UNSET if name in ("cluster", "cell") else None) for slot, name in slots.items()
    ]
    fields += [(name, Any, None) for name in _RARE_FIELDS]
    return msgspec.defstruct("Record", fields, rename=slots, omit_defaults=True, gc=False)
