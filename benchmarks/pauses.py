"""How long results stop for a snapshot of many keys, and on Kafka after a kill.

    uv run python -m benchmarks.pauses

Every key has a model that is past its warm-up, and all have changed by the snapshot. A pause is the longest
time between two results. Kafka has one partition, which is the worst case, and needs Java and Maven.
"""

import argparse
import subprocess
import tempfile
import time
from itertools import count, islice, product
from pathlib import Path

import confluent_kafka as ck
import numpy as np

from benchmarks.timing import STREAMER
from streamer import Detector
from streamer.state import record
from streamer.state.sqlite import SqliteStore, read_records
from tests.conftest import environment
from tests.kafka.broker import Broker
from tests.kafka.rig import CLIENTS, Rig

START, WARM_POINTS = 1_767_225_600, 300
PER_SECOND = 1000  # On Kafka.


def warm_models(folder: Path, keys: int) -> Path:
    """One trained model, under every key."""
    detector, times = Detector(), (START + 60 * np.arange(-WARM_POINTS, 0)).astype("M8[s]")
    detector.detect(np.random.default_rng(0).normal(50, 3, (WARM_POINTS, 1)), times=times, features=["x"])
    detector.save(folder / "one")
    [records] = read_records(folder / "one")
    model = record.decode(records[""], "")
    with SqliteStore(folder / f"{keys}") as store:
        store.save((f"web-{key}", record.encode(model, f"web-{key}")) for key in range(keys))
    return store.folder


def points(keys: int):
    for step in count():
        for key, x in enumerate(np.random.default_rng(step).normal(50, 3, keys).tolist()):
            yield b"web-%d" % key, b'{"time":%d,"host":"web-%d","x":%.2f}' % (START + 60 * step, key, x)


def file_pause(path: Path, models: Path, snapshot_seconds: float) -> float:
    """At full speed. `models` is changed."""
    command, arrivals = [*STREAMER, "run", "--key", "host", "--state", models], []
    variables = environment({"STREAMER_STATE_SNAPSHOT_SECONDS": str(snapshot_seconds)})
    with subprocess.Popen(
        [*command, path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=variables
    ) as process:
        while process.stdout.read1(1 << 20):
            arrivals.append(time.monotonic())
    if process.returncode:
        raise SystemExit(f"{command} ended with {process.returncode}")
    return np.diff(arrivals).max()


def kafka_pauses(rig: Rig, models: Path, keys: int) -> tuple[float, float, float]:
    """The pause before a snapshot and during it, and from assignment to the next result."""
    rig.settings["state"] = {"dir": str(models), "snapshot_seconds": 10 + keys // 5000}
    rig.settings["kafka"]["properties"] = {"session.timeout.ms": 4000}
    rig.stream, producer = (
        points(keys),
        ck.Producer({"bootstrap.servers": rig.broker.address, "linger.ms": 0}),
    )
    rig.feed(keys)
    process, results = rig.start(), rig.broker.consumer(rig.output)
    rig.catches_up()
    results.assign(
        [ck.TopicPartition(rig.output, each.partition, ck.OFFSET_END) for each in results.assignment()]
    )
    state, due = ck.Consumer({"bootstrap.servers": rig.broker.address, "group.id": "-"}), time.monotonic()

    def saved():
        """Messages in the state topic, nearly all of them models."""
        return state.get_watermark_offsets(ck.TopicPartition(rig.state, 0))[1]

    def flow_until(done):
        """Returns the times at which results came."""
        nonlocal due
        arrivals, asked = [], time.monotonic()
        while process.poll() is None:
            while due < time.monotonic():
                key, value = next(rig.stream)
                producer.produce(rig.input, value, key)
                due += 1 / PER_SECOND
            if results.consume(100_000, 0.005):
                arrivals.append(time.monotonic())
            if time.monotonic() > asked + 0.02:
                if done(arrivals):
                    return arrivals
                asked = time.monotonic()
        raise SystemExit(process.log)

    flow_until(lambda arrivals: arrivals and time.monotonic() > arrivals[0] + 1)
    before = flow_until(lambda arrivals: arrivals and time.monotonic() > arrivals[0] + 3)
    if saved() > keys // 2:
        raise SystemExit("the snapshot came too soon to be timed")
    during = flow_until(lambda _: saved() > keys)
    during += flow_until(lambda _: time.monotonic() > during[-1] + 5)  # Its end, and something to replay.

    process.crash()
    process = rig.start()
    flow_until(lambda _: "assigned partitions" in process.log)
    assigned = time.monotonic()
    resumed = flow_until(bool)[0] - assigned
    producer.flush(10)
    results.close()
    state.close()
    return np.diff(before).max(), np.diff(during).max(), resumed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--only", choices=["file", *CLIENTS])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), (options.keys // 20, options.keys)
        models = {keys: warm_models(folder, keys) for keys in sizes}
        print(
            "| Source | Keys | Pause with no snapshot, s | With one | After a kill, s |\n" + "|---" * 5 + "|"
        )
        if clients := [client for client in CLIENTS if options.only in (None, client)]:
            with Broker(folder, quick_start=False) as broker:
                for client, keys in product(clients, sizes):
                    with Rig(broker, client, Path(tempfile.mkdtemp(dir=folder)), partitions=1) as rig:
                        usual, pause, resumed = kafka_pauses(rig, models[keys], keys)
                    print(f"| {client} | {keys:,} | {usual:.2f} | {pause:.2f} | {resumed:.1f} |", flush=True)
        if options.only in (None, "file"):
            stream, pauses = points(options.keys), []
            for seconds in (3600, 2):
                with (path := folder / f"{seconds}.jsonl").open("wb") as file:
                    file.writelines(value + b"\n" for _, value in islice(stream, 15 * options.keys))
                pauses.append(file_pause(path, models[options.keys], seconds))
            print(f"| File | {options.keys:,} | {pauses[0]:.2f} | {pauses[1]:.2f} | |")


if __name__ == "__main__":
    main()
