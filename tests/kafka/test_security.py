"""TLS, SASL and ACLs on the real broker; and a cause for every way of failing to connect."""

from contextlib import closing

import pytest
from confluent_kafka.admin import AclBinding

from streamer.errors import StreamerError
from streamer.settings import Kafka
from streamer.transport.kafka.client import connect
from tests.conftest import free_port
from tests.kafka.broker import PASSWORD, USER
from tests.kafka.rig import by_key


def login(broker, password):
    return {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(broker.certificate),
        "sasl.mechanism": "PLAIN",
        "sasl.username": USER,
        "sasl.password": password,
    }


def allow(broker, kind, name, pattern, *operations):
    rules = [
        AclBinding(kind, name, pattern, f"User:{USER}", "*", operation, "ALLOW") for operation in operations
    ]
    for future in broker.admin.create_acls(rules).values():
        future.result()


def test_the_documented_acls_suffice_and_each_missing_one_is_named(rig):
    broker, secret = rig.broker, rig.folder / "password"
    secret.write_text(f"{PASSWORD}\n")
    rig.settings["input"]["source"] = f"kafka://{broker.secure_address}/{rig.input}"
    rig.settings["output"] = [{"to": f"kafka://{broker.secure_address}/{rig.output}"}]
    rig.settings["kafka"]["properties"] |= login(broker, f"${{file:{secret}}}")
    rig.settings["monitoring"] = {"log_level": "debug"}
    rig.misplaced = True
    rig.feed(1000)

    assert f"refused to describe topic {rig.input}" in rig.start().fails()
    allow(broker, "TOPIC", rig.input, "LITERAL", "READ")
    allow(broker, "TOPIC", rig.output, "LITERAL", "WRITE")
    allow(broker, "TOPIC", f"{rig.group}-", "PREFIXED", "CREATE", "READ", "WRITE")
    assert "refused to start transactions" in rig.start().fails()
    allow(broker, "TRANSACTIONAL_ID", f"{rig.group}-", "PREFIXED", "WRITE")
    assert f"refused to join group {rig.group}" in rig.start().fails()
    allow(broker, "GROUP", rig.group, "LITERAL", "READ")
    rig.start()
    assert by_key(rig.finish()) == rig.clean_run()
    assert not any(PASSWORD in process.log for process in rig.processes)


def test_a_hidden_size_limit_is_found_by_trial(rig):
    broker = rig.broker
    small = broker.topic("small", config={"max.message.bytes": 200_000})
    rig.settings["input"] |= {
        "source": f"kafka://{broker.secure_address}/{rig.input}",
        "dead_letter": f"kafka://{broker.secure_address}/{small}",
    }
    rig.settings["output"] = [{"to": f"kafka://{broker.secure_address}/{rig.output}"}]
    rig.settings["kafka"]["properties"] |= login(broker, "${env:THE_PASSWORD}")
    for topic in (rig.input, rig.output, small, rig.group):
        allow(broker, "TOPIC", topic, "PREFIXED", "CREATE", "READ", "WRITE")  # But not DESCRIBE_CONFIGS.
    for kind in ("GROUP", "TRANSACTIONAL_ID"):
        allow(broker, kind, rig.group, "PREFIXED", "ALL")
    broker.produce(rig.input, [(b"web-0", b"{" * 300_000)])
    rig.feed(300)
    rig.start(env={"THE_PASSWORD": PASSWORD})
    assert by_key(rig.finish()) == rig.clean_run()
    assert len(rig.read(small)) == 1


def failure(client, servers, properties):
    with pytest.raises(StreamerError) as raised:
        settings = Kafka(client=client, timeout_seconds=2, properties=properties)
        with closing(connect(settings, servers)):
            pass
    assert servers in str(raised.value)
    return str(raised.value)


def test_a_refused_login_gives_the_cause_and_not_the_password(broker, client):
    message = failure(client, broker.secure_address, login(broker, "hunter2"))
    # kafka-python drops the broker's reason when the hang-up arrives with it.
    assert "Invalid username or password" in message or (client == "kafka-python" and "the login" in message)
    assert "hunter2" not in message


def test_an_untrusted_certificate_gives_the_cause(broker, client):
    properties = login(broker, PASSWORD)
    del properties["ssl.ca.location"]
    assert "certificate verify failed" in failure(client, broker.secure_address, properties)


def test_plain_text_to_a_tls_port_points_at_the_protocol(broker, client):
    assert "security.protocol" in failure(client, broker.secure_address, {})


def test_an_unreachable_broker_gives_the_cause(client):
    assert "refused" in failure(client, f"127.0.0.1:{free_port()}", {}).lower()


def test_a_missing_topic_is_named(rig):
    rig.settings["input"]["source"] = rig.broker.url("absent")
    assert "has no topic absent" in rig.start().fails()
