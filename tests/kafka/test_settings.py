"""Addresses, names and client properties."""

import pytest

from streamer.errors import StreamerError
from streamer.pipeline.kafka.deployment import group_of, prefix_of
from streamer.settings import Input, Kafka, Output, Settings
from streamer.transport.kafka.address import parse
from streamer.transport.kafka.client import connect
from streamer.transport.kafka.properties import resolve
from tests.conftest import free_port


def test_a_url_names_servers_and_a_topic():
    assert parse("kafka://a:9092,[::1]:9093,b/my.topic") == ("a:9092,[::1]:9093,b", "my.topic")


@pytest.mark.parametrize(
    "url", ["kafka://a:9092", "kafka:///t", "kafka://a:x/t", "kafka://a/t/u", "kafka://a/t u"]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(StreamerError, match="use kafka://HOST:PORT"):
        parse(url)


def test_a_password_in_a_url_is_refused_unseen():
    with pytest.raises(StreamerError) as raised:
        parse("kafka://alice:hunter2@a:9092/t")
    assert "hunter2" not in str(raised.value)


def test_deployments_with_other_output_topics_have_other_groups():
    source = Input(source="kafka://a:1/metrics")
    groups = [group_of(Settings(input=source, output=(Output(to=to),))) for to in ("-", "kafka://a:1/scores")]
    assert groups == ["streamer-metrics", "streamer-metrics-to-scores"]


def test_groups_that_are_not_topic_names_keep_apart():
    prefixes = {prefix_of(group) for group in ("a-b", "a b", "a/b", "a" * 300, "a" * 301)}
    assert len(prefixes) == 5
    assert all(parse(f"kafka://a/{prefix}-state") for prefix in prefixes)


def test_properties_come_dotted_or_nested_and_take_secrets(monkeypatch, tmp_path):
    monkeypatch.setenv("WHO", "alice")
    (tmp_path / "secret").write_text("pass word\n")
    table = {
        "sasl": {"username": "${env:WHO}"},
        "sasl.password": f"${{file:{tmp_path}/secret}}",
        "linger_ms": 1,
    }
    assert (
        resolve(table).items()
        >= {"sasl.username": "alice", "sasl.password": "pass word", "linger.ms": 1}.items()
    )


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"sasl.password": "${env:NOT_SET_ANYWHERE}"}, "needs the variable NOT_SET_ANYWHERE"),
        ({"sasl.password": "${file:/no/such/file}"}, "needs /no/such/file"),
        ({"group.id": "mine"}, "use kafka.group"),
        ({"enable_auto_commit": True}, "streamer sets itself"),
        ({"sasl.pasword": "hunter2"}, "sasl.pasword"),
        ({"security.protocol": "TLS"}, "TLS"),
        ({"security.protocol": "SSL", "ssl.ca.location": "/no/such/file"}, "ssl.ca.location"),
    ],
)
def test_a_bad_property_is_named(client, properties, message):
    with pytest.raises(StreamerError, match=message) as raised:
        connect(Kafka(client=client, timeout_seconds=1, properties=properties), f"127.0.0.1:{free_port()}")
    assert "hunter2" not in str(raised.value)
