import pytest

from streamer.errors import StreamerError
from streamer.settings.load import load
from streamer.settings.measures import Condition, parse


def measures(*flags, window="1m"):
    return load(None, {}, {"measure": flags} | ({"window": (window,)} if window else {})).input.measures


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("share(status>=500)", ("status", ">=", 500)),
        ("count( http.status = 404 )", ("http.status", "==", 404)),
        ("count(level != warn)", ("level", "!=", "warn")),
        ("count(path==/a/b)", ("path", "==", "/a/b")),
        ("count(code=='500')", ("code", "==", "500")),
        ('count("a>b"~"x) or (y")', ("a>b", "~", "x) or (y")),
        ("count(x==__import__)", ("x", "==", "__import__")),
    ],
)
def test_conditions(text, condition):
    assert parse(text).condition == Condition(*condition)


def test_commas_part_measures_but_not_inside_one():
    assert measures("count, p99(ms)", 'count(a=="x,) y"),share(u~http://a)') == (
        "count",
        "p99(ms)",
        'count(a=="x,) y")',
        "share(u~http://a)",
    )


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("rate(x)", "use count; sum"),
        ("p99(x", "use count; sum"),
        ("p999(x)", "such as p99.9"),
        ("mean", "name one field"),
        ("mean(x>1)", "only count and share"),
        ("share(status)", "give one condition"),
        ("share(a==b and c)", "give one condition"),
        ("share(a>1 && b>2)", "give one condition"),
        ("share(ms>1s)", "plain number"),
    ],
)
def test_a_wrong_measure_gets_a_remedy(text, remedy):
    with pytest.raises(StreamerError, match=remedy):
        measures(text)


@pytest.mark.parametrize(("window", "remedy"), [(None, "no window"), ("0", "30s, 5m"), ("soon", "30s, 5m")])
def test_measures_need_a_window(window, remedy):
    with pytest.raises(StreamerError, match=remedy):
        measures("count", window=window)
