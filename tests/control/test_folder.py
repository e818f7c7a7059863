"""`streamer models` on a state folder, beside a running detector and without one."""

import pytest

from tests.conftest import records, run_streamer, wait_until
from tests.control.live import Live, news
from tests.notify.conftest import hook, make_hook  # noqa: F401


def test_commands_reach_a_running_detector_and_outlast_a_kill(start_streamer, tmp_path, hook):  # noqa: F811
    hosts = ("web-1", "web-2", "web-3", "db-1")
    live = Live(start_streamer, tmp_path, "--threshold", 6, "--webhook", hook.url, hosts=hosts)
    live.feed(400)
    fired = live.feed(5, web1=500, web2=500, web3=500)["web-1"][0]

    (shown,) = records(live.models("show", "web-1", "--json").stdout)
    assert (shown["points"], shown["step_seconds"], shown["warming_up"]) == (405, 60, False)
    assert shown["incident"] == {"id": fired["incident"], "started": fired["time"], "features": ["cpu"]}
    cpu = shown["features"]["cpu"]
    assert 30 < cpu["low"] < cpu["expected"] < cpu["high"] < 70

    assert live.models("accept", "web-1").stdout == "Accepted the present level of 1 key.\n"
    live.models("reset", "web-2")
    live.models("forget", "{host=web-3}")
    live.models("mute", "db-*", "--for", "100m")
    wait_until(lambda: len(hook.taken) == 5)
    live.kill()

    _, db, web1, web2 = live.models("list").stdout.splitlines()
    assert ("muted until" in db, fired["incident"] in web1, "warming up" in web2) == (True, True, True)
    live.start()
    after = live.feed(80, web1=500, db1=500)
    assert {host: news(some) for host, some in after.items()} == {host: [] for host in hosts} | {
        "web-1": ["adapted"]
    }
    assert {record["score"] for record in after["web-2"] + after["web-3"]} == {None}
    wait_until(lambda: hook.taken[-1]["cause"] == "adapted")
    causes = {body["key"]: body["cause"] for body in hook.taken}
    assert causes == {"web-1": "adapted", "web-2": "reset", "web-3": "forgotten"}
    assert hook.taken[-1]["why"][0]["value"] == pytest.approx(500, abs=10)
    assert not list(live.state.glob("command-*"))


def test_with_no_detector_a_command_needs_no_settings_and_the_next_run_tells_of_it(tmp_path, hook):  # noqa: F811
    (config := tmp_path / "streamer.toml").write_text(
        'model = { clusters = 8, timezone = "Europe/Rome" }\n'
        'features."n*".counter = true\nfeatures.x.above = 9'
    )
    run = ("run", "--config", config, "--key", "host", "--state", tmp_path / "state", "--webhook", hook.url)
    run_streamer(*run, stdin="host,x,n\na,10,1\n\x1b[2Jb,1,1\n")

    def models(*arguments, **options):
        return run_streamer("models", *arguments, "--state", tmp_path / "state", **options)

    assert models("forget", "a").stdout == "Forgot 1 key.\n"
    assert "no key matches 'a'" in models("accept", "a", check=False).stderr
    shown = models("show").stdout
    assert shown.startswith("\\x1b[2Jb: warming up") and "n (a rate)" in shown
    run_streamer(*run, stdin="host,x,n\nc,1,1\n")
    assert [(body["key"], body["cause"]) for body in hook.taken] == [("a", None), ("a", "forgotten")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list"], "add --state DIR"),
        (["list", "--state", "nowhere"], "holds no models"),
        (["forget", "--state", "."], "Missing argument 'PATTERN'"),
        (["mute", "a", "--for", "soon", "--state", "."], "write it as 90s"),
    ],
)
def test_mistakes_are_explained(arguments, message, tmp_path):
    done = run_streamer("models", *arguments, check=False, cwd=tmp_path)
    assert done.returncode and message in done.stderr
    assert not list(tmp_path.iterdir())
