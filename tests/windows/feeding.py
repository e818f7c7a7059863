"""Events through the real decoder and the stage, with no model."""

import itertools
import json
from typing import NamedTuple

import numpy as np

from streamer.formats import MessageDecoder
from streamer.settings import Settings
from streamer.settings.convert import convert
from streamer.transport.kafka.client import messages
from streamer.windows.stage import Windows

START = 1_767_571_200  # A Monday's midnight.


class Point(NamedTuple):
    key: str
    second: float  # From START.
    values: dict
    support: dict
    offset: int


class Fed:
    def __init__(self, *measures, timezone="UTC", **options):
        chosen = {"key": ["key"], "window": "1m", "measures": list(measures)} | options
        self.settings = convert(Settings, {"input": chosen, "model": {"timezone": timezone}}, "", "test")
        self.stage, self._decoder = Windows(self.settings), MessageDecoder(self.settings.input)
        self.points, self.rejects, self._count = [], [], 0

    def feed(self, events, cuts=(), restart=False):
        """An event is a dict with its `time` in seconds from START. It is saved and loaded at each cut."""
        values = [
            json.dumps({"key": "a"} | each | {"time": START + each["time"]}).encode() for each in events
        ]
        for start, end in itertools.pairwise([0, *sorted(cuts), len(values)]):
            if some := values[start:end]:
                offsets = range(self._count, self._count + len(some))
                self._count += len(some)
                for batch in self._decoder.decode(
                    messages(0, offsets, some, [None] * len(some), [0] * len(some))
                ):
                    self._take(self.stage.process(batch))
            if restart:
                state, self.stage = self.stage.dump(), Windows(self.settings)
                self.stage.load(state)
        return self

    def wait(self, seconds):
        return self._take(self.stage.advance(self.stage.tick(seconds), 0))

    def finish(self):
        return self._take(self.stage.finish())

    def series(self, measure="count", key="a"):
        """By minute."""
        return {point.second / 60: point.values.get(measure) for point in self.points if point.key == key}

    def unjudged(self, measure="count", key="a"):
        return [each.second / 60 for each in self.points if each.key == key and each.support[measure] < 0]

    def _take(self, batches):
        for batch in batches:
            self.rejects += batch.rejects
            for row in range(len(batch)):
                present = ~np.isnan(batch.values[row])
                names = list(itertools.compress(batch.features, present))
                values, support = (
                    dict(zip(names, table[row][present].tolist(), strict=True))
                    for table in (batch.values, batch.support)
                )
                second = batch.times[row].astype(np.int64) / 1e6 - START
                self.points.append(Point(batch.key(row), second, values, support, int(batch.offsets[row])))
        return self


def steady(first, last, key="a", step=1, **fields):
    """An event every `step` seconds, from one minute to just before another."""
    return [{"time": time, "key": key, **fields} for time in range(int(first * 60), int(last * 60), step)]


def merged(*streams):
    return sorted(itertools.chain(*streams), key=lambda event: event["time"])
