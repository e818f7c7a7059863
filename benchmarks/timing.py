"""Timing whole processes on generated files."""

import subprocess
import sys
import time
from pathlib import Path

STREAMER = [sys.executable, "-m", "streamer"]


def generate(path: Path, points: int, features: int = 8, keys: int = 20, *options: str) -> Path:
    """Seasonal series with labelled anomalies, in the format of the path's suffix."""
    sizes = ["--points", points, "--features", features, "--keys", keys]
    subprocess.run(
        [*STREAMER, "generate", *map(str, sizes), *options, "--to", path], check=True, capture_output=True
    )
    return path


def seconds(command: list, stdin: Path | None = None, runs: int = 1) -> float:
    """The best time from start to exit. The output is read through a pipe, and dropped."""
    times = []
    for _ in range(runs):
        with (stdin or Path("/dev/null")).open("rb") as source:
            start = time.perf_counter()
            with subprocess.Popen(
                command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as process:
                subprocess.run(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL, check=True)
            times.append(time.perf_counter() - start)
        if process.returncode:
            raise SystemExit(f"{command} ended with {process.returncode}")
    return min(times)
