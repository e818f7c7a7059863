"""Shows that `streamer run` holds its memory flat, with state, bad records and ever new keys.

Usage: python benchmarks/memory.py [--points 50000000]
Exits 1 if the last third of the run needs over 10% more memory than the second.
"""

import argparse
import os
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
import psutil

BLOCK = 50_000
STEADY_KEYS, FEATURES = 20, 8
ONE_OFF_SHARE = 0.002  # Of points: each has a key never seen again, so that the cap is at work.
ANOMALY_SHARE = 0.001
ALLOWED_GROWTH = 1.1


def block(start: int, random: np.random.Generator) -> bytes:
    offsets = np.arange(start, start + BLOCK)
    values = random.normal(50, 2, (BLOCK, FEATURES)) + 40 * (random.random((BLOCK, 1)) < ANOMALY_SHARE)
    hosts = np.where(random.random(BLOCK) < ONE_OFF_SHARE, STEADY_KEYS + offsets, offsets % STEADY_KEYS)
    frame = pl.from_numpy(values.round(3)).with_columns(
        time=1_767_225_600 + offsets // STEADY_KEYS, host="web-" + pl.Series(hosts).cast(pl.String)
    )
    return frame.write_ndjson().encode() + b"{broken\n"


def measure(points: int, cap_mib: int) -> np.ndarray:
    """Resident MiB after each block."""
    env = os.environ | {
        "STREAMER_STATE_MAX_MEMORY_MIB": str(cap_mib),
        "STREAMER_MONITORING_LOG_LEVEL": "error",
    }
    random, samples = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as state:
        command = [sys.executable, "-m", "streamer", "run", "--key", "host", "--state", state]
        with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=env) as process:
            for start in range(0, points, BLOCK):
                process.stdin.write(block(start, random))
                samples.append(process.memory_info().rss / 2**20)
        if process.returncode:
            sys.exit(f"streamer run ended with {process.returncode}")
    return np.array(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=50_000_000)
    parser.add_argument("--cap-mib", type=int, default=16, help="state.max_memory_mib")
    arguments = parser.parse_args()
    samples = measure(max(arguments.points, 10 * BLOCK), arguments.cap_mib)

    print(f"{'Points':>12}  Peak MiB")
    for tenth in np.array_split(np.arange(len(samples)), 10):
        print(f"{(tenth[-1] + 1) * BLOCK:>12,}  {samples[tenth].max():8.0f}")
    _, second, last = (third.max() for third in np.array_split(samples, 3))
    print(f"The last third's peak is {last / second:.1%} of the second's.")
    sys.exit(int(last > ALLOWED_GROWTH * second))


if __name__ == "__main__":
    main()
