"""Detection on labelled public data, whole and with each part taken out.

Usage: python -m benchmarks.detection DATA [--ablate]

DATA has the folders nab, servers, skab and tabular, each of gzipped CSV files with a `label` column
(1 anomalous, 0 normal, -1 unlabelled) and, if the rows are in time, a `timestamp` column.
"""

import argparse
import multiprocessing
import os
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

SLACK = 10  # Points by which an alert may miss a labelled incident and still catch it.
FALSE_ALERT_WEIGHT = 0.11  # NAB's standard profile.
NEVER = 1e9
COLUMNS = ("NAB score", "nab AP", "nab F1", "servers AP", "servers F1", "skab AP", "skab F1", "tabular AP")

# What each row takes out: views by their lanes, and constants with the values that turn a rule off.
ABLATIONS = {
    "k-means view": ((1,), {}),
    "Map view": ((2,), {}),
    "Both prototype views": ((1, 2), {"evidence.UNFAMILIAR_EACH": 0.0, "evidence.UNFAMILIAR_SHARE": 0.0}),
    "Value view": ((0,), {}),
    "Jump view": ((3,), {}),
    "Season and drift views": ((4, 6), {}),
    "Level view": ((5,), {}),
    "Roughness view": ((7,), {}),
    "Breadth": ((), {"evidence.BREADTH_BASE": NEVER}),
    "Echo": ((), {"evidence.ECHO_SHARE": 0.0}),
    "Allowance for white noise": ((), {"envelope.ALLOWANCES": (0.0,) * 8}),
    "Holding back": ((), {"episodes.RECURRING_AFTER": 0}),
    "Learning what recurs": ((), {"episodes.RECURRING_AFTER": int(NEVER)}),
}


def spans(labels: np.ndarray, counted_from: int) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(labels == 1, prepend=False, append=False)).reshape(-1, 2)
    return [(start, end) for start, end in changes.tolist() if end > counted_from]


def nab_points(alerts: np.ndarray, labels: np.ndarray, counted_from: int) -> float:
    """The raw score of Lavin and Ahmad (2015), above that of a detector that never alerts."""

    def curve(position: float) -> float:
        return -np.tanh(2.5 * position) if position <= 3 else -1.0

    windows, points = spans(labels, 0), 0.0
    for start, end in windows:
        if len(hits := alerts[(alerts >= max(start, counted_from)) & (alerts < end)]):
            points += 1 + curve((hits[0] - end) / (end - start)) / curve(-1)
    for alert in alerts[(alerts >= counted_from) & (labels[alerts] != 1)]:
        start, end = max((window for window in windows if window[1] <= alert), default=(0, 0))
        points += FALSE_ALERT_WEIGHT * (curve((alert - end + 1) / max(end - start - 1, 1)) if end else -1)
    return points


def measure(folder: Path) -> list[float]:
    from streamer import Detector

    precisions, caught, incidents, false, nab = [], 0, 0, 0, 0.0
    for path in sorted(folder.glob("*.csv.gz")):
        frame = pd.read_csv(path)
        labels = frame.pop("label").to_numpy()
        found, first = Detector().detect(frame), min(int(0.15 * len(labels)), 750)  # NAB's probation.
        counted = (labels >= 0) & (np.arange(len(labels)) >= first)
        if labels[counted].any():
            precisions.append(average_precision_score(labels[counted], np.nan_to_num(found.score[counted])))
        alerts = np.flatnonzero(found.firing)
        near = [(alerts >= start - SLACK) & (alerts < end + SLACK) for start, end in spans(labels, first)]
        caught, incidents = caught + sum(hits.any() for hits in near), incidents + len(near)
        false += (counted[alerts] & (sum(near) == 0)).sum()
        nab += nab_points(alerts, labels, first) if folder.name == "nab" else 0
    figures = [np.mean(precisions), 2 * caught / (caught + incidents + false)]
    return {"nab": [50 * nab / incidents, *figures], "tabular": figures[:1]}.get(folder.name, figures)


def row(data: Path, title: str, views: tuple[int, ...], constants: dict[str, object]) -> str:
    """Runs in a new process, because kernels take in the constants when they are compiled."""
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        from streamer.model import envelope, evidence

        envelope.GATES = tuple(NEVER if view in views else gate for view, gate in enumerate(envelope.GATES))
        evidence.RARITY_WEIGHTS = tuple(
            weight * (view not in views) for view, weight in enumerate(evidence.RARITY_WEIGHTS)
        )
        for path, value in constants.items():
            module, name = path.split(".")
            owner = import_module(f"streamer.model.{module}")
            assert hasattr(owner, name), path
            setattr(owner, name, value)
        nab, *others = (
            figure for suite in ("nab", "servers", "skab", "tabular") for figure in measure(data / suite)
        )
    return f"| {title} | {nab:.1f} | " + " | ".join(f"{figure:.3f}" for figure in others) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args()
    variants = {"Nothing": ((), {})} | (ABLATIONS if options.ablate else {})
    print("| Taken out | " + " | ".join(COLUMNS) + " |\n" + "|---" * (1 + len(COLUMNS)) + "|")
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        print(
            *pool.starmap(row, [(options.data, title, *variant) for title, variant in variants.items()], 1),
            sep="\n",
        )


if __name__ == "__main__":
    main()
