"""Every speed benchmark in turn: `uv run --group bench python -m benchmarks`."""

import subprocess
import sys

for name in (
    *("rate", "keys", "library", "growth", "formats", "formats --whole", "latency", "memory"),
    *("prometheus", "kafka_rate", "pauses", "windows"),
):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{name}".split()], check=True)
