"""What windows need of the decoder: text as numbers, so that events travel like any other points."""

import zlib
from collections.abc import Iterator, Sequence

import crc32c
import numpy as np
import polars as pl

from streamer.formats.assembly import keying
from streamer.formats.assembly.batching import Values
from streamer.formats.points import Parsed
from streamer.formats.times import Times
from streamer.settings.input import Input
from streamer.settings.measures import Condition

MOST_LATE = 0.25  # A file with a larger share of late events was not written in order of time.
NO_TIME = "the record has no time, which a window needs; name its field with --time"


def text_values(points: Parsed, settings: Input) -> Iterator[Values]:
    """A hash for each distinct count, and a 1 where a condition on text is met."""
    for column, measure in {
        each.column: each for each in settings.parsed_measures if each.reads_text
    }.items():
        texts, places = keying.of_field(points, measure.field)
        present = np.fromiter(map(bool, texts), np.bool_, len(texts))
        if measure.condition:
            numbers, present = (
                np.ones(len(texts)),
                present & _meet(pl.Series(texts, dtype=pl.String), measure.condition),
            )
        else:
            numbers = _hashes(texts)
        rows = np.flatnonzero(present[places])
        yield Values([column], np.zeros(len(rows), np.int32), rows, numbers[places[rows]])


def mostly_in_order(times: Times, settings: Input) -> bool:
    """Whether windows can take these events as they come. A few wild times make no others late."""
    times = times[~np.isnat(times)].view(np.int64)
    reached = pl.Series(times).rolling_min(4, min_samples=1).cum_max().to_numpy()
    late = int(np.count_nonzero(reached - times > settings.lateness_seconds * 1e6))
    return late <= MOST_LATE * len(times)


def _meet(texts: pl.Series, condition: Condition) -> np.ndarray:
    wanted = str(condition.value)
    met = texts.str.contains(wanted, literal=True) if "~" in condition.operator else texts == wanted
    return met.to_numpy() != condition.operator.startswith("!")


def _hashes(texts: Sequence[str]) -> np.ndarray:
    """52 bits, which a float holds exactly. They are stored, so they must be the same in every version."""
    encoded = list(map(str.encode, texts))
    high, low = (np.fromiter(map(crc, encoded), np.int64, len(texts)) for crc in (crc32c.crc32c, zlib.crc32))
    return (high >> 12 << 32 | low).astype(np.float64)
