"""The online k-means and the map, after one pass, against scikit-learn's MiniBatchKMeans and MiniSom.

Usage: python -m benchmarks.clustering FOLDER   (of gzipped CSV files, whose `label` is left out)
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from minisom import MiniSom
from sklearn import cluster, metrics, preprocessing

from streamer import MiniBatchKMeans, SelfOrganisingMap

CLUSTERS, SIDE, SEEDS = 16, 5, range(3)


def gaps(model, points: np.ndarray) -> np.ndarray:
    model.learn_array(points)
    centres = [[centre[column] for column in range(points.shape[1])] for centre in model.centers.values()]
    return metrics.pairwise_distances_argmin_min(points, np.array(centres))[1]


def minisom_error(points: np.ndarray, seed: int) -> float:
    model = MiniSom(SIDE, SIDE, points.shape[1], random_seed=seed)
    model.train(points, len(points))
    return model.quantization_error(points)


def main() -> None:
    print("| Set | k-means cost over scikit-learn's | Map error over MiniSom's |\n|---|---|---|")
    for path in sorted(Path(sys.argv[1]).glob("*.csv.gz")):
        points = preprocessing.scale(pd.read_csv(path).drop(columns="label").to_numpy(float))
        cost = np.mean(
            [cluster.MiniBatchKMeans(CLUSTERS, random_state=seed).fit(points).inertia_ for seed in SEEDS]
        )
        error = np.mean([minisom_error(points, seed) for seed in SEEDS])
        ours = (
            (gaps(MiniBatchKMeans(CLUSTERS), points) ** 2).sum(),
            gaps(SelfOrganisingMap(SIDE, SIDE), points).mean(),
        )
        print(
            f"| {path.name.removesuffix('.csv.gz')} | {ours[0] / cost:.2f} | {ours[1] / error:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
