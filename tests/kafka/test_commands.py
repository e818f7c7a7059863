"""`streamer models` and SIGHUP against a running detector, each followed by a kill."""

import json
import re
import signal

import msgspec
import pytest

from streamer.batch import Results
from streamer.control.command import Command, Journal
from streamer.control.controls import Controls
from streamer.detector.scorer import Scorer
from streamer.formats import MessageDecoder, encode
from streamer.settings import Settings
from streamer.transport.kafka.client import messages as columns
from tests.conftest import records, run_streamer
from tests.control.live import news
from tests.kafka.rig import by_key


def models(rig, *arguments, **options):
    return run_streamer("models", *arguments, "--config", rig.folder / "process-0.toml", **options)


def shifted(stream, hosts):
    for host, text in stream:
        point = json.loads(text)
        yield host, json.dumps(point | {"x1": point["x1"] + 500 * (point["host"] in hosts)}).encode()


def undisturbed(rig, commands):
    """One process that never stops, given each of the `commands` at its (partition, offset)."""
    settings, lines = msgspec.convert(rig.settings | {"state": {}}, Settings), b""
    scorer, decoder = Scorer(settings), MessageDecoder(settings.input)
    controls, due = Controls(scorer, Journal(), None), list(commands)
    for each in rig.broker.read(rig.input):
        for command, place in list(due):
            if place == (each.partition(), each.offset()):
                controls.apply(command)
        message = columns(
            each.partition(), [each.offset()], [each.value()], [each.key()], [each.timestamp()[1]]
        )
        for batch in decoder.decode(message):
            lines += encode(Results(batch, scorer.score(batch)), settings.output[0])
    return by_key(records(lines.decode()))


def test_each_command_takes_effect_at_a_recorded_offset_and_outlasts_a_kill(rig):
    rig.settings["state"]["snapshot_seconds"] = 3600  # So that every restart replays.
    rig.settings["alerts"] = {"threshold": 6}
    rig.feed(9 * 140)
    process = rig.start()
    rig.stream = shifted(rig.stream, {"web-1"})
    rig.feed(9 * 5)
    rig.catches_up()
    listed = {each["key"]: each for each in records(models(rig, "list", "--json").stdout)}
    assert [each["points"] for each in listed.values()] == [145] * 9
    assert listed["web-1"]["incident"]["features"] == ["x1"]

    given = []
    for command in (Command("accept", "web-1"), Command("reset", "web-2"), Command("forget", "web-3")):
        with rig.flowing(count=9, seconds=0.1):
            said = models(rig, command.action, command.pattern).stdout
        given.append((command, tuple(map(int, re.findall(r"Partition (\d+): from offset (\d+)", said)[0]))))
    said = models(rig, "mute", "web-4").stdout
    given.append(
        (Command("mute", "web-4", 3600), tuple(map(int, re.findall(r"(\d+): from offset (\d+)", said)[0])))
    )
    rig.stream = shifted(rig.stream, {"web-4", "web-5"})
    rig.feed(9 * 20)
    rig.catches_up()
    process.crash()

    rig.feed(9 * 100)
    process = rig.start()
    results = by_key(rig.finish())
    assert results == undisturbed(rig, given)
    assert "offsets to replay: 0" not in process.log
    assert "adapted" in news(results["web-1"])
    assert all(None in [each["score"] for each in results[key][145:]] for key in ("web-2", "web-3"))
    assert [any(each["anomaly"] for each in results[key][-120:]) for key in ("web-4", "web-5")] == [
        False,
        True,
    ]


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
    points = {each["key"]: each["points"] for each in records(models(rig, "list", "--json").stdout)}
    assert points == {f"web-{n}": 1 for n in range(8)} | {"web-8": 6}

    with (rig.folder / "process-1.toml").open("a") as config:
        config.write('keys."*".below = 1000\n')
    process.send_signal(signal.SIGHUP)
    process.says("reloaded the rules", times=2)
    rig.feed(9)
    assert [each.get("alert") for each in rig.finish()].count("firing") == 9
