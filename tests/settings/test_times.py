import pytest

from streamer.settings.times import duration, moment

NOW = 1_800_000_000


def test_durations():
    assert list(map(duration, ("90", "1.5m", "1h30m", "2w", "250ms"))) == [90, 90, 5400, 1_209_600, 0.25]


@pytest.mark.parametrize("text", ["", "m", "1x", "-1m", "1m5", "nan", "1 m"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="no duration"):
        duration(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("now", NOW),
        ("14d", NOW - 14 * 86_400),
        ("1767225600", 1_767_225_600),
        ("2026-01-01T00:00:00Z", 1_767_225_600),
        ("2026-01-01 01:00", 1_767_225_600),
        ("20260101", 1_767_222_000),
    ],
)
def test_moments(text, seconds):
    assert moment(text, NOW, "Europe/Rome") == seconds


def test_a_number_with_no_unit_is_not_taken_for_1970():
    with pytest.raises(ValueError, match="14"):
        moment("14", NOW, "UTC")
