"""What other people's clusters demand, as far as a local broker can imitate it."""

import base64
import json
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import confluent_kafka as ck
import pytest

from streamer.errors import StreamerError
from streamer.settings import Kafka
from streamer.transport.kafka import topics
from streamer.transport.kafka.client import connect
from streamer.transport.kafka.kafka_python.logins import OidcTokens
from tests.conftest import free_port
from tests.kafka.broker import USER
from tests.kafka.proxy import managed
from tests.kafka.rig import by_key, points
from tests.kafka.test_security import allow

SECRET = "open-sesame"


def test_a_cluster_that_limits_requests_and_topic_settings(rig):
    rig.stream, rig.misplaced = points(hosts=9, features=400), True
    with managed(rig.broker) as address:
        rig.settings["input"]["source"] = f"kafka://{address}/{rig.input}"
        rig.settings["output"] = [{"to": f"kafka://{address}/{rig.output}"}]
        rig.feed(1200)
        process = rig.start()
        assert by_key(rig.finish()) == rig.clean_run()
    assert "warning" not in process.log
    assert sum(len(message.value()) for message in rig.broker.read(rig.state)) > 2_000_000
    with closing(connect(Kafka(), rig.broker.address)) as cluster:
        assert cluster.config(rig.state)["cleanup.policy"] == "compact"


def test_a_stated_limit_on_requests_bounds_messages(broker, client):
    name = "max.request.size" if client == "kafka-python" else "message.max.bytes"
    with closing(connect(Kafka(client=client, properties={name: 200_000}), broker.address)) as cluster:
        assert 180_000 < topics.room(cluster, broker.topic()) < 200_000


def test_librdkafka_may_default_to_the_newer_group_protocol(broker, monkeypatch):
    def consumer(config):
        return ck.Consumer({"group.protocol": "consumer"} | config)

    monkeypatch.setattr("streamer.transport.kafka.confluent.cluster.Consumer", consumer)
    topic = broker.topic()
    with closing(connect(Kafka(client="confluent-kafka"), broker.address)) as cluster:
        member = cluster.member(topic, topic)
        while member.assigned is None:
            member.poll(0.1)
        assert member.assigned == {0}


@pytest.fixture
def issuer():
    """An OAuth token endpoint. The test broker takes unsigned tokens."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            known = (
                self.headers["Authorization"]
                == "Basic " + base64.b64encode(f"app:{SECRET}".encode()).decode()
            )
            claims = {"sub": USER, "iat": int(time.time()) - 1, "exp": int(time.time()) + 3600}
            parts = [
                base64.urlsafe_b64encode(json.dumps(each).encode()) for each in ({"alg": "none"}, claims)
            ]
            token = b".".join([*parts, b""]).replace(b"=", b"").decode()
            body = json.dumps({"access_token": token, "expires_in": server.life} if known else {}).encode()
            self.send_response(200 if known else 401)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.forms, server.life = [], 3600
        server.properties = {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{server.server_port}/token",
            "sasl.oauthbearer.client.id": "app",
            "sasl.oauthbearer.client.secret": SECRET,
            "sasl.oauthbearer.scope": "kafka",
            "sasl.oauthbearer.extensions": "logicalCluster=one",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_oauth_takes_the_same_properties_with_either_client(rig, issuer):
    broker = rig.broker
    rig.settings["input"]["source"] = f"kafka://{broker.secure_address}/{rig.input}"
    rig.settings["output"] = [{"to": f"kafka://{broker.secure_address}/{rig.output}"}]
    rig.settings["kafka"]["properties"] |= issuer.properties | {"ssl.ca.location": str(broker.certificate)}
    rig.settings["monitoring"] = {"log_level": "debug"}
    for topic in (rig.input, rig.output, rig.group):
        allow(broker, "TOPIC", topic, "PREFIXED", "ALL")
    for kind in ("GROUP", "TRANSACTIONAL_ID"):
        allow(broker, kind, rig.group, "PREFIXED", "ALL")
    rig.feed(300)
    process = rig.start()
    assert by_key(rig.finish()) == rig.clean_run()
    assert issuer.forms[0] == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
    assert SECRET not in process.log


@pytest.mark.parametrize(("life", "requests"), [(3600, 1), (0, 2)])
def test_a_token_is_renewed_only_as_it_runs_out(issuer, life, requests):
    issuer.life = life
    OidcTokens(issuer.properties, 5).token()
    assert len(issuer.forms) == requests


def refusal(properties):
    with pytest.raises(StreamerError) as raised:
        connect(Kafka(timeout_seconds=5, properties=properties), f"127.0.0.1:{free_port()}")
    return str(raised.value)


def test_a_refused_or_incomplete_oauth_login_gives_the_cause(issuer):
    message = refusal(issuer.properties | {"sasl.oauthbearer.client.secret": "hunter2"})
    assert "answered 401" in message and "hunter2" not in message
    assert "needs sasl.oauthbearer.token.endpoint.url" in refusal({"sasl.mechanism": "OAUTHBEARER"})


def test_an_iam_login_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    assert "`msk` extra" in refusal({"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"})
