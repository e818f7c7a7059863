"""Score, then learn, point by point."""

from typing import Any

import numpy as np

from streamer.batch import FIRING, RESOLVED, Verdicts
from streamer.model.compile import entry, kernel
from streamer.model.layout import WARM_UP, Models


@kernel
def _nearest(prototypes: Any, features: Any, point: Any) -> tuple[int, float]:
    best, least = 0, np.inf
    for k in range(prototypes.shape[1]):
        distance = 0.0
        for j in range(len(point)):
            distance += (point[j] - prototypes[j, k]) ** 2 / (features[j].variance + 1e-18)
        if distance < least:
            best, least = k, distance
    return best, least


@entry
def score_rows(
    models: Models,
    rules: Any,
    rows: Any,
    slots: Any,
    columns: Any,
    values: Any,
    times: Any,
    out: Verdicts,
    point: Any,
) -> None:
    threshold, resolve_after, frozen, map_columns = rules
    opened_time = out.opened_time.view(np.int64)
    for i in range(len(rows)):
        row, slot = rows[i], slots[i]
        head, features = models.head[slot], models.features[slot]
        centres, grid, masses = models.centres[slot], models.map[slot], models.masses[slot]
        present = 0
        for j, column in enumerate(columns):
            missing = column < 0 or not np.isfinite(values[row, column])
            point[j] = features[j].mean if missing else values[row, column]
            present += not missing
        out.opened_point[row], opened_time[row] = head.opened_point, head.opened_time
        if not present:
            continue
        cluster, novelty = _nearest(centres, features, point)
        cell, rarity = _nearest(grid, features, point)
        head.points += 1
        if head.points > WARM_UP:
            score = round(2.7 * np.log10(1 + (novelty + rarity) / (present + 1)), 3)
            out.score[row], out.cluster[row], out.cell[row] = score, cluster, cell
            out.anomaly[row] = score >= threshold
            worst, most, total = 0, -1.0, 1e-30
            for j, column in enumerate(columns):
                term = (point[j] - features[j].mean) ** 2 / (features[j].variance + 1e-18)
                total += term
                if term > most:
                    worst, most = j, term
                if len(out.expected) and column >= 0:
                    out.observed[row, column], out.expected[row, column] = (
                        values[row, column],
                        features[j].mean,
                    )
            head.calm = 0 if out.anomaly[row] else head.calm + 1
            if out.anomaly[row]:
                out.why_feature[row, 0], out.why_feature[row, 1] = columns[worst], -1
                out.why_feature[row, 2] = -1
                out.why_value[row, 0], out.why_expected[row, 0] = point[worst], features[worst].mean
                out.why_share[row, 0] = most / total
                if not head.opened_point:
                    head.opened_point = out.opened_point[row] = head.points
                    head.opened_time = opened_time[row] = times[row]
                    out.alert[row] = FIRING
            elif head.opened_point and head.calm >= resolve_after:
                head.opened_point, out.alert[row] = 0, RESOLVED
        if frozen:
            continue
        if head.points <= len(masses):
            cluster = head.points - 1
        masses[cluster] = min(masses[cluster] + 1, 500)
        models.hits[slot, cell] += 1
        head.error += (rarity - head.error) / min(head.points, 1000)
        for j in range(len(point)):
            feature = features[j]
            feature.count = min(feature.count + 1, 2000)
            gap = point[j] - feature.mean
            feature.mean += gap / feature.count
            feature.variance += (gap * (point[j] - feature.mean) - feature.variance) / feature.count
            centres[j, cluster] += (point[j] - centres[j, cluster]) / masses[cluster]
            for k in range(grid.shape[1]):
                apart = (k // map_columns - cell // map_columns) ** 2 + (
                    k % map_columns - cell % map_columns
                ) ** 2
                grid[j, k] += (point[j] - grid[j, k]) * max(1 / head.points, 0.02 * np.exp(-apart))
