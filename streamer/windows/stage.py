"""The stage that turns events into one point for each key and window."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.stage import Stage
from streamer.windows import admission, gone, points, rejects, stored
from streamer.windows.aggregates import Aggregates
from streamer.windows.cells import CELL, Cells
from streamer.windows.distinct import DistinctCounts
from streamer.windows.grid import DAY, Grid
from streamer.windows.keys import KeyPlaces
from streamer.windows.layout import (
    CLOSED,
    CLOSING,
    GONE,
    KEY,
    NO_SLOT,
    SLOT,
    STALE,
    STRAY,
    STREAM,
    UNSET,
    Rules,
    Tables,
)

SECOND = 1_000_000
FEWEST_EMPTY = 60  # Windows that even a short-lived key gets, so that a sparse one can be learned.
LEAP_DAYS = 7
SPARE_CLOSINGS = 1 << 15
LIVE_SECONDS = 3600  # A stream that is further from the present is history being played back,
PLAYBACK_PAUSE_SECONDS = 30.0  # in which a shorter pause is no silence.
NO_KEY_INDEX = np.empty(0, np.int32)


class Windows(Stage):
    name = "windows"

    def __init__(self, settings: Settings) -> None:
        chosen, zone = settings.input, settings.model.timezone
        self._size, self._measures = chosen.window, chosen.parsed_measures
        self._grid = Grid(round(chosen.window_seconds * SECOND), chosen.timezone if zone == "UTC" else zone)
        width, forget = self._grid.width, chosen.forget_seconds
        most = max(DAY // width, FEWEST_EMPTY) if forget is None else -(-round(forget * SECOND) // width)
        fewest, leap = (
            FEWEST_EMPTY if forget is None else most,
            max(most, FEWEST_EMPTY, LEAP_DAYS * DAY // width),
        )
        self._rules = Rules(width, round(chosen.lateness_seconds * SECOND), fewest, most, leap)
        self._stream, self._keys, self._slots = STREAM.copy(), KeyPlaces(), SLOT[:0]
        self._gone, self._aggregates = gone.table(), Aggregates(self._measures)
        additive = [at for at, each in enumerate(self._measures) if each.kind in ("count", "sum", "distinct")]
        self._zeros = additive if self._measures else [0]
        # These do nothing but compile the kernels, while no consumer group is waiting.
        none = np.empty(0, np.int64)
        admission.admit(self._tables(0), self._rules, none.reshape(4, 0), KEY, 0, none)
        admission.advance(self._tables(0), self._rules, 0)
        self._aggregates.cells.add(none, np.empty(0), np.empty(0, np.int8))

    def process(self, batch: Batch) -> Iterator[Batch]:
        if batch.rejects:
            yield replace(_no_points(batch.partition), rejects=batch.rejects)
        events = np.empty((4, len(batch)), np.int64)
        events[0], events[1] = self._grid.place(batch.times), self._keys.places(batch.keys)[batch.key_index]
        events[2], events[3] = (
            batch.offsets,
            (batch.partition or 0) if batch.origins is None else batch.origins,
        )
        found, done = np.empty(len(batch), np.int64), 0
        while done < len(batch):
            tables, rest = self._tables(len(batch) - done), np.ascontiguousarray(events[:, done:])
            start, done = (
                done,
                done + admission.admit(tables, self._rules, rest, KEY, SPARE_CLOSINGS, found[done:]),
            )
            self._aggregates.add(batch, start, found[start:done])
            refused = rejects.of_events(
                batch, start + np.flatnonzero(found[start:done] < 0), found, events[3]
            )
            yield from _of_rejects(refused, batch.partition)
            yield from self._closed(tables, batch.partition)
        self._keys.tidy()

    def patience(self) -> float:
        stream = self._stream[0]
        if not len(self._keys) or stream["time"] == UNSET:
            return math.inf
        now = self._grid.place(np.array([time.time_ns() // 1000], "M8[us]"))[0]
        live = abs(now - stream["time"]) < LIVE_SECONDS * SECOND
        due = max(stream["next_sweep"] - stream["time"], self._rules.lateness, SECOND) / SECOND
        return float(due if live else max(due, PLAYBACK_PAUSE_SECONDS))

    def tick(self, seconds: float) -> int:
        return int(self._stream["time"][0]) + math.ceil(seconds * SECOND)

    def advance(self, tick: int, partition: int | None) -> Iterator[Batch]:
        admission.advance(tables := self._tables(0), self._rules, tick)
        yield from self._closed(tables, partition)
        self._keys.tidy()

    def forget(self, chosen: Callable[[str], bool]) -> None:
        """Or their silence would go on giving empty windows."""
        keys, dropped = self._keys, np.zeros(len(self._slots), np.bool_)
        for place in [place for place, name in enumerate(keys.names) if name is not None and chosen(name)]:
            number = keys.records["head"][place]
            while number != NO_SLOT:
                dropped[number], number = True, self._slots["after"][number]
            keys.records[place] = KEY[0]
        if dropped.any():
            self._aggregates.take(dropped, self._slots["events"])
            self._slots["used"][dropped] = 0
        keys.tidy()

    def finish(self) -> Iterator[Batch]:
        admission.finish(tables := self._tables(0), self._rules)
        self._stream, self._gone = STREAM.copy(), gone.table()
        yield from self._closed(tables, None)
        self._keys.tidy()

    def dump(self) -> bytes:
        aggregates = self._aggregates
        saved = stored.StoredWindows(
            version=stored.VERSION,
            width=self._grid.width,
            timezone=self._grid.timezone,
            measures=[measure.name for measure in self._measures],
            names=self._keys.names,
            operands=list(aggregates.operands),
            stream=stored.columns(self._stream),
            keys=stored.columns(self._keys.records),
            gone=stored.columns(self._gone[self._gone["code"] != 0]),
            slots=stored.columns(self._slots),
            cells=stored.columns(aggregates.cells.all),
            distinct=aggregates.distinct.all.astype("<i8").tobytes(),
        )
        return msgspec.msgpack.encode(saved)

    def load(self, state: bytes) -> None:
        saved, aggregates = stored.decode(state), self._aggregates
        if (saved.width, saved.timezone) != (self._grid.width, self._grid.timezone):
            raise StreamerError(
                f"the state was built with windows of {saved.width / SECOND:g}s in {saved.timezone}, "
                f"not of {self._size} in {self._grid.timezone}; put that back, or start with a new state"
            )
        self._stream, self._slots = (
            stored.table(saved.stream, STREAM.dtype),
            stored.table(saved.slots, SLOT.dtype),
        )
        self._keys = KeyPlaces(saved.names, stored.table(saved.keys, KEY.dtype))
        self._gone = gone.table(stored.table(saved.gone, GONE.dtype))
        if saved.measures != [measure.name for measure in self._measures]:
            self._slots["flags"] |= STALE
            return
        aggregates.operands.numbers(saved.operands)
        aggregates.cells = Cells(stored.table(saved.cells, CELL))
        aggregates.distinct = DistinctCounts(np.frombuffer(saved.distinct, "<i8"))

    def _tables(self, events: int) -> Tables:
        free = np.flatnonzero(self._slots["used"] == 0)
        if len(free) < min(events, len(self._slots) // 4 + 1):
            self._slots = np.concatenate([self._slots, SLOT.repeat(max(len(self._slots), 16))])
            free = np.flatnonzero(self._slots["used"] == 0)
        room = SPARE_CLOSINGS + admission.most_closings(len(self._keys.records), len(self._slots))
        closings = np.empty(room, CLOSING.dtype)
        lasting = self._stream, self._keys.records, self._gone, self._slots
        return Tables(*lasting, free, closings, np.zeros(3, np.int64))

    def _closed(self, tables: Tables, partition: int | None) -> Iterator[Batch]:
        if not len(closings := np.asarray(tables.closings)[: tables.counts[CLOSED]]):
            return
        closed, events = np.zeros(len(self._slots), np.bool_), self._slots["events"]
        closed[closings["slot"][closings["slot"] != NO_SLOT]] = True
        names, readings = self._aggregates.take(closed, events)
        self._slots["used"][closed] = 0
        strays, closings = (closings[(closings["flags"] & STRAY) == which] for which in (STRAY, 0))
        refused = rejects.of_strays(strays, self._keys.named(strays["key"]), events, self._grid)
        yield from _of_rejects(refused, partition)
        if len(closings):
            keys = self._keys.named(closings["key"])
            for batch in points.batches(closings, keys, self._grid, names, readings, self._zeros):
                batch.partition, batch.origins = partition, None if partition is None else batch.origins
                yield batch


def _no_points(partition: int | None) -> Batch:
    offsets = np.empty(0, np.int64)
    return Batch(offsets, offsets.view("M8[us]"), [], NO_KEY_INDEX, (), np.empty((0, 0)), partition=partition)


def _of_rejects(refused: Iterable[rejects.Placed], partition: int | None) -> Iterator[Batch]:
    """A batch for each input partition, which is how a dead letter names it."""
    by_origin = defaultdict(list)
    for origin, reject in refused:
        by_origin[origin].append(reject)
    for origin, its in by_origin.items():
        yield replace(_no_points(None if partition is None else origin), rejects=its)
