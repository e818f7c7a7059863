"""The keys that have windows, each at a place in a table of records."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamer.windows.layout import KEY


class KeyPlaces:
    def __init__(self, names: Sequence[str | None] = (), records: NDArray = KEY[:0]) -> None:
        self.names, self.records = list(names), records.copy()
        self._places = {name: place for place, name in enumerate(names) if name is not None}
        self._free = [place for place, name in enumerate(names) if name is None]

    def __len__(self) -> int:
        return len(self._places)

    def places(self, names: Sequence[str]) -> NDArray[np.int64]:
        """A new name gets a place, which lasts until `tidy` unless an event brings it to life."""
        new = [name for name in names if name not in self._places]
        if (lacking := len(new) - len(self._free)) > 0:
            more = max(lacking, len(self.names) // 2)
            self._free += range(len(self.names), len(self.names) + more)
            self.names += [None] * more
            self.records = np.concatenate([self.records, KEY.repeat(more)])
        for name in new:
            self._places[name] = place = self._free.pop()
            self.names[place] = name
            self.records["code"][place] = (
                int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest()) + 1
            )
        return np.fromiter(map(self._places.__getitem__, names), np.int64, len(names))

    def named(self, places: NDArray[np.int64]) -> list[str]:
        return [self.names[place] or "" for place in places.tolist()]

    def tidy(self) -> None:
        """Free the places of keys that have gone."""
        alive = self.records["alive"]
        if np.count_nonzero(alive) < len(self._places):
            for name in [name for name, place in self._places.items() if not alive[place]]:
                self._free.append(place := self._places.pop(name))
                self.names[place] = None
