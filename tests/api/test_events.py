import doctest

import polars as pl
import pytest

from streamer import Detector, EventDetector, StreamerError
from streamer.api import events
from streamer.synthetic import Recipe, generate
from tests.windows.test_commands import FAULTS, MEASURES

REQUESTS = pl.concat(generate(Recipe("events", 200_000, keys=3, step_seconds=0.5)))


def test_the_example_holds():
    assert doctest.testmod(events) == (0, 4)


def test_it_finds_the_faults_and_goes_on_from_a_folder(tmp_path):
    whole = EventDetector("1m", MEASURES, key="service").detect(REQUESTS, last=True)
    fired = whole.filter(alert="firing").select(
        "key", pl.col("time").dt.strftime("%H:%M").str.head(4), "feature"
    )
    assert fired.rows() == FAULTS

    first = EventDetector("1m", MEASURES, key="service")
    parts = [first.detect(REQUESTS[:1000].to_dicts()), first.detect(REQUESTS[1000:115_000])]
    first.save(tmp_path)
    second = EventDetector.load(tmp_path, "1m", MEASURES, key="service")
    assert pl.concat([*parts, second.detect(REQUESTS[115_000:]), second.flush()]).equals(whole)


def test_it_counts_late_events_and_hears_of_silence():
    detector = EventDetector("1m")
    assert detector.detect(REQUESTS[:1000]).columns[:3] == ["time", "key", "count"]
    assert detector.detect(REQUESTS[:2]).is_empty()
    assert detector.rejected == {"late": 2}
    assert detector.wait(180)["count"].to_list()[-2:] == [0, 0]


def test_a_detector_of_points_refuses_a_window():
    with pytest.raises(StreamerError, match="use EventDetector"):
        Detector(settings={"input": {"window": "1m"}})
