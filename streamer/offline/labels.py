"""Labels as people write them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Batch
from streamer.errors import StreamerError

ANOMALOUS, NORMAL, UNLABELLED, EMPTY = 1, 0, -1, -2
SPELLINGS = {
    ANOMALOUS: ("1", "true", "t", "yes", "y", "anomaly", "anomalous"),
    NORMAL: ("0", "false", "f", "no", "n", "normal"),
    UNLABELLED: ("-1", "?", "unknown"),
    EMPTY: ("", "null", "none", "nan", "na", "n/a"),
}
MEANINGS = {spelling: meaning for meaning, spellings in SPELLINGS.items() for spelling in spellings}


def of(batch: Batch, name: str) -> NDArray[np.int8]:
    if batch.kept is None or name not in batch.kept:
        return np.full(len(batch), EMPTY, np.int8)
    return parse(batch.kept[name], batch.offsets)


def parse(column: pl.Series, offsets: NDArray[np.int64]) -> NDArray[np.int8]:
    """`column` holds each label's JSON text, as a batch's kept fields do."""
    written = column.fill_null("")
    distinct = written.unique()
    tidy = distinct.str.strip_chars('" ').str.to_lowercase().str.replace(r"^(-?\d)[.,]0*$", "${1}")
    meanings = tidy.replace_strict(MEANINGS, default=None, return_dtype=pl.Int8)
    labels = written.replace_strict(distinct, meanings)
    if labels.has_nulls():
        row = labels.is_null().arg_true()[0]
        raise StreamerError(
            f"the label {column.name!r} is {written[row][:80]} at offset {offsets[row]}; "
            "use 1 or true for an anomaly, 0 or false for a normal point, and -1 or nothing for unlabelled"
        )
    return labels.to_numpy()


def settle(labels: NDArray[np.int8], name: str, empty_is_normal: bool) -> NDArray[np.int8]:
    """Decide what empty labels mean, and refuse a set that nothing could be measured on."""
    if (labels == EMPTY).all():
        raise StreamerError(
            f"--label is {name!r}, but no record has a value there; `streamer check` lists the fields"
        )
    labels = np.where(labels == EMPTY, NORMAL if empty_is_normal else UNLABELLED, labels).astype(np.int8)
    if not (labels == NORMAL).any():
        raise StreamerError(
            f"no point is labelled normal in {name!r} (-1 and empty mean unlabelled), so no alert could be "
            "false; label normal points 0, or add --empty-is-normal if only the anomalies are marked"
        )
    return labels
