"""Events per second in windows: from a pipe against scoring singly, and from Kafka against Quix Streams.

    uv run python -m benchmarks.windows [pipe] [kafka]

The Kafka part starts the test suite's broker, so it needs Java and Maven, and uv for the peer's environment.
"""

import argparse
import tempfile
import time
from pathlib import Path

import confluent_kafka as ck
import numpy as np

from benchmarks import kafka_rate
from benchmarks.timing import STREAMER, seconds
from streamer import synthetic
from tests.kafka.broker import Broker

KEYS = 20
PATIENCE_SECONDS = 120
MEASURES = ["--window", "1m", "--measure", "count,share(status>=500),p99(latency_ms)"]


def frames(events):
    recipe = synthetic.Recipe("events", events, keys=KEYS, step_seconds=0.1, anomaly_share=0)
    return (frame.drop("label") for frame in synthetic.generate(recipe))


def pipe(folder, events):
    with (path := folder / "events.jsonl").open("wb") as file:
        file.writelines(synthetic.encode(frames(events)))
    (few := folder / "few.jsonl").write_bytes(next(synthetic.encode(frames(5000))))
    run = [*STREAMER, "run", "--key", "service"]
    seconds([*run, *MEASURES], few)  # Compiles.
    print(f"{events:,} events, {KEYS} keys, start-up included\n")
    print("| From a pipe | Events/s | Times singly | Target |\n|---|---|---|---|")
    singly = events / seconds(run, path)
    print(f"| Each event scored singly | {singly:,.0f} | 1 | |", flush=True)
    for title, options, target in (
        ("Count, share and p99", MEASURES, "1,000,000, or 1.3 times"),
        ("With distinct(user)", [*MEASURES, "--measure", "distinct(user)"], ""),
    ):
        rate = events / seconds([*run, *options], path)
        print(f"| {title} | {rate:,.0f} | {rate / singly:.2f} | {target} |", flush=True)


def streamer(broker, client, source, destination, group):
    command, variables = kafka_rate.streamer(broker, client, source, destination, group)
    return [*("service" if word == "host" else word for word in command), *MEASURES], variables


def peer(broker, _, source, destination, group):
    script = Path(__file__).with_name("windows_peer.py").resolve()
    return [*kafka_rate.PEER, script, broker.address, source, destination, group], {}


def consumed_rate(broker, program, source, total, longest):
    """Events a second and CPU µs an event, between commits of offsets: start-up does not count."""
    groups, commits, deadline = [], [], time.monotonic() + PATIENCE_SECONDS

    def noting(*arguments):
        groups.append(arguments[-1])
        return program(*arguments)

    with kafka_rate.running(broker, noting, "confluent-kafka", source) as (process, _):
        config = {"bootstrap.servers": broker.address, "isolation.level": "read_uncommitted", "log_level": 0}
        watcher = ck.Consumer(config | {"group.id": groups[0]})  # It reads the offsets, and never joins.
        places = [ck.TopicPartition(source, number) for number in range(kafka_rate.PARTITIONS)]
        while len(commits) < 3 or commits[-1][1] - commits[0][1] < longest:
            time.sleep(0.05)
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{program.__name__} ended early or stalled, after {len(commits)} commits")
            if (count := sum(max(each.offset, 0) for each in watcher.committed(places, 60))) >= total:
                break
            if count > (commits[-1][0] if commits else 0):
                cpu = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
                commits.append((count, time.monotonic(), cpu))
        watcher.close()
    if len(commits) < 2:
        raise SystemExit(f"{program.__name__} finished too soon to be timed; raise --events")
    count, wall, cpu = np.subtract(commits[-1], commits[0])
    return count / wall, cpu / count * 1e6


def kafka(folder, events):
    events //= 2
    with Broker(folder, quick_start=False) as broker:
        source = broker.topic("events", kafka_rate.PARTITIONS)
        for frame in frames(events):
            lines = next(synthetic.encode([frame])).splitlines()
            broker.produce(source, list(zip(frame["service"].cast(bytes), lines, strict=True)))
        print(
            "\n| Kafka to Kafka, exactly once | Events/s | CPU µs | Times the peer | Target |\n"
            + "|---" * 5
            + "|"
        )
        base, cpu = consumed_rate(broker, peer, source, events, 4)
        print(f"| Quix Streams: count, share and maximum | {base:,.0f} | {cpu:.1f} | 1 | |", flush=True)
        rate, cpu = consumed_rate(broker, streamer, source, events, 4)
        print(f"| streamer with confluent-kafka | {rate:,.0f} | {cpu:.1f} | {rate / base:.1f} | 10 |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["pipe", "kafka"], metavar="pipe|kafka")
    parser.add_argument("--events", type=int, default=3_000_000, help="half as many go to Kafka")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            {"pipe": pipe, "kafka": kafka}[part](Path(folder), options.events)


if __name__ == "__main__":
    main()
