"""Rules by key, from the settings file to the records."""

import tomllib
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamer.batch import FIRING, Batch
from streamer.detector.scorer import Scorer
from streamer.errors import StreamerError
from streamer.rows import take
from streamer.rulebook import Mute, Rulebook
from streamer.settings import Settings
from streamer.settings.convert import convert
from tests.conftest import records, run_streamer

MONDAY = np.datetime64("2026-01-05T00:00", "us")
MINUTE = np.timedelta64(60, "s")


def settings(text):
    return convert(Settings, tomllib.loads(text), "", "the test")


def stream(keys, count, faults=()):
    """The same points for each key, a minute apart. `faults` has (points, value)."""
    values = np.random.default_rng(0).normal(50, 1, count)
    for points, value in faults:
        values[points] = value
    index, times = np.tile(np.arange(len(keys), dtype=np.int32), count), MONDAY + np.arange(count) * MINUTE
    cells = values.repeat(len(keys))[:, None]
    return Batch(np.arange(len(index)), times.repeat(len(keys)), keys, index, ("cpu",), cells)


def firings(scorer, batch):
    rows = np.flatnonzero(scorer.score(batch).alert == FIRING)
    return {
        key: (rows[batch.key_index[rows] == n] // len(batch.keys)).tolist()
        for n, key in enumerate(batch.keys)
    }


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("cpu,*", [0, 1]),
        ("{host=db-*}", [0, 2]),
        ('{ name = "cpu", host != db-* }', [1]),
        ("{name=diskio,key_name=sd?}", [2]),
        ("{host=}", [3, 4]),
        ("web[1]", [3]),
        ('{"id":*}', [4]),
    ],
)
def test_patterns_are_over_the_key_or_its_labels(pattern, matched):
    keys = ["cpu,host=db-1", "cpu,host=web-1", "diskio,host=db-1,name=sda", "web[1]", '{"id":7}']
    rules = Rulebook(settings(f"[keys.'{pattern}']\ndrop = true"))
    assert [n for n, key in enumerate(keys) if rules.find(key).profile.drop] == matched


def test_each_setting_comes_from_the_most_binding_table_that_has_it():
    rules = Rulebook(
        settings("""
            alerts = { threshold = 3, fire_after_points = 2 }
            features.cpu = { direction = "down", min_change = 9, above = 10, counter = true }
            keys."db-*" = { threshold = 5, labels = { team = "db" }, features."c*" = { below = 20 } }
            keys."*" = { threshold = 6, direction = "up", drop = true, labels = { team = "ops", site = "a" } }
            keys.db-1 = { threshold = 7, drop = false }
        """)
    )
    one, two, web = (rules.find(key).profile for key in ("db-1", "db-2", "web"))
    assert [(each.alerts.threshold, each.drop) for each in (one, two, web)] == [
        (7, False),
        (5, True),
        (6, True),
    ]
    assert (one.alerts.fire_after_points, one.labels) == (2, {"team": "db", "site": "a"})
    cpu = one.feature("cpu")
    assert (cpu.direction, cpu.min_change, cpu.counter, cpu.below, cpu.above) == ("up", 9, True, 20, np.inf)
    assert web.feature("cpu").above == 10


def test_rules_reach_only_their_keys():
    scorer = Scorer(
        settings("""
            alerts.threshold = 6
            keys.deaf.threshold = 1000
            keys.rises.direction = "up"
            keys.coarse.min_change = 100
            keys.capped.features.cpu.above = 55
        """)
    )
    batch = stream(["plain", "deaf", "rises", "coarse", "capped"], 900, [(3, 56), (500, 0), (800, 5000)])
    assert firings(scorer, batch) == {
        "plain": [500, 800],
        "deaf": [],
        "rises": [800],
        "coarse": [800],
        "capped": [3, 500, 800],
    }


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        ("02:00-02:30", lambda t: t.hour == 2 and t.minute < 30),
        (
            "Sun 23:30 \N{EN DASH} 1:00",
            lambda t: (
                (t - timedelta(hours=23.5)).strftime("%a%H%M") < "Sun0130"
                and (t - timedelta(hours=23.5)).weekday() == 6
            ),
        ),
        ("fri - Monday, wed 00:00-24:00", lambda t: t.weekday() not in (1, 3)),
        ("09:00-10:00 Europe/Rome", lambda t: t.astimezone(ZoneInfo("Europe/Rome")).hour == 9),
    ],
)
def test_windows_agree_with_the_calendar(text, inside):
    times = [datetime.fromisoformat("2026-03-22T00:00Z") + timedelta(minutes=10 * n) for n in range(2016)]
    profile = Rulebook(settings(f'keys.a.maintenance = "{text}"')).find("a").profile
    found = profile.in_maintenance(np.array([int(time.timestamp()) * 10**6 for time in times]))
    assert found.tolist() == list(map(inside, times))


def test_in_a_window_nothing_fires_or_is_learned_whatever_the_batches():
    rules = settings('alerts.threshold = 6\nkeys."db-*" = { maintenance = "10:00-20:00", above = 400 }')
    batch = stream(["db-1", "web", "db-2"], 2200, [(slice(620, 1100), 500), (1300, 500), (2100, 500)])
    whole, pieces = Scorer(rules), Scorer(rules)
    fired = firings(whole, batch)
    assert (fired["db-1"], fired["db-2"], fired["web"][0]) == ([1300], [1300], 620)
    assert whole.portrait("db-1").mean[0] == pytest.approx(50, abs=1)
    for start in range(0, len(batch), 77):
        pieces.score(take(batch, np.arange(start, min(start + 77, len(batch)))))
    assert dict(whole.snapshot()) == dict(pieces.snapshot())


def test_a_fault_that_outlasts_a_mute_fires_when_it_ends():
    scorer = Scorer(settings("alerts.threshold = 6"))
    scorer.runner.obey(Rulebook(scorer.settings, [Mute("a", 0, int((MONDAY + 510 * MINUTE).astype(int)))]))
    assert firings(scorer, stream(["a", "b"], 520, [(slice(500, None), 500)])) == {"a": [510], "b": [500]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('keys."db-*".treshold = 5', r"did you mean keys.db-\*.threshold"),
        ("[keys.db.example.com]", r"quote a name that has dots"),
        ('keys."{host=~db}".drop = true', "no list of labels"),
        ('keys.a.maintenance = "Sundy 02:00-03:00"', "'sundy' is no day"),
        ('keys.a.maintenance = "2am"', "write it as"),
        ('keys.a.maintenance = "02:00-03:00 Mars"', "time zone"),
        ('keys.a.labels.key = "x"', "avoid alertname"),
        ("keys.a.features.x = { above = 1, below = 2 }", "below must be the lower"),
    ],
)
def test_a_bad_rule_is_explained(text, message):
    with pytest.raises(StreamerError, match=message):
        settings(text)


def test_a_dropped_series_leaves_no_record_and_an_unused_rule_is_pointed_out(tmp_path):
    (config := tmp_path / "rules.toml").write_text(
        'keys."{host=ci-*}".drop = true\nkeys."bd-*".threshold = 5'
    )
    done = run_streamer("run", "--config", config, stdin="cpu,host=ci-1 x=1\ncpu,host=db-1 x=1\n" * 3)
    assert [record["key"] for record in records(done.stdout)] == ["cpu,host=db-1"] * 3
    assert '[keys."bd-*"] matches no key' in done.stderr
    assert "ci-*" not in done.stderr
