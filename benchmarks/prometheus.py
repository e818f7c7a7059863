"""Points per second of the whole `streamer run` process on the history in a real Prometheus.

Each series has a name of its own. The server shares the machine, and must be on the PATH with promtool.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.timing import STREAMER, generate, seconds
from tests.prometheus.servers import Prometheus, calm, minutes_ago


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=5000)
    parser.add_argument("--steps", type=int, default=300)
    series, steps = (options := parser.parse_args()).series, options.steps
    start, values = minutes_ago(steps + 300), {}
    with tempfile.TemporaryDirectory() as folder, closing(Prometheus(Path(folder))) as server:
        for n in range(series):
            values[f'metric_{n}{{job="app",tenth="{n % 10}"}}'] = calm(start, steps, seed=n)
        server.load(values)
        server.start()
        seconds([*STREAMER, "run", generate(Path(folder, "compile.jsonl"), 10)])
        span = ["--step", "1m", "--since", str(start), "--until", str(start + 60 * (steps - 1))]
        print("| Series | Points | Seconds | Points/s |\n|---|---|---|---|")
        for count, query in ((series // 10, '{tenth="0"}'), (series, '{job="app"}')):
            taken = seconds([*STREAMER, "run", server.url, "--query", query, *span])
            print(
                f"| {count:,} | {count * steps:,} | {taken:.1f} | {count * steps / taken:,.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
