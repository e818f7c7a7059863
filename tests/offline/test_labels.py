import numpy as np
import polars as pl
import pytest

from streamer.errors import StreamerError
from streamer.offline import labels


def read(written, empty_is_normal=False):
    parsed = labels.parse(pl.Series("bad", written, pl.String), np.arange(len(written)) + 10)
    return labels.settle(parsed, "bad", empty_is_normal).tolist()


def test_labels_as_people_write_them():
    assert read(["1", "1.0", '"1,0"', "true", '"TRUE"', '" Yes "', "0"]) == [1] * 6 + [0]
    assert read(["0", "0.00", '"0"', "false", '"No"', '"Normal"']) == [0] * 6
    assert read(["-1", "-1.0", '""', None, "null", '"NaN"', "0"]) == [-1] * 6 + [0]


def test_an_unknown_label_is_named_with_its_place():
    with pytest.raises(StreamerError, match=r"'bad' is 0\.5 at offset 11"):
        read(["0", "0.5"])


def test_a_file_that_marks_only_anomalies_needs_the_flag():
    with pytest.raises(StreamerError, match="--empty-is-normal"):
        read([None, "1", None])
    assert read([None, "1", "-1"], empty_is_normal=True) == [0, 1, -1]


def test_a_misspelt_field_is_refused():
    with pytest.raises(StreamerError, match="no record has a value"):
        read([None, None], empty_is_normal=True)
