"""A stage for tests. `python -m tests.pipeline.pairing` is the streamer command with it configured."""

import json
from dataclasses import replace

import numpy as np

from streamer.pipeline import stages
from streamer.rows import take
from streamer.stage import Stage


class Pairing(Stage):
    """Turns each two points of a key into their mean, which has the offset of the first."""

    name = "pairing"

    def __init__(self):
        self.held, self.last = {}, None

    def process(self, batch):
        rows, pairs, self.last = [], [], batch
        for row in range(len(batch)):
            point = int(batch.offsets[row]), batch.values[row].tolist()
            if first := self.held.pop(batch.key(row), None):
                rows.append(row)
                pairs.append((first[0], np.add(first[1], point[1]) / 2))
            else:
                self.held[batch.key(row)] = point
        yield self._points(take(batch, np.array(rows, int)), pairs, rejects=batch.rejects)

    def finish(self):
        batch, count = self.last, len(self.held)
        keyed = {"keys": list(self.held), "key_index": np.arange(count, dtype=np.int32)}
        yield self._points(take(batch, np.full(count, len(batch) - 1)), self.held.values(), **keyed)

    def dump(self):
        return json.dumps(self.held).encode()

    def load(self, state):
        self.held = json.loads(state)

    def _points(self, batch, points, **changes):
        values = np.array([values for _, values in points]).reshape(batch.values.shape)
        return replace(batch, offsets=np.array([at for at, _ in points], np.int64), values=values, **changes)


def configured(settings):
    return [Pairing()]


if __name__ == "__main__":
    from streamer.cli import main

    stages.configured = configured
    main()
