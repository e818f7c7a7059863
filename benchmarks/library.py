"""Points per second of the Python API, against other detectors' bare loops."""

import argparse
import time

import numpy as np
from rcf3 import OnlineIForest
from river.anomaly import HalfSpaceTrees

from streamer import Detector


def rate(work, points, count: int) -> float:
    """The best of three."""
    best = np.inf
    for _ in range(3):
        start = time.perf_counter()
        work(points)
        best = min(best, time.perf_counter() - start)
    return count / best


def forest_loop(rows) -> None:
    step = OnlineIForest(len(rows[0]), seed=0).update_and_score
    for row in rows:
        step(row)


def river_loop(model, rows) -> None:
    for row in rows:
        model.score_one(row)
        model.learn_one(row)


def report(title: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {title} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ours / theirs:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 8, 100, 1000])
    parser.add_argument("--values", type=int, default=8_000_000, help="points times width")
    options, random = parser.parse_args(), np.random.default_rng(0)
    print("| Call | Points/s | Peer | Its points/s | Ratio |\n" + "|---" * 5 + "|")
    for width in options.widths:
        count = options.values // max(width, 4)
        points = random.normal(size=(count, width))
        times = np.datetime64("2026-01-05", "us") + np.arange(count) * np.timedelta64(60, "s")
        theirs = rate(forest_loop, points[: count // 5].tolist(), count // 5)
        keys = np.arange(count) % 20
        for title, given in (("", {}), (", with times", {"times": times}), (", 20 keys", {"keys": keys})):
            ours = rate(lambda points, given=given: Detector().detect(points, **given), points, count)
            report(f"`detect`, width {width:,}{title}", ours, "OnlineIForest", theirs)
    rows = [dict(zip("abcdefgh", row, strict=True)) for row in random.random((20_000, 8)).tolist()]
    ours, theirs = (
        rate(lambda rows, kind=kind: river_loop(kind(), rows), rows, len(rows))
        for kind in (Detector, HalfSpaceTrees)
    )
    report("`score_one` + `learn_one`, width 8", ours, "HalfSpaceTrees", theirs)


if __name__ == "__main__":
    main()
