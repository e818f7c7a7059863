"""Times a point on a slow pipe, start-up once compiled and the first time, and `--help`.

Usage: python benchmarks/latency.py [--points 2000] [--runs 7]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time

STREAMER = [sys.executable, "-m", "streamer"]
FEATURES, KEYS = 8, 4
PAUSE_SECONDS = 0.005  # Between points, so that each finds the process asleep.
ANOMALY_SHARE = 0.02  # Enough that the 99th percentile includes explaining one.


def point(number: int, form: str) -> bytes:
    jump = 40 * (random.random() < ANOMALY_SHARE)
    fields = {"time": 1_767_225_600 + number, "host": f"web-{number % KEYS}"}
    fields |= {f"x{feature}": round(random.gauss(50 + jump, 2), 3) for feature in range(FEATURES)}
    if form == "jsonl":
        return f"{json.dumps(fields)}\n".encode()
    rows = [fields.values()] if number else [fields, fields.values()]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def round_trips(points: int, form: str) -> list[float]:
    """Seconds from writing each line to reading its answer. The first waits for start-up, so is left out."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    seconds = []
    with subprocess.Popen([*STREAMER, "run", "--key", "host"], **pipes) as process:
        for number in range(points + 1):
            line, start = point(number, form), time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            answer = process.stdout.readline()
            seconds.append(time.perf_counter() - start)
            assert json.loads(answer)["offset"] == number
            time.sleep(PAUSE_SECONDS)
    return seconds[1:]


def whole_process(arguments: list[str], runs: int) -> float:
    """The median time from start to exit, with one point to score."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run([*STREAMER, *arguments], input=point(0, "jsonl"), capture_output=True, check=True)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    random.seed(0)
    for form in ("jsonl", "csv"):  # These also compile the kernels, if need be.
        cuts = statistics.quantiles(round_trips(arguments.points, form), n=100)
        print(f"Slow pipe, {form:<6} p50 {cuts[49] * 1e3:.2f} ms, p99 {cuts[98] * 1e3:.2f} ms")
    print(f"run, one point    {whole_process(['run'], arguments.runs):.2f} s")
    print(f"--help            {whole_process(['--help'], arguments.runs):.2f} s")
    print(f"run --help        {whole_process(['run', '--help'], arguments.runs):.2f} s")
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        print(f"run, compiling    {whole_process(['run'], 1):.1f} s")


if __name__ == "__main__":
    main()
