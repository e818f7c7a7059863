import re
from pathlib import Path

import pytest

from streamer.cli.options import ALL
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.convert import tables
from streamer.settings.load import FLAGS, load
from streamer.settings.output import Output

ROOT = Path(__file__).parents[2]
TWO_OUTPUTS = '[[output]]\nto = "a"\n[[output]]\nto = "b"\nemit = "alerts"'


@pytest.fixture
def settings(tmp_path):
    def make(toml="", env=None, **flags):
        path = tmp_path / "streamer.toml"
        path.write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        return load(path, env or {}, flags)

    return make


def test_nothing_given_is_the_defaults():
    assert load(None, {}, {}) == Settings()


def test_flags_override_variables_which_override_the_file(settings):
    toml = "[alerts]\nthreshold = 5\nfire_after_points = 3"
    env = {"STREAMER_ALERTS_THRESHOLD": "6"}
    assert settings(toml).alerts.threshold == 5
    assert settings(toml, env).alerts.threshold == 6
    assert settings(toml, env, threshold=("7",)).alerts.threshold == 7
    assert settings(toml, env, threshold=("7",)).alerts.fire_after_points == 3


def test_a_variable_can_name_the_file(tmp_path):
    (tmp_path / "a.toml").write_text('input.time = "at"')
    assert load(None, {"STREAMER_CONFIG": str(tmp_path / "a.toml")}, {}).input.time == ("at",)


def test_variables_of_each_kind(settings):
    found = settings(
        "[state]\nfrozen = true",
        {
            "STREAMER_KEY": "host, region",
            "STREAMER_FROZEN": "false",
            "STREAMER_STATE": "2026",
            "STREAMER_MODEL_PERIODS_SECONDS": "[60, 3600]",
            "STREAMER_NOTIFY_LABELS": '{team = "db"}',
            "STREAMER_WEBHOOK": "http://127.0.0.1/a?b=1,2, http://127.0.0.1/c",
            "STREAMER_TIME": "",
        },
    )
    assert found.input.key == ("host", "region")
    assert (found.state.frozen, found.state.dir, found.input.time) == (False, "2026", ())
    assert found.model.periods_seconds == (60, 3600)
    assert found.notify.labels == {"team": "db"}
    assert found.notify.webhook == ("http://127.0.0.1/a?b=1,2", "http://127.0.0.1/c")


def test_lists_of_fields(settings):
    assert settings(features=('a,"b,c"', "[kW] load")).input.features == ("a", "b,c", "[kW] load")
    assert settings('input.key = "host"').input.key == ("host",)


def test_other_programs_variables_do_not_stop_start_up(settings, caplog):
    links = ["SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT", "PORT_9464_TCP_ADDR", "METRICS_PORT"]
    env = {f"STREAMER_{name}": "x" for name in [*links, "IMAGE"]} | {"STREAMER": "x", "KEY": "x"}
    assert settings(env=env) == Settings()
    assert caplog.messages == ["STREAMER_IMAGE is not a setting, and has no effect"]


