"""Silent keys leave the stores, by the time for which streamer has run."""

import json
import shutil
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from streamer.state.spill import Spill
from streamer.state.sqlite import SqliteStore, read_records
from tests.pipeline.conftest import run  # noqa: F401
from tests.streams import lines

DAY = 86_400


@pytest.fixture
def days(monkeypatch):
    """Set its one item to move the clock."""
    passed, start = [0], time.time()
    monkeypatch.setattr(time, "time", lambda: start + passed[0] * DAY)
    return passed


def keys(folder):
    return {key for chunk in read_records(folder) for key in chunk}


def test_a_silent_key_leaves_the_folder_and_an_outage_deletes_nothing(run, tmp_path, days):  # noqa: F811
    run(lines(30))
    text, left = lines(30, keys=1), []
    for step in range(14):
        days[0] = 1000 + 10 * step
        run(text[step : step + 1])
        left.append(len(keys(tmp_path / "state")))
    assert left == [3] * 10 + [1] * 4


def test_a_key_that_leaves_has_its_alert_ended(run, days):  # noqa: F811
    notifier = Mock(**{"dump.return_value": b""})
    run(lines(30))
    for days[0] in range(0, 140, 10):
        run(lines(30, keys=1)[days[0] // 10 :][:1], notifier=notifier)
    [(partition, chosen, cause)] = [call.args for call in notifier.end.call_args_list]
    assert (partition, cause) == (None, "expired")
    assert [chosen(json.loads(line)["host"]) for line in lines(30)[:3]] == [False, True, True]


def test_a_folder_of_the_first_release_opens_whole_and_ages_from_the_upgrade(tmp_path, days):
    shutil.copy(Path(__file__).parent / "fixtures/state-v1.sqlite", tmp_path / "state.sqlite")
    before = list(read_records(tmp_path))
    for step in range(12):
        days[0] = 10 * step
        assert list(read_records(tmp_path)) == before != []
        with SqliteStore(tmp_path) as store:
            expired = store.expire(90 * DAY)
            store.save(())
    assert sorted(expired) == sorted(before[0])


@pytest.mark.parametrize(("retention", "left"), [(90 * DAY, ["live"]), (0, ["dead", "live"])])
def test_a_silent_key_leaves_the_spill_unless_kept_for_ever(days, retention, left):
    spill = Spill(retention)
    spill.shelve({"dead": b"model"})
    for days[0] in range(100):
        spill.shelve({"live": b"model"})
    assert sorted(spill.keys()) == left
