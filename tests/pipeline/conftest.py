import threading
from contextlib import closing

import numpy as np
import pytest

from streamer.notify import Notifier
from streamer.pipeline import local
from streamer.settings.load import load
from streamer.sink import Sink
from streamer.sources import source_of
from streamer.status import Status


class Collector(Sink):
    def __init__(self):
        self.rows = []

    def write(self, results):
        batch, verdicts = results
        for row in range(len(batch)):
            score = None if np.isnan(verdicts.score[row]) else verdicts.score[row]
            incident = results.incident_id(row) if verdicts.alert[row] else None
            self.rows.append((batch.key(row), score, verdicts.alert[row], incident, str(results.why(row))))


@pytest.fixture
def run(tmp_path):
    """Score `text`, or else the source that the variables name. Returns the rows."""

    def run(text=None, sink=None, stop=None, notifier=None, status=None, **variables):
        source = tmp_path / "input.jsonl"
        source.write_text("".join(text or ()))
        variables = {"source": source, "key": "host", "state": tmp_path / "state"} | variables
        settings = load(None, {f"STREAMER_{k.upper()}": str(v) for k, v in variables.items()}, {})
        sink, status = sink or Collector(), status or Status()
        with closing(Notifier(settings)) as real:
            local.run(source_of(settings), [sink], status, notifier or real, stop or threading.Event())
        return sink.rows

    return run
