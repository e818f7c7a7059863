"""Kafka to Kafka with transactions and state: points per second against Quix Streams, and latency.

    uv run python -m benchmarks.kafka_rate

It starts the test suite's broker, so it needs Java and Maven, and uv for the peer's own environment.
"""

import argparse
import json
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import confluent_kafka as ck
import numpy as np
import psutil

from benchmarks import agents
from tests.conftest import COMMAND, environment
from tests.kafka.broker import Broker
from tests.kafka.rig import CLIENTS, points

PARTITIONS, HOSTS, FEATURES = 4, 20, 8
PEER = [
    "uv",
    "run",
    "--quiet",
    "--isolated",
    "--no-project",
    "--with",
    "quixstreams",
    "--with",
    "river",
    "python",
]
TARGETS = {"kafka-python": 3, "confluent-kafka": 15}


def streamer(broker, client, source, destination, group):
    options = ["--to", broker.url(destination), "--group", group]
    options += [] if source.startswith("samples") else ["--key", "host"]
    variables = {"STREAMER_KAFKA_CLIENT": client, "STREAMER_MONITORING_LOG_LEVEL": "warning"}
    return [*COMMAND, "run", broker.url(source), *options], variables


def peer(broker, _, source, destination, group):
    return [
        *PEER,
        Path(__file__).with_name("kafka_peer.py").resolve(),
        broker.address,
        source,
        destination,
        group,
    ], {}


@contextmanager
def running(broker, program, client, source):
    destination, group = broker.topic("out", PARTITIONS), f"bench-{uuid.uuid4().hex[:8]}"
    command, variables = program(broker, client, source, destination, group)
    process = psutil.Popen(command, env=environment(variables), cwd=broker.folder)
    try:
        yield process, destination
    finally:
        process.terminate()
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.wait(60)


def rate(broker, program, client, source, total, seconds):
    """Points per second and CPU microseconds per point, between commits: start-up does not count."""
    commits = []  # (results committed, wall seconds, CPU seconds)
    with running(broker, program, client, source) as (process, destination):
        consumer = broker.consumer(destination)
        consumer.pause(places := consumer.assignment())
        while len(commits) < 3 or commits[-1][1] - commits[0][1] < seconds:
            time.sleep(0.05)
            if process.poll() is not None:
                raise SystemExit(f"{client} ended early")
            if (count := sum(consumer.get_watermark_offsets(place)[1] for place in places)) >= total:
                break  # The last commit may have waited for more input.
            if count > (commits[-1][0] if commits else 0):
                cpu = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
                commits.append((count, time.monotonic(), cpu))
        consumer.close()
    if len(commits) < 2:
        raise SystemExit(f"{client} finished too soon to be timed; raise --points")
    count, wall, cpu = np.subtract(commits[-1], commits[0])
    return count / wall, cpu / count * 1e6


def latency(broker, client, routed, seconds, per_second=1000):
    """Milliseconds from sending a point to reading its committed result: for all, and for alerts."""
    source, stream = broker.topic("in", PARTITIONS), points(HOSTS, FEATURES)
    producer = ck.Producer(
        {"bootstrap.servers": broker.address, "partitioner": "murmur2_random", "linger.ms": 0}
    )
    sent, delays, alerts = {}, [], []
    with running(broker, streamer, client, source) as (process, destination):
        consumer, start, due = broker.consumer(destination), None, time.monotonic()
        while start is None or time.monotonic() < start + seconds or sent:
            if process.poll() is not None:
                raise SystemExit(f"{client} ended early")
            while due < time.monotonic() and (start is None or due < start + seconds):
                key, value = next(stream)
                if start is not None:
                    sent[key, json.loads(value)["time"]] = time.monotonic()
                producer.produce(source, value, None if routed else key)
                due += 1 / per_second
            for message in consumer.consume(1000, 0.002):
                result = json.loads(message.value())
                start = start or time.monotonic() + 2  # Time to clear what was sent during start-up.
                moment = int(np.datetime64(result["time"].rstrip("Z"), "s").astype(int))
                if (at := sent.pop((message.key(), moment), None)) and at >= start:
                    delays.append(1000 * (time.monotonic() - at))
                    alerts += delays[-1:] * bool(result.get("alert"))
        consumer.close()
    producer.flush(10)
    return delays, alerts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--points", type=int, default=3_000_000)
    parser.add_argument("--seconds", type=float, default=20, help="the longest that one measurement takes")
    parser.add_argument("--no-latency", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Broker(folder, quick_start=False) as broker:
        keyed, unkeyed = broker.topic("keyed", PARTITIONS), broker.topic("unkeyed", PARTITIONS)
        stream = points(HOSTS, FEATURES)
        for start in range(0, options.points, 100_000):
            chunk = list(islice(stream, min(100_000, options.points - start)))
            broker.produce(keyed, chunk)
            broker.produce(unkeyed, [(None, value, n % PARTITIONS) for n, (_, value) in enumerate(chunk)])
        samples, lines = broker.topic("samples", PARTITIONS), agents.stream("prometheus", options.points)
        broker.produce(samples, [(None, line, n % PARTITIONS) for n, line in enumerate(lines.splitlines())])

        print(f"{options.points:,} points, {FEATURES} features, {HOSTS} keys, {PARTITIONS} partitions\n")
        print("| Path | Points/s | CPU µs/point | Times the peer | Target |\n|---|---|---|---|---|")
        base, cpu = rate(broker, peer, "the peer", keyed, options.points, options.seconds)
        print(f"| Quix Streams + HalfSpaceTrees | {base:,.0f} | {cpu:.1f} | 1 | |", flush=True)
        for client in CLIENTS:
            for source, name, target in (
                (keyed, client, TARGETS[client]),
                (unkeyed, f"{client}, routed", ""),
                (samples, f"{client}, routed Prometheus samples with 5,000 names", "half the keyed rate"),
            ):
                speed, cpu = rate(broker, streamer, client, source, options.points, options.seconds)
                print(f"| {name} | {speed:,.0f} | {cpu:.1f} | {speed / base:.1f} | {target} |", flush=True)

        if options.no_latency:
            return
        print("\n| At 1,000 points/s | Median ms | p99 ms | Alerts | Their p99 ms |\n|---|---|---|---|---|")
        for client in CLIENTS:
            for routed in (False, True):
                delays, alerts = latency(broker, client, routed, options.seconds)
                median, p99 = np.percentile(delays, [50, 99])
                worst = f"{np.percentile(alerts, 99):.0f}" if alerts else ""
                name = client + ", routed" * routed
                print(f"| {name} | {median:.0f} | {p99:.0f} | {len(alerts)} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