@pytest.mark.parametrize(
    ("toml", "flags", "outputs"),
    [
        ('[output]\nemit = "alerts"', {}, [("-", "alerts")]),
        ('[output]\nemit = "alerts"', {"to": ("a,b",)}, [("a,b", "alerts")]),
        (TWO_OUTPUTS, {}, [("a", "scores"), ("b", "alerts")]),
        (TWO_OUTPUTS, {"to": ("b", "c")}, [("b", "alerts"), ("c", "scores")]),
        (TWO_OUTPUTS, {"emit": ("anomalies",)}, [("a", "anomalies"), ("b", "anomalies")]),
        ("", {"to": ("a", "-"), "emit": ("scores", "alerts")}, [("a", "scores"), ("-", "alerts")]),
    ],
)
def test_outputs(settings, toml, flags, outputs):
    assert settings(toml, **flags).output == tuple(Output(to=to, emit=emit) for to, emit in outputs)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"toml": "[alerts]\ntreshold = 5"},
            r"alerts.treshold is not .*streamer.toml.*mean alerts.threshold",
        ),
        ({"toml": "[alert]\nthreshold = 5"}, r"alert is not a setting .*mean alerts\?"),
        ({"toml": "threshold = 5"}, r"put threshold under \[alerts\]"),
        ({"toml": "[state]\nsnapshot = 5"}, r"mean state.snapshot_seconds"),
        ({"toml": "[state]\nzzz = 5"}, r"use one of dir, frozen"),
        ({"toml": "[features.cpu]\ndirecton = 'up'"}, r"mean features.cpu.direction"),
        ({"toml": "[features.cpu.idle]\ncounter = true"}, r'quote .*\[features."cpu.idle"\]'),
        ({"toml": "features = ['cpu']"}, r"put features under \[input\]"),
        (
            {"toml": "[model]\nclusters = 1"},
            r"model.clusters is 1 .*whole number that is at least 2 and at most",
        ),
        ({"toml": "[model]\ntimezone = 'Mars'"}, r"model.timezone is 'Mars'; use a name"),
        ({"toml": "[alerts]\nthreshold = 'high'"}, r"threshold is 'high' .*use a number that is above 0$"),
        ({"toml": "[alerts]\nthreshold = inf"}, r"threshold is inf"),
        ({"toml": "[state]\nfrozen = 'yes'"}, r"use true or false"),
        ({"toml": "[input]\nkey = [1]"}, r"input.key is \[1\] .*a list, each item text"),
        ({"toml": "[[output]]\nemit = 'alert'"}, r"output.emit is 'alert' .*one of .*anomalies"),
        ({"toml": "[output]\nto = ''"}, r"output.to is ''"),
        ({"toml": "state = 'models'", "frozen": True}, r"state is not a table"),
        ({"toml": "[alerts\n"}, r"streamer.toml is not valid TOML: .*line 1"),
        ({"toml": "[input]\ntime\xa0= 'at'"}, r"line 2.*look for '\\xa0'"),
        ({"toml": "a = " + "[" * 100_000}, r"nested too deeply|not valid TOML"),
        ({"toml": "[alerts]".encode("utf-16")}, r"save it as UTF-8"),
        ({"threshold": ("-1",)}, r"alerts.threshold is '-1' \(from --threshold\)"),
        ({"threshold": ("nan",)}, r"alerts.threshold is 'nan'"),
        ({"state": ("",)}, r"state.dir is ''"),
        ({"emit": ("scores", "alerts")}, r"--emit is given 2 times"),
        ({"env": {"STREAMER_WORKERS": "many"}}, r"kafka.workers is 'many' \(from STREAMER_WORKERS\)"),
        ({"env": {"STREAMER_TRESHOLD": "5"}}, r"did you mean STREAMER_THRESHOLD"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(settings, given, message):
    with pytest.raises(StreamerError, match=message):
        settings(**given)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StreamerError, match=r"absent\.toml: No such file"):
        load(tmp_path / "absent.toml", {}, {})


def test_a_bad_value_that_may_hold_a_secret_is_not_shown(settings):
    with pytest.raises(StreamerError, match=r"notify\.webhook") as caught:
        settings('[notify]\nwebhook = ["http://127.0.0.1/hunter2", 5]')
    assert "hunter2" not in str(caught.value)


def test_a_file_saved_on_windows(settings):
    assert settings(b"\xef\xbb\xbf[alerts]\r\nthreshold = 5\r\n").alerts.threshold == 5


def test_numbers_may_be_typed_loosely(settings):
    assert settings('[alerts]\nthreshold = "5.5"').alerts.threshold == 5.5
    assert [settings(threshold=(text,)).alerts.threshold for text in (".5", "5.", " 5", "+5")] == [
        0.5,
        5,
        5,
        5,
    ]


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.toml")), ids=lambda path: path.name)
def test_each_example_loads(path):
    assert load(path, {}, {}) != Settings()


def test_every_flag_has_a_setting_and_a_row_in_the_docs():
    page = (ROOT / "docs/cli.md").read_text()
    assert set(ALL) == set(FLAGS)
    for flag, path in FLAGS.items():
        table, name = path.split(".")
        assert name in tables()[table]
        spelled = "SOURCE" if flag == "source" else f"--{flag.replace('_', '-')}"
        assert re.search(rf"^\| `{spelled}\b.*`{path}`", page, re.MULTILINE), flag
