"""Points per second of `streamer run` on a pipe once all its keys have warmed up: many keys against 20.

Points are a day apart, which makes the warm-up as short as it can be. It is not timed.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.timing import STREAMER, generate
from streamer.model.pace import LEAST_WARM_UP

FEW = 20


def warm_rate(path: Path, warm_up: int) -> float:
    """From the first read that passes `warm_up` results, to the last."""
    roomy, done, reads = os.environ | {"STREAMER_STATE_MAX_MEMORY_MIB": "65536"}, 0, []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        path.open("rb") as source,
        subprocess.Popen([*STREAMER, "run", "--key", "key"], stdin=source, env=roomy, **pipes) as process,
    ):
        while data := process.stdout.read(2**20):
            if done >= warm_up and not reads and json.loads(data.split(b"\n", 2)[1])["score"] is None:
                raise SystemExit("the keys had not warmed up")
            if done >= warm_up:
                reads.append((done, time.perf_counter()))
            done += data.count(b"\n")
    if process.returncode:
        raise SystemExit(f"the run ended with {process.returncode}")
    return (reads[-1][0] - reads[0][0]) / (reads[-1][1] - reads[0][1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=8)
    parser.add_argument("--points", type=int, default=1_000_000, help="after the warm-up")
    options, rates = parser.parse_args(), []
    print(f"| Keys of {options.features} features | Points/s | Of {FEW} keys |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for keys in (FEW, options.keys):
            warm_up, path = keys * (LEAST_WARM_UP + 2), Path(folder, f"{keys}.jsonl")
            generate(path, warm_up + options.points, options.features, keys, "--step-seconds", "86400")
            rates.append(warm_rate(path, warm_up))
            print(f"| {keys:,} | {rates[-1]:,.0f} | {rates[-1] / rates[0]:.0%} |", flush=True)


if __name__ == "__main__":
    main()
