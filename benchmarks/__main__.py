"""Every speed benchmark in turn: `uv run --group bench python -m benchmarks`."""

import subprocess
import sys

for name in ("rate", "library", "growth", "formats", "latency", "memory", "kafka_rate", "pauses", "windows"):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
