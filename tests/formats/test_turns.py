import random

import pytest

from tests.formats.decoding import from_file, from_pipe

START = 1767571200


def table(name, rows):
    return f"time,{name},v\n" + "".join(f"{START + at},{label},{value}\n" for at, label, value in rows)


def polled(labels):
    """One after another within a second, each minute."""
    return [(60 * step + at / 8, label, 5.5) for step in range(20) for at, label in enumerate(labels)]


def at_random(levels):
    chance = random.Random(0)
    labels = chance.choices(list(levels), k=120)
    return [(7 * at, label, levels[label] + chance.random()) for at, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("where", polled("abc")),
        ("index", polled("012")),
        ("sensor", [(10 * at, "abc"[at % 3], 5.5) for at in range(60)]),
        ("deviceId", at_random({"a": 20, "b": 30, "c": 1000})),
        ("itemid", at_random({"7": 20, "8": 30})[::-1]),
        ("metric_name", [(at // 9, "ab"[at % 2], 1 + 50 * (at % 2) + at % 3) for at in range(90)]),
    ],
)
def test_series_that_take_turns_are_parted(name, rows):
    expected = {at: label for at, (_, label, _) in enumerate(rows)}
    for decoded in (from_file(table(name, rows)), from_pipe(table(name, rows))):
        assert {point.offset: point.key for point in decoded.points} == expected


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("state", at_random({"on": 900, "off": 0})),
        ("host", at_random({"a": 5, "b": 5})),
        ("phase", [(60 * at, "abc"[at % 3], at % 3) for at in range(60)]),
        ("shift", [(86400 * (at // 2) + 28800 * (at % 2), "ab"[at % 2], 1) for at in range(60)]),
        ("sensor", [(60 * at, "ab"[at // 30], at // 30 * 50) for at in range(60)]),
    ],
)
def test_a_state_a_cycle_or_a_successor_is_no_series(name, rows):
    text = table(name, rows)
    assert set(from_file(text).each("key")) == set(from_pipe(text, 200).each("key")) == {""}


def test_turns_may_take_two_fields_and_leave_out_a_third():
    rows = polled([f"{host},{metric},{metric}s" for host in "ab" for metric in "xy"])
    assert set(from_file(table("host,metric,unit", rows)).each("key")) == {"a,x", "a,y", "b,x", "b,y"}


def test_a_slow_pipe_parts_them_once_they_show(caplog):
    assert from_pipe(table("where", polled("abc")), 40).each("key")[-3:] == ["a", "b", "c"]
    assert "--key where" in caplog.text


@pytest.mark.parametrize("lag", [0, 0.125])
def test_a_name_is_a_better_key_than_the_row_number_beside_it(lag):
    rows = [(60 * step + lag * at, f"{at},{host}", 1.5) for step in range(20) for at, host in enumerate("ab")]
    assert set(from_file(table("index,host", rows)).each("key")) == {"a", "b"}


def test_with_no_time_only_a_fixed_order_of_turns_shows_series():
    for read in (from_file, from_pipe):
        assert read("up 1\nload 0.5\n" * 10).each("key") == ["up", "load"] * 10
        shuffled = "".join(f"{label},{value}\n" for _, label, value in at_random({"a": 1, "b": 99}))
        assert set(read("name,v\n" + shuffled).each("key")) == {""}
