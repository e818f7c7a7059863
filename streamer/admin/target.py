"""What `streamer models` expects of a place where models are kept."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from msgspec.structs import replace

from streamer.control.command import Command, Journal, Receipt
from streamer.settings import Settings
from streamer.settings.detection import FeatureSettings
from streamer.state import record

Receipts = dict[int | None, Receipt | None]  # By partition; None where there is none yet.


class Target(Protocol):
    def send(self, command: Command, seconds: float) -> Receipts:
        """Wait that long at most. A command that is not answered takes effect later."""

    def refresh(self) -> bool:
        """Ask a running detector to save. False if what is stored may be behind."""

    def read(self) -> Iterator[tuple[Journal, dict[str, bytes]]]:
        """All the records, a few at a time."""

    def close(self) -> None: ...


def fitted(settings: Settings, chunks: Iterable[Mapping[str, bytes]]) -> Settings:
    """With the settings that these records were built with, so that nobody has to repeat them."""
    shape: record.Shape = {}
    counters: set[str] = set()
    for records in chunks:
        for key, data in records.items():
            shape = record.decode(data, key).shape
            counters.update(shape["features.*.counter"])
    model = {name.removeprefix("model."): value for name, value in shape.items() if name.startswith("model.")}
    features = {glob.escape(name): FeatureSettings(counter=True) for name in counters}
    return replace(settings, model=replace(settings.model, **model), features=features, keys={})
