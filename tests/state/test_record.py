import json
import struct
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamer.batch import FIRING, RESOLVED
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.detection import Alerts, FeatureSettings, ModelSettings
from streamer.state import record
from tests.detector.series import batch

# A model of key "pump" with an open incident, and how the release that wrote it scored the next points.
FIXTURES = Path(__file__).with_name("fixtures")
RECORD = (FIXTURES / "model-v1.bin").read_bytes()
SEQUEL = json.loads((FIXTURES / "model-v1.json").read_text())


def loaded(data=RECORD, key="pump", **tables):
    scorer = Scorer(Settings(**tables))
    scorer.load({key: data})
    return scorer


def test_version_1_opens_whole():
    scorer, times = loaded(), np.array(SEQUEL["times"], "datetime64[s]")
    verdicts = scorer.score(
        batch(SEQUEL["values"], ["pump"] * len(times), ("flow", "heat"), times), expected=True
    )
    assert verdicts.anomaly.tolist() == [score >= 4 for score in SEQUEL["scores"]]
    assert np.isfinite(verdicts.score).all()
    assert verdicts.opened_point[0]
    assert verdicts.alert[verdicts.alert > 0].tolist() == [RESOLVED, FIRING, RESOLVED]  # One later spike.
    flow, foreseen = np.array(SEQUEL["values"])[5:, 0], verdicts.expected[5:, 0]
    assert np.abs(flow - foreseen).mean() < 0.2 * flow.std()  # It still knows the day.


def test_version_1_keeps_its_prototypes():
    _, _, arrays = msgspec.msgpack.decode(RECORD[10:])
    bank, slot = loaded().table.locate("pump")
    for name, place in (("masses", 1), ("centres", 5), ("map", 7)):
        assert bank.rows[slot][name].tobytes() == arrays[place]
        assert bank.rows[slot][name].any()


def test_fields_are_loaded_by_name():
    stored = record.decode(RECORD, "pump")
    head = np.dtype([("gone", "<f8"), ("points", "<i4")])
    other = np.array([((1.5, 77), [[1, 2, 3]] * 2)], [("head", head), ("centres", "<f8", (2, 3))])
    bank, slot = loaded(record.encode(stored._replace(model=other), "pump")).table.locate("pump")
    assert (bank.rows[slot]["head"]["points"], bank.rows[slot]["head"]["seen"]) == (77, 0)
    assert bank.rows[slot]["centres"][1, :4].tolist() == [1, 2, 3, 0]


@pytest.mark.parametrize("place", [0, 5, 9, 40, len(RECORD) // 2, len(RECORD) - 1])
def test_a_changed_bit_or_a_lost_end_is_noticed(place):
    for damaged in (RECORD[:place] + bytes([RECORD[place] ^ 1]) + RECORD[place + 1 :], RECORD[:place]):
        with pytest.raises(StreamerError, match="key 'pump' is damaged"):
            loaded(damaged)


def test_a_record_under_another_key_is_noticed():
    with pytest.raises(StreamerError, match="damaged"):
        loaded(key="pumq")


def test_a_newer_version_is_refused():
    checked = struct.pack("<H", 3) + RECORD[10:]
    with pytest.raises(StreamerError, match=r"version 3, newer .* upgrade"):
        loaded(b"STRM" + struct.pack("<I", zlib.crc32(b"pump" + checked)) + checked)


def test_only_settings_that_shape_the_model_must_match():
    assert loaded(alerts=Alerts(threshold=6), model=ModelSettings(adapt_after_points=9)).keys() == ["pump"]
    with pytest.raises(StreamerError, match=r"model\.clusters is 8, but .* built with 24"):
        loaded(model=ModelSettings(clusters=8))
    with pytest.raises(StreamerError, match=r"counter.* \('flow',\), but .* built with \(\)"):
        loaded(features={"fl*": FeatureSettings(counter=True)})


@pytest.mark.parametrize("points", [1, 3, 9, 40])
def test_a_key_that_has_hardly_been_seen_is_small_and_comes_back_whole(points):
    scorer = Scorer(Settings())
    scorer.score(batch(np.random.default_rng(0).normal(size=(points, 3)), ["pump"] * points))
    [(_, data)] = scorer.snapshot()
    assert len(data) < 400 + 300 * points
    assert loaded(data).table.locate("pump")[0].bytes[0].tobytes() == scorer.table.banks[3].bytes[0].tobytes()
