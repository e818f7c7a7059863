"""Results with known verdicts, so that tests of their display do not depend on the model."""

import numpy as np

from streamer.batch import FIRING, MAX_REASONS, RESOLVED, Batch, Results, Verdicts

CALM_POINTS = 3


def made_up(scores, key_index=None, keys=("",), feature="cpu"):
    """Scores of 4 and more are anomalies, whose value is ten times the score."""
    scores, rows = np.array(scores, float), len(scores)
    key_index = np.zeros(rows, np.int32) if key_index is None else np.array(key_index, np.int32)
    alert, opened = np.zeros(rows, np.int8), np.zeros(rows, np.int64)
    for key in range(len(keys)):
        since = calm = 0
        for point, row in enumerate(np.flatnonzero(key_index == key), 1):
            calm = 0 if scores[row] >= 4 else calm + 1
            if not since and not calm:
                since, alert[row] = point, FIRING
            opened[row] = since
            if since and calm == CALM_POINTS:
                since, alert[row] = 0, RESOLVED
    times, values = np.full(rows, "NaT", "datetime64[us]"), 10 * scores[:, None]
    why = np.ones((rows, MAX_REASONS))
    places, cause = np.zeros(rows, np.int16), (alert == RESOLVED).astype(np.int8)
    verdicts = Verdicts(
        *(scores, scores >= 4, scores >= 4, alert, cause, opened, times, places, places),
        *(np.tile([0, -1, -1], (rows, 1)), why * values, why * 5, why, np.zeros_like(why, np.int8)),
        *(values, values, values - 1, values + 1),
    )
    return Results(Batch(np.arange(rows), times, keys, key_index, (feature,), values), verdicts)


def in_parts(results, size):
    batch, verdicts = results
    for start in range(0, len(batch), size):
        at = slice(start, start + size)
        part = Batch(
            batch.offsets[at],
            batch.times[at],
            batch.keys,
            batch.key_index[at],
            batch.features,
            batch.values[at],
        )
        yield Results(part, Verdicts._make(column[at] for column in verdicts))
