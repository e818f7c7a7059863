"""Points per second of the whole `streamer run` process, against scripts on other detectors."""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import STREAMER, generate, seconds

RUN = [*STREAMER, "run", "--key", "key"]
# The slower peers get a share of the points, still enough for start-up not to count.
PEER_SHARES = {"OnlineIForest": 1, "HalfSpaceTrees": 1 / 3, "Forest": 1 / 10}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=3_000_000)
    parser.add_argument("--runs", type=int, default=3)
    points, runs = (options := parser.parse_args()).points, options.runs
    with tempfile.TemporaryDirectory() as name:
        folder, peers = Path(name), {}
        seconds(RUN, generate(folder / "compile.jsonl", 10))
        print("| Path | Points/s | Times " + " | Times ".join(PEER_SHARES) + " |\n" + "|---" * 5 + "|")
        for peer, share in PEER_SHARES.items():
            some = generate(folder / f"{peer}.jsonl", count := int(points * share))
            peers[peer] = count / seconds([sys.executable, "-m", "benchmarks.peer", peer], some)
            print(f"| {peer} script | {peers[peer]:,.0f} | | | |", flush=True)

        def row(title: str, count: int, command: list, stdin: Path | None = None) -> None:
            rate = count / seconds(command, stdin, runs)
            ratios = " | ".join(f"{rate / peer:.1f}" for peer in peers.values())
            print(f"| {title} | {rate:,.0f} | {ratios} |", flush=True)

        row("JSON Lines", points, RUN, folder / "OnlineIForest.jsonl")
        row("JSON Lines, a tenth as many", points // 10, RUN, folder / "Forest.jsonl")
        row("JSON Lines, with `--bands`", points, [*RUN, "--bands"], folder / "OnlineIForest.jsonl")
        row("CSV file", points, [*RUN, table := generate(folder / "points.csv", points)])
        pl.read_csv(table, try_parse_dates=True).write_parquet(folder / "points.parquet")
        row("Parquet file", points, [*RUN, folder / "points.parquet"])
        troubled = generate(folder / "troubled.jsonl", points, 8, 20, "--anomaly-share", "0.2")
        row("JSON Lines, every point an anomaly", points, [*RUN, "--threshold", "1e-3"], troubled)


if __name__ == "__main__":
    main()
