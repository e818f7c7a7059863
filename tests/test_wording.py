import pytest

from streamer import wording
from streamer.batch import Reason


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (100, "100"),
        (41.234, "41.2"),
        (-1234567.8, "-1,234,568"),
        (0.00123, "0.00123"),
        (1e-9, "1e-09"),
    ],
)
def test_numbers(value, text):
    assert wording.number(value) == text


def test_a_value_is_told_apart_from_the_expected_one():
    assert wording.contrast(Reason("x", 1e9 + 0.3, 1e9, 1, "range")) == ("1,000,000,000.3", "1,000,000,000")


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0 s"), (90, "1.5 min"), (86_400, "24 h"), (259_200, "3 days")]
)
def test_spans(seconds, text):
    assert wording.span(seconds) == text
