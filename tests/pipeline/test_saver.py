"""A snapshot is of one moment, whatever is scored while it is written."""

from contextlib import closing

import numpy as np
import pytest

from streamer.detector.scorer import Scorer
from streamer.pipeline.local import saver
from streamer.settings import Settings
from streamer.state.sqlite import SqliteStore, read_records
from streamer.status import Status
from tests.detector.series import batch

RNG = np.random.default_rng(0)
KEYS = [f"key-{n:02}" for n in range(40)]


def stored(folder):
    return {key: record for chunk in read_records(folder) for key, record in chunk.items()}


@pytest.mark.parametrize("evicts", [False, True])
def test_scoring_between_the_steps_changes_nothing_in_it(tmp_path, monkeypatch, evicts):
    monkeypatch.setattr(saver, "STEP_BYTES", 1)
    first, twin = batch(RNG.normal(size=(40, 1)), KEYS), Scorer(Settings())
    twin.score(first)
    with SqliteStore(tmp_path) as store:
        scorer = Scorer(Settings(), store)
        scorer.score(first)
        with closing(saver.Saver(store, scorer, Status())) as saving:
            saving.begin({"note": b"first"})
            assert saving.advance() and stored(tmp_path) == {}
            if evicts:
                scorer.max_bytes = scorer.table.bytes_used // 2
            later = batch(RNG.normal(size=(21, 2)), [*KEYS[::2], "new"])  # It widens, and so moves, models.
            parts = scorer.saving.split(later, 5 * scorer.table.banks[1].model_bytes)
            assert len(parts) == 4 and np.concatenate([part.offsets for part in parts]).tolist() == [
                *range(21)
            ]
            for part in parts:
                scorer.score(part)
            saving.finish()
            assert stored(tmp_path) == dict(twin.snapshot())

            twin.score(later)
            saving.begin({"note": b"second"})
            saving.finish()
            assert stored(tmp_path) == dict(twin.snapshot(everything=True))
