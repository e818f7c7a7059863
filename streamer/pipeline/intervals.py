"""The stage that gives a cumulative histogram the mean and the quantiles of its last interval alone.

A decoder cannot: it may get a series' readings out of order, or only some of them, and it stores nothing.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import msgspec

from streamer.batch import Batch
from streamer.formats.documents.agents.otlp.histograms import STATISTICS, Cumulative, statistics
from streamer.formats.points import BUCKETS
from streamer.stage import Stage

MAX_HISTOGRAMS = 2**18  # Past this, the one that has been silent longest is dropped.

_Readings = dict[tuple[str, str], bytes]  # By key and series, longest silent first.
_unpack = msgspec.msgpack.Decoder(Cumulative).decode


class Intervals(Stage):
    name = "histograms"

    def __init__(self) -> None:
        self._last: _Readings = {}

    def process(self, batch: Batch) -> Iterable[Batch]:
        if batch.kept is None or BUCKETS not in batch.kept:
            return [batch]
        values, columns = batch.values.copy(), None
        for row, cell in enumerate(batch.kept[BUCKETS].to_list()):
            if cell is not None:
                name, found = self._interval(batch.key(row), msgspec.json.decode(cell, type=bytes))
                if columns is None or batch.layout is not None:
                    columns = {feature: column for column, feature in enumerate(batch.names(row))}
                for what in STATISTICS:
                    if (column := columns.get(f"{name}_{what}")) is not None:
                        values[row, column] = found.get(what, math.nan)
        return [
            replace(batch, values=values, kept=batch.kept.drop(BUCKETS) if batch.kept.width > 1 else None)
        ]

    def forget(self, chosen: Callable[[str], bool]) -> None:
        self._last = {place: reading for place, reading in self._last.items() if not chosen(place[0])}

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self._last) if self._last else b""

    def load(self, state: bytes) -> None:
        self._last = msgspec.msgpack.decode(state, type=_Readings) if state else {}

    def _interval(self, key: str, reading: bytes) -> tuple[str, dict[str, float]]:
        """The metric's name, and its statistics."""
        series, name, now = _unpack(reading)
        stored = self._last.pop((key, series), None)
        last = _unpack(stored).distribution if stored else None
        self._last[key, series] = reading
        if len(self._last) > MAX_HISTOGRAMS:
            del self._last[next(iter(self._last))]
        return name, statistics(last and now.since(last))
