import pytest

from streamer import wording
from streamer.batch import KINDS, Reason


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


def test_each_kind_of_trouble_has_its_own_words_with_both_numbers():
    texts = {wording.explanation([Reason("cpu", 97, 41.2, 1, kind)]) for kind in KINDS}
    assert len(texts) == len(KINDS)
    assert all(text.startswith("cpu ") and text.index("97") < text.index("41.2") for text in texts)
