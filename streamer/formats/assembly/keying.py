"""Which series each point belongs to."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.batch import Messages, Numbering
from streamer.formats import keys
from streamer.formats.assembly.batching import Heads, Values
from streamer.formats.points import Parsed

MAX_KEY_CHARACTERS = 4096

_WHOLE = re.compile(r"^(-?\d+)\.0$")


class Keys(NamedTuple):
    distinct: list[str]  # "" stands for no key.
    places: NDArray[np.int32]  # Each point's.

    @classmethod
    def of(cls, texts: list[str], places: NDArray[np.int32]) -> "Keys":
        """From texts that may repeat."""
        distinct, new_places = Numbering.of(texts)
        return cls(distinct, new_places[places])

    def absent(self) -> NDArray[np.bool_]:
        return self.places == (self.distinct.index("") if "" in self.distinct else -1)


def from_payloads(points: Parsed, fields: tuple[str, ...]) -> Keys:
    """By the key `fields`, refusing a point that has none of them; or else by the format's own rule."""
    if not fields:
        if points.series is None:
            return Keys([""], np.zeros(len(points.records), np.int32))
        return Keys(*Numbering.of([series.key for series in points.series]))
    found, *more = parts = [of_field(points, field) for field in fields]
    if more:
        rows, places = Numbering.of(list(zip(*(part.places.tolist() for part in parts), strict=True)))
        texts = [[part.distinct[place] for part, place in zip(parts, row, strict=True)] for row in rows]
        found = Keys(list(map(keys.joined, texts)), places)
    detail = f"the record has no {' or '.join(fields)}, which input.key names"
    points.refuse(np.flatnonzero(found.absent()), "no_key", detail)
    return found


def of_field(points: Parsed, field: str) -> Keys:
    texts, places = [""], np.zeros(len(points.records), np.int32)
    for column in points.columns:
        if column.name == field:
            cells = column.cells()
            nested = cells and isinstance(cells[0], dict | list)
            distinct, its_places = Numbering.of(list(map(keys.text, cells)) if nested else cells)
            places[column.rows] = its_places + len(texts)
            texts += map(str.strip if set(map(type, distinct)) == {str} else keys.text, distinct)
    if not points.typed and ".0\n" in "\n".join([*texts, ""]):  # A table's 7.0 is JSON's 7.0.
        texts = [_WHOLE.sub(r"\1", text) for text in texts]
    return Keys.of(texts[1:], places - 1) if places.all() else Keys.of(texts, places)


def with_kafka_keys(own: Keys, points: Parsed, messages: Messages, text: Callable[[bytes], str]) -> Keys:
    """A point with no key of its own takes its message's."""
    absent = own.absent()
    wanted = np.zeros(len(messages.keys), np.bool_)
    wanted[points.records[absent]] = True
    distinct, places = Numbering.of(messages.keys)
    needed = np.isin(np.arange(len(distinct)), places[wanted]).tolist()
    texts = [text(key) if key and need else "" for key, need in zip(distinct, needed, strict=True)]
    chosen = np.where(absent, len(own.distinct) + places[points.records], own.places)
    return Keys.of(own.distinct + texts, chosen)


def refuse_long(found: Keys, points: Parsed) -> None:
    if max(map(len, found.distinct), default=0) > MAX_KEY_CHARACTERS:
        long = np.array([len(key) > MAX_KEY_CHARACTERS for key in found.distinct])[found.places]
        detail = f"the key is over {MAX_KEY_CHARACTERS:,} characters long"
        points.refuse(np.flatnonzero(long), "key_too_long", detail)


def mixing(points: Parsed, heads: Heads, values: Values) -> str | None:
    """A complaint, if two of an agent's series give one key the same feature at the same time."""
    if points.series is None:
        return None
    own = Keys(*Numbering.of([series.key for series in points.series]))
    by_point = {"key": heads.key_index, "time": heads.times, "series": own.places}
    frame = pl.DataFrame(
        {name: part[values.rows] for name, part in by_point.items()} | {"name": values.places}
    )
    groups = frame.drop_nulls().group_by("key", "time", "name").agg(pl.col("series").unique().sort())
    for key, _, name, series in groups.filter(pl.col("series").list.len() > 1).sort("key", "name").rows():
        if heads.keys[key]:
            return (
                f"input.key puts {values.names[name]!r} of both {own.distinct[series[0]]!r} and "
                f"{own.distinct[series[1]]!r} in the model of {heads.keys[key]!r}; "
                "add the tags that tell them apart to --key, or leave it out"
            )
    return None
