"""Which series each point belongs to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Messages
from streamer.formats import keys
from streamer.formats.points import Points, Rows, factorise, pick

MAX_KEY_CHARACTERS = 4096


class Keys(NamedTuple):
    distinct: list[str]  # "" stands for no key.
    places: NDArray[np.int32]  # Each point's.

    def absent(self) -> NDArray[np.bool_]:
        return self.places == (self.distinct.index("") if "" in self.distinct else -1)

    def of(self, rows: Rows) -> "Keys":
        if len(rows) == len(self.places):
            return self
        used, places = np.unique(self.places[rows], return_inverse=True)
        return Keys(pick(self.distinct, used), places.astype(np.int32))


def from_payloads(points: Points, fields: tuple[str, ...]) -> Keys:
    """By the key `fields`, refusing a point that has none of them; or else by the format's own rule."""
    if not fields:
        if points.series is None:
            return Keys([""], np.zeros(len(points.records), np.int32))
        return Keys(*factorise([key or "" for key in points.series]))
    parts = [_texts(points, field) for field in fields]
    if len(parts) == 1:
        found = Keys(*factorise(parts[0]))
    else:
        distinct, places = factorise(list(zip(*parts, strict=True)))
        found = Keys(list(map(keys.joined, distinct)), places)
    detail = f"the record has no {' or '.join(fields)}, which input.key names"
    points.refuse(np.flatnonzero(found.absent()), "no_key", detail)
    return found


def with_kafka_keys(own: Keys, points: Points, messages: Messages) -> Keys:
    """A point with no key of its own takes its message's."""
    distinct, places = factorise(messages.keys)
    texts = own.distinct + [(key or b"").decode(errors="backslashreplace") for key in distinct]
    chosen = np.where(own.absent(), len(own.distinct) + places[points.records], own.places)
    return Keys(*factorise(pick(texts, chosen)))


def refuse_long(found: Keys, points: Points) -> None:
    if max(map(len, found.distinct), default=0) > MAX_KEY_CHARACTERS:
        long = np.array([len(key) > MAX_KEY_CHARACTERS for key in found.distinct])[found.places]
        detail = f"the key is over {MAX_KEY_CHARACTERS:,} characters long"
        points.refuse(np.flatnonzero(long), "key_too_long", detail)


def _texts(points: Points, field: str) -> list[str]:
    texts = np.full(len(points.records), "", object)
    for column in points.columns:
        if column.name == field:
            cells = column.cells()
            if (kinds := set(map(type, cells))) != {str}:
                cells = list(map(str if kinds == {int} else keys.text, cells))
            if len(cells) == len(texts):
                return cells
            texts[column.rows] = cells
    return texts.tolist()
