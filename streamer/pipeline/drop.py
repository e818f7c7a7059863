"""The stage that leaves out the series which a rule drops."""

from collections.abc import Iterable

import numpy as np

from streamer.batch import Batch
from streamer.rows import only
from streamer.rulebook import Rulebook
from streamer.settings import Settings
from streamer.stage import Stage


class Drop(Stage):
    name = "drop"

    def __init__(self, settings: Settings) -> None:
        self._rules = Rulebook(settings)

    def process(self, batch: Batch) -> Iterable[Batch]:
        dropped = np.array([self._rules.find(key).profile.drop for key in batch.keys], np.bool_)
        return [only(batch, ~dropped[batch.key_index])]
