"""Writes the models as they were at one moment, a few at a time, while scoring goes on."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from streamer.batch import Batch
from streamer.detector.bank import Bank
from streamer.detector.table import NOWHERE, Table
from streamer.rows import take


class Snapshot:
    """It owes every model that had changed by its start, and writes one before that changes again.

    A store that cannot hold anything newer beside it gives `finish`, which must write and commit all of it.
    """

    def __init__(
        self,
        table: Table,
        write: Callable[[Mapping[str, bytes]], None],
        finish: Callable[[], None] | None = None,
    ) -> None:
        self._table, self._write, self._finish = table, write, finish
        for bank in table.banks.values():
            bank.owed[:], bank.changed[:] = bank.owed | bank.changed, False

    @property
    def owed_bytes(self) -> int:
        return sum(int(bank.owed.sum()) * bank.model_bytes for bank in self._table.banks.values())

    def split(self, batch: Batch, max_bytes: int) -> list[Batch]:
        """Parts that each have about so much to preserve, so that results keep coming."""
        places = self._table.find(batch.keys)
        banks = self._table.by_bank(places[places != NOWHERE])
        owed = sum(int(bank.owed[slots].sum()) * bank.model_bytes for bank, _, slots in banks)
        if (count := min(owed // max_bytes + 1, len(batch))) < 2:
            return [batch]
        parts = [take(batch, rows) for rows in np.array_split(np.arange(len(batch)), count)]
        parts[0].rejects = batch.rejects
        return parts

    def preserve(self, places: NDArray[np.int64]) -> None:
        """These models are about to change."""
        for bank, _, slots in self._table.by_bank(places):
            self._pay(bank, slots[bank.owed[slots]])

    def release(self, bank: Bank, slots: NDArray[np.int64]) -> None:
        """These models are about to leave memory for the store."""
        self._pay(bank, slots[bank.owed[slots]])
        if self._finish:
            self._finish()

    def advance(self, max_bytes: int) -> bool:
        """Write some models. Returns whether none is still owed."""
        for bank in self._table.banks.values():
            owed, count = np.flatnonzero(bank.owed), max(max_bytes // bank.model_bytes, 1)
            self._pay(bank, owed[:count])
            max_bytes -= len(owed) * bank.model_bytes
            if max_bytes < 0:
                return False
        return True

    def _pay(self, bank: Bank, slots: NDArray[np.int64]) -> None:
        if len(slots):
            self._write({bank.keys[slot]: self._table.export(bank, slot) for slot in slots.tolist()})
            bank.owed[slots] = False
