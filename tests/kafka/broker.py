"""A real Apache Kafka broker on loopback, run from Maven Central's artifacts."""

import hashlib
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import confluent_kafka as ck
import platformdirs
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from tests.conftest import free_port, require, wait_until

POM = Path(__file__).with_name("pom.xml")
USER, PASSWORD = "alice", "correct-horse-battery"

PROPERTIES = """
process.roles={roles}
node.id={node}
controller.quorum.voters=1@127.0.0.1:{quorum}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs={folder}/data
auto.create.topics.enable=false

ssl.keystore.location={folder}/broker.p12
ssl.keystore.type=PKCS12
ssl.keystore.password=changeit
sasl.enabled.mechanisms=PLAIN,OAUTHBEARER
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=\
org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms=3600000
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS

offsets.topic.replication.factor={replicas}
offsets.topic.num.partitions=1
transaction.state.log.replication.factor={replicas}
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1

group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=500
transaction.abort.timed.out.transaction.cleanup.interval.ms=250
broker.heartbeat.interval.ms=250
broker.session.timeout.ms=4000
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=8388608
"""


def jars():
    """The folder of the broker's jars, fetched into the user's cache on first use."""
    cache = platformdirs.user_cache_path("streamer-tests", ensure_exists=True)
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            pom = shutil.copy(POM, scratch)
            subprocess.run(["mvn", "-B", "-q", "-f", pom, *goal, "-DoutputDirectory=lib"], check=True)
            with suppress(OSError):  # Another test process got there first.
                Path(scratch, "lib").rename(folder)
    return folder


class Broker:
    """One KRaft node. `address` is open to all; `secure_address` needs TLS, a login and ACLs.

    With `joins`, it is one more broker of that node's cluster.
    """

    def __init__(self, folder, *, quick_start=True, replicas=1, node=1, joins=None):
        self.folder = Path(folder)
        plain, secure, controller = free_port(), free_port(), free_port()
        self.address, self.secure_address = f"127.0.0.1:{plain}", f"127.0.0.1:{secure}"
        self.certificate = self.folder / "broker.pem"
        self._properties = self.folder / "server.properties"
        self.replicas, self.quorum = replicas, joins.quorum if joins else controller
        ports = {"plain": plain, "secure": secure, "quorum": self.quorum, "node": node, "replicas": replicas}
        ports["roles"] = "broker" if joins else "broker,controller"
        ports["controller"] = "" if joins else f",CONTROLLER://127.0.0.1:{controller}"
        self._properties.write_text(PROPERTIES.format(folder=folder, user=USER, password=PASSWORD, **ports))
        self._java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{jars()}/*"]
        if quick_start:  # The optimising compiler costs more than it saves in a short run.
            self._java.append("-XX:TieredStopAtLevel=1")
        self._config = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}

    def __enter__(self):
        store = ["-keystore", self.folder / "broker.p12", "-storepass", "changeit", "-alias", "broker"]
        subject = ["-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]
        cluster = ["--cluster-id=c3RyZWFtZXItdGVzdHMhIQ", "--config", self._properties]
        for command in (
            ["keytool", "-genkeypair", "-keyalg", "EC", *subject, *store],
            ["keytool", "-exportcert", "-rfc", "-file", self.certificate, *store],
            [*self._java, "kafka.tools.StorageTool", "format", *cluster],
        ):
            subprocess.run(command, check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder / "data")

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            command = [*self._java, "kafka.Kafka", self._properties]
            self._process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The broker did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)
        self.admin = AdminClient(self._config)

    def stop(self):
        """Not by kill -9: a lone node that comes back from that can drop markers, and hang a transaction."""
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def frozen(self):
        """It still accepts connections, and never answers."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def url(self, topic):
        return f"kafka://{self.address}/{topic}"

    def topic(self, name="topic", partitions=1, config=None):
        """Create a topic whose name starts with `name`, and return the whole name."""
        name = f"{name}-{uuid.uuid4().hex[:8]}"
        self.admin.create_topics([NewTopic(name, partitions, self.replicas, config=config or {})])[
            name
        ].result()
        while self.partitions(name) < partitions:
            time.sleep(0.02)
        return name

    def partitions(self, topic):
        return len(self.admin.list_topics(topic, timeout=60).topics[topic].partitions)

    def is_in_sync(self):
        topics = self.admin.list_topics(timeout=60).topics.values()
        return all(len(each.isrs) == self.replicas for topic in topics for each in topic.partitions.values())

    def produce(self, topic, messages):
        """Send values, (key, value) pairs or (key, value, partition) triples, in order."""
        config = {
            "partitioner": "murmur2_random",
            "enable.idempotence": self.replicas > 1,
            "max.in.flight": 1,
            "message.max.bytes": 1 << 26,
        }
        producer = ck.Producer(self._config | config | {"queue.buffering.max.messages": 0})
        producer.list_topics(topic, timeout=60)
        errors = []
        for message in messages:
            key, value, partition = (*message, -1)[:3] if isinstance(message, tuple) else (None, message, -1)
            producer.produce(topic, value, key, partition, lambda error, _: error and errors.append(error))
        assert producer.flush(120) == 0
        assert not errors

    def committed(self, group):
        """A group's offsets, by partition."""
        future = self.admin.list_consumer_group_offsets([ck.ConsumerGroupTopicPartitions(group)])[group]
        if future.exception() and "COORDINATOR" in future.exception().args[0].name():  # It is still loading.
            time.sleep(0.1)
            return self.committed(group)
        return {each.partition: each.offset for each in future.result().topic_partitions}

    def consumer(self, topic, **config):
        """A read-committed consumer at the start of every partition."""
        config |= {"group.id": "tests", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        consumer = ck.Consumer(
            self._config | config | {"fetch.queue.backoff.ms": 10, "auto.offset.reset": "earliest"}
        )
        # One broker of several may not have heard of a new topic yet.
        partitions = wait_until(lambda: consumer.list_topics(topic, timeout=60).topics[topic].partitions)
        consumer.assign([ck.TopicPartition(topic, each, 0) for each in partitions])
        return consumer

    def read(self, topic):
        """Every committed message that the topic holds now."""
        consumer = self.consumer(topic, **{"enable.partition.eof": True})
        unfinished, messages = set(range(self.partitions(topic))), []
        while unfinished:
            for message in consumer.consume(10_000, 0.02):
                if message.error() is None:
                    messages.append(message)
                elif message.error().code() == ck.KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        consumer.close()
        return messages


def require_java():
    require(all(map(shutil.which, ("java", "keytool", "mvn"))), "Java 17 and Maven, for a real Kafka broker")


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """The session's one broker, however many modules import this fixture."""
    require_java()
    if _RUNNING not in request.config.stash:
        stack = ExitStack()
        request.config.add_cleanup(stack.close)
        request.config.stash[_RUNNING] = stack.enter_context(Broker(tmp_path_factory.mktemp("kafka")))
    return request.config.stash[_RUNNING]


_RUNNING = pytest.StashKey[Broker]()
