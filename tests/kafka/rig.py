"""One deployment of the real command on the real broker, and what an undisturbed run of it would write."""

import json
import random
import signal
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager

import msgspec
import pytest
from confluent_kafka.admin import NewTopic

from streamer.batch import Results
from streamer.detector.scorer import Scorer
from streamer.formats import MessageDecoder, encode
from streamer.pipeline.stages import Stages
from streamer.settings import Settings
from streamer.transport.kafka.address import partition_of
from streamer.transport.kafka.client import messages as columns
from tests.conftest import COMMAND, environment, records, wait_until

CLIENTS = ["kafka-python", "confluent-kafka"]
# For what lies wholly above the clients' interface.
ONE_CLIENT = pytest.mark.parametrize("client", ["confluent-kafka"])

# A crash is noticed in seconds, not tens of them.
QUICK = {"session.timeout.ms": 2500, "heartbeat.interval.ms": 200, "transaction.timeout.ms": 3000}


def each_with_a_client(name, **cases):
    """Two cases and two clients in two runs."""
    return pytest.mark.parametrize(
        (name, "client"), list(zip(cases.values(), CLIENTS, strict=True)), ids=list(cases)
    )


def points(hosts=9, features=2, seed=0):
    """An endless stream of (host, JSON), with a spike in every 150th point of each host."""
    noise = random.Random(seed)
    for step in range(10**9):
        for host in range(hosts):
            values = {f"x{n}": round(noise.gauss(10 * host, 1), 3) for n in range(features)}
            values["x0"] += 60 * (step % 150 == 149)
            point = {"time": 1_767_225_600 + step, "host": f"web-{host}", **values}
            yield point["host"].encode(), json.dumps(point).encode()


def by_key(results):
    series = defaultdict(list)
    for result in results:
        series[result.get("key")].append(result)
    return dict(series)


def without_repeats(results):
    """Fails unless every repeat is identical to the first result with its partition and offset."""
    first = {}
    for result in results:
        assert first.setdefault((result["partition"], result["offset"]), result) == result
    return list(first.values())


def unplaced(results):
    return [{k: v for k, v in result.items() if k not in ("partition", "offset")} for result in results]


class Process(subprocess.Popen):
    def __init__(self, config, log, env=None, **options):
        self._log = log
        with log.open("w") as stderr:
            super().__init__(
                [*COMMAND, "run", "--config", config], stderr=stderr, env=environment(env), **options
            )

    @property
    def log(self):
        return self._log.read_text()

    def says(self, text, times=1):
        wait_until(lambda: self.poll() is not None or self.log.count(text) >= times)
        assert self.log.count(text) >= times, self.log

    def stop(self):
        self.terminate()
        assert self.wait(120) == 0, self.log

    def crash(self):
        assert self.poll() is None, self.log
        self.kill()
        self.wait()

    def fails(self):
        """The message that it exits with."""
        assert self.wait(120) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    @contextmanager
    def paused(self):
        self.send_signal(signal.SIGSTOP)
        yield
        self.send_signal(signal.SIGCONT)


