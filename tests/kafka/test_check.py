import re

from tests.conftest import run_streamer


def check(rig, client, *args, topic=None, **options):
    source = rig.broker.url(topic or rig.input)
    env = {"STREAMER_KAFKA_CLIENT": client, "STREAMER_KAFKA_GROUP": rig.group}
    return run_streamer("check", source, *args, env=env, **options)


def test_it_describes_a_topic_and_commits_nothing(rig, client):
    assert "the source is empty" in check(rig, client).stdout
    rig.feed(90)
    rig.broker.produce(rig.input, [(b"web-0", b"\xff{")])
    shown = check(rig, client, "--key", "host").stdout
    for expected in (
        r"Sample +90 points",
        r"Rejected +1 as \w+, first at offset \d+",
        r"Time +time \(2026-01-01T00:00:00Z to 2026-01-01T00:00:09Z\)",
        r"Key +host \(9 seen",
        r"Features +x0, x1\n",
        r"Memory +[\d.]+ KiB a key",
    ):
        assert re.search(expected, shown), shown
    assert not rig.offsets()


def test_a_missing_topic_is_named(rig, client):
    done = check(rig, client, topic=f"{rig.input}-absent", check=False)
    assert done.returncode == 1 and f"{rig.input}-absent" in done.stderr
