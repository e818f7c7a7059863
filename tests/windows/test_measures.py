import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.windows.distinct import REGISTERS
from tests.windows.feeding import Fed, steady

X, LEVEL = pl.col("x"), pl.col("level")
EXACT = {
    "count": pl.len(),
    "sum(x)": X.sum(),
    "mean(x)": X.mean(),
    "min(x)": X.min(),
    "max(x)": X.max(),
    "distinct(level)": LEVEL.drop_nulls().n_unique(),
    "distinct(user_id)": pl.col("user_id").n_unique(),
    "count(x>=2)": (X >= 2).sum(),
    "count(x!=0)": (X != 0).sum(),
    "share(x<0.5)": (X < 0.5).sum() / pl.len(),
    "share(level==error)": (LEVEL == "error").sum() / pl.len(),
    "count(level!='a, b')": (LEVEL != "a, b").sum(),
    "count(level~rr)": LEVEL.str.contains("rr").sum(),
    "count(user_id=3)": (pl.col("user_id") == 3).sum(),
}
PERCENTILES = {f"p{rank}(x)": X.quantile(rank / 100, "nearest") for rank in (0, 25, 50, 99.9, 100)}
MEASURES = EXACT | PERCENTILES
SCHEMA = {"time": pl.Int64, "key": pl.String, "x": pl.Float64, "level": pl.String, "user_id": pl.Int64}


def random_events(seed, count):
    """Out of order by less than the lateness, with gaps, missing fields and numbers of all sizes."""
    random = np.random.default_rng(seed)
    times = random.exponential(random.choice([0.3, 5, 40]), count).cumsum().astype(int)
    times = times[np.argsort(times + random.uniform(0, 29, count))]
    numbers = [random.normal(size=count), random.integers(4, size=count), 10 ** random.uniform(-9, 9, count)]
    return [
        {"time": time, "key": random.choice(["a", "b", "c"]), "user_id": int(random.integers(30))}
        | ({"x": x} if random.random() < 0.8 else {})
        | ({"level": random.choice(["info", "error", "a, b"])} if random.random() < 0.8 else {})
        for time, x in zip(times.tolist(), numbers[seed % 3].tolist(), strict=True)
    ]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 400), st.lists(st.integers(0, 400), max_size=6))
def test_measures_match_polars_however_the_events_are_split(seed, count, cuts):
    events = random_events(seed, count)
    whole = Fed(*MEASURES).feed(events).finish()
    assert not whole.rejects
    assert Fed(*MEASURES).feed(events, cuts, restart=True).finish().points == whole.points

    grouped = pl.DataFrame(events, SCHEMA).group_by("key", second=pl.col("time") // 60 * 60).agg(**MEASURES)
    expected = {(row["key"], row["second"]): row for row in grouped.to_dicts()}
    assert len({point[:2] for point in whole.points}) == len(whole.points)
    for point in whole.points:
        if not (row := expected.pop(point[:2], None)):
            assert point.values == {
                name: 0 for name in EXACT if name.startswith(("count", "sum", "distinct"))
            }
            continue
        for name in MEASURES:
            wanted = row[name] and pytest.approx(row[name], rel=0.01 if name in PERCENTILES else 1e-9)
            assert point.values.get(name) == wanted, name
    assert not expected


@pytest.mark.parametrize("values", [20, 3000, 4500, 30_000, 150_000])
def test_sketches_are_close_and_ignore_the_order(values):
    random = np.random.default_rng(values)
    numbers = random.lognormal(3, 1, values).tolist()
    events = [{"time": 1, "user": f"user-{number}", "x": x} for number, x in enumerate(numbers)]
    events += events[: values // 3]
    measures = "distinct(user)", "p50(x)", "p99(x)"
    [point] = Fed(*measures).feed(events).finish().points
    random.shuffle(events)
    [again] = Fed(*measures).feed(events, [7, values // 2], restart=True).finish().points
    assert again.values == point.values
    assert point.values["distinct(user)"] == pytest.approx(values, rel=0.03 if values > 3000 else 0)
    for rank in (50, 99):
        exact = pl.Series([event["x"] for event in events]).quantile(rank / 100, "nearest")
        assert point.values[f"p{rank}(x)"] == pytest.approx(exact, rel=0.01)


def test_a_window_stops_growing():
    fed, random = Fed("p99(x)", "distinct(user)"), np.random.default_rng(0)
    for first in range(0, 200_000, 50_000):
        fed.feed(
            [{"time": 1, "user": first + n, "x": x} for n, x in enumerate(random.uniform(1, 100, 50_000))]
        )
    assert len(fed.stage.dump()) < 8 * REGISTERS + 50_000


def test_with_no_measures_it_takes_the_count_and_each_mean():
    events = steady(0, 1, cpu=2, user_id=7, note="hi") + steady(1, 2, step=2, load=5)
    first, second = Fed().feed(events).finish().points
    assert (first.values, second.values) == ({"count": 60, "mean(cpu)": 2}, {"count": 30, "mean(load)": 5})


def test_fields_that_have_gone_cost_nothing():
    fed = Fed()
    for minute in range(12):
        fed.feed([{"time": minute * 60 + n // 20, f"f{minute}_{n}": n} for n in range(1000)])
    assert len(fed.stage.dump()) < 130_000
    assert [point.values[f"mean(f{minute}_9)"] for minute, point in enumerate(fed.finish().points)] == [
        9
    ] * 12


def test_support_is_the_events_that_a_value_rests_on():
    events = [*steady(0, 1), *steady(1, 1.5, step=10, x=1), *steady(1.5, 4)]
    point = Fed("count", "sum(x)", "share(x>0)", "mean(x)", "p99(x)").feed(events).points[1]
    assert point.support == {"count": 0, "sum(x)": 0, "share(x>0)": 33, "mean(x)": 3, "p99(x)": 3}


def test_flags_and_numbers_in_text_meet_conditions():
    events = [
        {"time": 1, "ok": ok, "http": {"status": status}} for ok, status in ((True, "503"), (False, 200))
    ]
    measures = "count(ok==true)", "mean(ok)", "count(http.status>=500)", 'count(http.status=="200")'
    assert list(Fed(*measures).feed(events).finish().points[0].values.values()) == [1, 0.5, 1, 1]


def test_over_a_million_field_names_stay_apart():
    fed = Fed()
    fed.stage._aggregates.operands.numbers(range(2**20))
    fed.feed([*steady(0, 1, x=1), *steady(0, 1, "b", y=2)]).finish()
    assert [point.values for point in fed.points] == [
        {"count": 60, "mean(x)": 1},
        {"count": 60, "mean(y)": 2},
    ]
