"""Operators' commands and new rules, for a local run. Each takes effect between two snapshots."""

import math
import time
from collections.abc import Callable

from streamer.control.controls import Controls
from streamer.control.mailbox import Mailbox
from streamer.pipeline.stages import Stages
from streamer.sources import Source

LOOK_SECONDS = 0.1


class FolderCommander:
    def __init__(self, source: Source, controls: Controls, stages: Stages, mailbox: Mailbox | None) -> None:
        self._source, self._controls, self._stages, self._mailbox = source, controls, stages, mailbox
        self._looked = -math.inf

    def serve(self, settle: Callable[[], None]) -> None:
        """Call it between batches. `settle` delivers all that was scored, and saves."""
        if (settings := self._source.settings) is not self._controls.settings:
            settle()
            self._controls.reload(settings)
            self._stages.reload(settings)
        if self._mailbox and time.monotonic() - self._looked >= LOOK_SECONDS:
            if self._mailbox.waiting():
                settle()
                self._mailbox.serve(self._controls, settle)
            self._looked = time.monotonic()
