"""Detection on labelled public data, whole and with each part taken out.

Usage: python -m benchmarks.detection DATA [--ablate]

DATA has a folder for each suite, of gzipped CSV files with a `label` column (1 anomalous, 0 normal,
-1 unlabelled) and, if the rows are in time, a `timestamp` column. For each row of the ablation, the
weights are trained again without that part's inputs.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from streamer.batch import ESCALATED, FIRING
from streamer.model import context, network, pooling, signals
from streamer.model.lanes import WIDTH
from streamer.model.plan import Weights
from streamer.model.work import GAUGE_INPUTS, MAIN_INPUTS
from training import examples
from training.recipe import Omission, train

SLACK = 10  # Points by which an alert may miss a labelled incident and still catch it.
FALSE_ALERT_WEIGHT = 0.11  # NAB's standard profile.
ABLATION_STREAMS = 4000


def measures_of(*lanes: int, gauge: int = 0) -> tuple[int, ...]:
    starts = range(0, MAIN_INPUTS if gauge else GAUGE_INPUTS, WIDTH)
    return tuple(gauge * GAUGE_INPUTS + at + lane for at in starts for lane in lanes)


ABLATIONS = {
    "Nothing": Omission(),
    "The prototypes": Omission(
        (
            *measures_of(signals.CLUSTER),
            *measures_of(signals.SHAPE, signals.ODD_SHAPE, gauge=1),
            context.SHAPE_MASS,
        ),
        (*measures_of(signals.CENTRE, signals.CROWD, signals.MAP), *pooling.PLACE),
    ),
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


def measure(folder: Path, weights: Weights) -> str:
    """AUC-PR and incident F1, or alerts a week where nothing is labelled anomalous."""
    precisions, caught, incidents, false, nab, weeks = [], 0, 0, 0, 0.0, 0.0
    for path in sorted(folder.glob("*.csv.gz")):
        frame = pd.read_csv(path)
        labels, stamps = (
            frame.pop("label").to_numpy(),
            frame.pop("timestamp") if "timestamp" in frame else None,
        )
        times = np.full(len(frame), "NaT", "datetime64[us]")
        if stamps is not None:
            times = pd.to_datetime(stamps, unit="s" if stamps.dtype.kind in "if" else None).to_numpy(
                times.dtype
            )
            weeks += np.ptp(times) / np.timedelta64(1, "W")
        _, found = examples.run(frame.to_numpy(float), times, weights, kept_rows=1)
        first = min(int(0.15 * len(labels)), 750)  # NAB's probation.
        counted = (labels >= 0) & (np.arange(len(labels)) >= first)
        if labels[counted].any():
            precisions.append(average_precision_score(labels[counted], np.nan_to_num(found.score[counted])))
        alerts = np.flatnonzero(np.isin(found.alert, (FIRING, ESCALATED)))
        near = [(alerts >= start - SLACK) & (alerts < end + SLACK) for start, end in spans(labels, first)]
        caught, incidents = caught + sum(hits.any() for hits in near), incidents + len(near)
        false += (counted[alerts] & (sum(near) == 0)).sum()
        nab += nab_points(alerts, labels, first) if folder.name == "nab" else 0
    if not incidents:
        return f"{false / weeks:.2f} a week"
    text = f"{np.mean(precisions):.2f} / {2 * caught / (caught + incidents + false):.2f}"
    return {"nab": f"{text}; {50 * nab / incidents:.0f}", "tabular": text[:4]}.get(folder.name, text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args()
    suites = sorted(path for path in options.data.iterdir() if path.is_dir())
    print(
        "| Taken out | "
        + " | ".join(suite.name for suite in suites)
        + " |\n"
        + "|---" * (1 + len(suites))
        + "|"
    )
    for title, omission in ABLATIONS.items() if options.ablate else [("As shipped", None)]:
        weights = network.trained() if omission is None else train(ABLATION_STREAMS, 0, omission)
        print(f"| {title} | " + " | ".join(measure(suite, weights) for suite in suites) + " |", flush=True)


if __name__ == "__main__":
    main()