class Rig:
    """Change `settings`, the tables of the settings file, before `start`."""

    def __init__(self, broker, client, folder, partitions=3):
        self.broker, self.folder, self.partitions = broker, folder, partitions
        self.input, self.output = broker.topic("in", partitions), broker.topic("out", 2)
        self.group = f"streamer-{self.input}-to-{self.output}"
        self.state, self.route = f"{self.group}-state", f"{self.group}-route"
        self.settings = {
            "input": {"source": broker.url(self.input), "key": ["host"]},
            "output": [{"to": broker.url(self.output)}],
            "state": {"snapshot_seconds": 0.7},
            "kafka": {"client": client, "properties": dict(QUICK)},
        }
        self.stream = points()
        self.misplaced = False  # Whether hosts go, with no key, to a partition that is not their home.
        self.sent = 0
        self.processes = []
        self._results = []
        self._consumer = broker.consumer(self.output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self._consumer.close()

    def start(self, **options):
        if self.misplaced:  # Each series is in one partition, so it has no other's points to wait for.
            self.settings["kafka"].setdefault("lateness_seconds", 0.2)
        name = self.folder / f"process-{len(self.processes)}"
        name.with_suffix(".toml").write_text(_toml(self.settings))
        self.processes.append(Process(name.with_suffix(".toml"), name.with_suffix(".log"), **options))
        return self.processes[-1]

    def compact_eagerly(self):
        """Create the state topic so that the broker does within seconds what otherwise takes days."""
        config = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "1"}
        topic = NewTopic(self.state, self.partitions, 1, config=config | {"cleanup.policy": "compact"})
        self.broker.admin.create_topics([topic])[self.state].result()

    def feed(self, count):
        messages = [next(self.stream) for _ in range(count)]
        if self.misplaced:
            away = lambda host: (partition_of(host, self.partitions) + 1) % self.partitions  # noqa: E731
            messages = [(None, value, away(host)) for host, value in messages]
        self.broker.produce(self.input, messages)
        self.sent += count

    @contextmanager
    def flowing(self, count=150, seconds=0.05):
        """Feed the topic steadily in the background."""
        done = threading.Event()

        def flow():
            while not done.wait(seconds):
                self.feed(count)

        thread = threading.Thread(target=flow)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def results(self):
        """What a read-committed consumer has seen so far."""
        while messages := self._consumer.consume(10_000, 0.02):
            self._results += [json.loads(message.value()) for message in messages if not message.error()]
            if len(messages) < 10_000:
                break
        return self._results

    def wait(self, condition):
        """Wait, but not on processes that have all ended."""
        try:
            wait_until(lambda: condition() or all(process.poll() is not None for process in self.processes))
            assert condition()
        except AssertionError as error:
            error.add_note("\n".join(process.log for process in self.processes[-3:]))
            raise

    def progresses(self):
        before = len(self.results())
        self.wait(lambda: len(self.results()) > before)

    def catches_up(self, count=None):
        self.wait(
            lambda: len({(r["partition"], r["offset"]) for r in self.results()}) >= (count or self.sent)
        )

    def finish(self):
        """Wait for all that was fed, stop every process, and return all that was committed."""
        self.catches_up()
        for process in self.processes:
            if process.poll() is None:
                process.stop()
        return self.read(self.output)

    def read(self, topic):
        return [json.loads(message.value()) for message in self.broker.read(topic)]

    def clean_run(self):
        """The results of scoring the input topic once, in this process, by key."""
        partitions = defaultdict(list)
        for message in self.broker.read(self.input):
            partitions[message.partition()].append(message)
        return by_key(self._score(partitions))

    def clean_run_in_time_order(self):
        """The same for series that are in several partitions, without `partition` and `offset`."""
        messages = sorted(
            self.broker.read(self.input), key=lambda message: json.loads(message.value())["time"]
        )
        return by_key(unplaced(self._score({0: messages})))

    def _score(self, partitions):
        settings = msgspec.convert(self.settings | {"state": {}}, Settings)
        scorer, decoder, lines = Scorer(settings), MessageDecoder(settings.input), b""
        for partition, messages in partitions.items():
            rows = [(each.offset(), each.value(), each.key(), each.timestamp()[1]) for each in messages]
            for batch in Stages(settings).process(
                decoder.decode(columns(partition, *zip(*rows, strict=True)))
            ):
                lines += encode(Results(batch, scorer.score(batch)), settings.output[0])
        return records(lines.decode())

    def offsets(self):
        return self.broker.committed(self.group)


def crash_repeatedly(rig, kills, seed, workers=1):
    """Under steady input, kill -9 a process at a random moment of its work or its start, again and again."""
    chance = random.Random(seed)
    with rig.flowing():
        running = [rig.start() for _ in range(workers)]
        for _ in range(kills):
            victim = running.pop(0)
            if chance.random() < 0.75:
                victim.says("assigned partitions")
                rig.progresses()
            else:
                victim.says("as group")
            time.sleep(chance.random())
            victim.crash()
            running.append(rig.start())
        for process in running:
            process.says("assigned partitions")


def _toml(tables):
    def inline(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {inline(v)}" for k, v in value.items()) + "}"
        return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)

    return "".join(f"{name} = {inline(table)}\n" for name, table in tables.items())
