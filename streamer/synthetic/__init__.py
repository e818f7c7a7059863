"""Seeded test streams with labelled anomalies.

>>> frame = next(generate(Recipe(points=1000, features=2, keys=3)))
>>> frame.columns, frame.height
(['time', 'key', 'x1', 'x2', 'label'], 1000)
"""

import io
import math
import time
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl

from streamer.synthetic import events, series
from streamer.synthetic.recipe import Recipe

__all__ = ["Recipe", "encode", "generate", "paced"]

PACE_TICK_SECONDS = 0.01


def generate(recipe: Recipe) -> Iterator[pl.DataFrame]:
    """The stream in frames of bounded size. A shorter stream is the start of a longer one."""
    left = recipe.points
    for frame in (events if recipe.shape == "events" else series).frames(recipe):
        yield frame if left is None else frame.head(left)
        if left is not None and (left := left - frame.height) <= 0:
            return


def encode(frames: Iterable[pl.DataFrame], format: Literal["jsonl", "csv"] = "jsonl") -> Iterator[bytes]:
    """Each frame as whole lines of text. CSV starts with its header."""
    for number, frame in enumerate(frames):
        buffer = io.BytesIO()
        lines = frame.with_columns(_rfc3339(frame["time"]))
        if format == "csv":
            lines.write_csv(buffer, include_header=number == 0)
        else:
            lines.write_ndjson(buffer)
        yield buffer.getvalue()


def paced(
    frames: Iterable[pl.DataFrame], points_per_second: float, speed: float | None = None
) -> Iterator[pl.DataFrame]:
    """The same points in small frames, each held back until it is due.

    With `speed`, they are due by their own times, of which so many seconds pass in one.
    """
    began, sent, first = time.monotonic(), 0, None
    for frame in frames:
        for piece in frame.iter_slices(math.ceil(points_per_second * PACE_TICK_SECONDS)):
            first = first or piece["time"][0]
            due = (piece["time"][0] - first).total_seconds() / speed if speed else sent / points_per_second
            time.sleep(max(began + due - time.monotonic(), 0))
            yield piece
            sent += piece.height


def _rfc3339(times: pl.Series) -> pl.Series:
    """Formatting a time costs more than the rest of a line, so keys that share a step share the work."""
    distinct = times.unique(maintain_order=True).dt.replace_time_zone(None)
    return distinct.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").gather(times.rle_id())
