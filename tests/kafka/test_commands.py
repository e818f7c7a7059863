"""`streamer models` and SIGHUP against a running detector, each followed by a kill."""

import json
import re
import signal
import sys

import msgspec
import pytest

from streamer.batch import Results
from streamer.control.command import Command, Journal
from streamer.control.controls import Controls
from streamer.detector.scorer import Scorer
from streamer.formats import MessageDecoder, encode
from streamer.settings import Settings
from streamer.transport.kafka.client import messages as columns
from tests.conftest import records, run_streamer, wait_until
from tests.control.live import news
from tests.kafka.rig import by_key


def models(rig, *arguments, **options):
    return run_streamer("models", *arguments, "--config", rig.folder / "process-0.toml", **options)


def listed(rig, points):
    """By key. A busy detector may not save in time for the first look."""

    def look():
        found = {each["key"]: each for each in records(models(rig, "list", "--json").stdout)}
        return [each["points"] for each in found.values()] == points and found

    return wait_until(look)


def shifted(stream, hosts):
    for host, text in stream:
        point = json.loads(text)
        yield host, json.dumps(point | {"x1": point["x1"] + 500 * (point["host"] in hosts)}).encode()


def undisturbed(rig, commands):
    """Processes that never stop. `commands` has (command, partition, offset), in order."""
    settings, lines = msgspec.convert(rig.settings | {"state": {}}, Settings), b""
    everything = [
        (m.partition(), m.offset(), m.value(), m.key(), m.timestamp()[1]) for m in rig.broker.read(rig.input)
    ]
    for partition in range(rig.partitions):
        scorer, decoder, start = Scorer(settings), MessageDecoder(settings.input), 0
        controls = Controls(scorer, Journal(), None)
        own = [(command, offset) for command, home, offset in commands if home == partition]
        for command, end in [*own, (Command("save"), rig.sent)]:
            rows = [row[1:] for row in everything if row[0] == partition and start <= row[1] < end]
            for batch in decoder.decode(columns(partition, *zip(*rows, strict=True))) if rows else ():
                lines += encode(Results(batch, scorer.score(batch)), settings.output[0])
            controls.apply(command)
            start = end
    return by_key(records(lines.decode()))


def places(command, text):
    found = re.findall(r"artition (\d+)\D+offset (\d+)", text)
    return [(command, int(partition), int(offset)) for partition, offset in found]


@pytest.mark.parametrize("client", ["kafka-python"])
def test_each_command_takes_effect_at_a_recorded_offset_and_outlasts_a_kill(rig):
    rig.settings["state"]["snapshot_seconds"] = 3600  # So that every restart replays.
    rig.settings["alerts"] = {"threshold": 6}
    rig.feed(9 * 140)
    process = rig.start()
    rig.stream = shifted(rig.stream, {"web-1"})
    rig.feed(9 * 5)
    rig.catches_up()
    assert listed(rig, [145] * 9)["web-1"]["incident"]["features"] == ["x1"]

    given = []
    for number, action in enumerate(("accept", "reset", "forget", "mute"), 1):
        with rig.flowing(count=9, seconds=0.2):
            given += places(
                Command(action, f"web-{number}", 3600), models(rig, action, f"web-{number}").stdout
            )
        if number % 2:
            continue
        if action == "mute":
            rig.stream = shifted(rig.stream, {"web-4", "web-5"})
        rig.feed(9 * 20)
        rig.catches_up()
        process.crash()
        process = rig.start()
        process.says("offsets to replay", times=3)
        assert "offsets to replay: 0" not in process.log

    rig.feed(9 * 100)
    results = by_key(rig.finish())
    assert len(given) == 4 and results == undisturbed(rig, given)
    assert "adapted" in news(results["web-1"])
    assert all(None in [each["score"] for each in results[key][145:]] for key in ("web-2", "web-3"))
    assert [any(each["anomaly"] for each in results[key][-120:]) for key in ("web-4", "web-5")] == [
        False,
        True,
    ]


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_command_that_a_crash_cuts_short_is_done_again_at_its_offset(rig, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tests.kafka.rig.COMMAND", [sys.executable, "-m", "tests.kafka.dying"])
        process = rig.start()
    rig.feed(9 * 120)
    rig.catches_up()
    models(rig, "reset", "*", "--wait", "0", check=False)
    assert process.wait(120) == 9
    (begun,) = places(Command("reset"), "".join(re.findall(r"reset \*: .*", process.log)))

    rig.feed(9 * 120)
    process = rig.start()
    results = by_key(rig.finish())
    given = places(begun[0], "".join(re.findall(r"reset \*: .*\n", process.log)))
    assert begun in given and len(given) == 3
    assert results == undisturbed(rig, given)


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_command_waits_for_a_stopped_detector_and_sighup_reaches_the_workers(rig):
    rig.misplaced = True
    rig.feed(9 * 5)
    process = rig.start()
    rig.catches_up()
    process.stop()
    assert models(rig, "forget", "web-[0-7]", "--wait", "0", check=False).returncode == 3

    rig.feed(9)
    rig.settings["kafka"]["workers"] = 2
    process = rig.start()
    rig.catches_up()
    listed(rig, [1] * 8 + [6])

    with (rig.folder / "process-1.toml").open("a") as config:
        config.write('keys."*".below = 1000\n')
    process.send_signal(signal.SIGHUP)
    process.says("reloaded the rules", times=2)
    rig.feed(9)
    assert [each.get("alert") for each in rig.finish()].count("firing") == 9
