"""A file, a named pipe or stdin."""

import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.settings import Settings
from streamer.sources.source import Source
from streamer.transport import STANDARD

if TYPE_CHECKING:
    from streamer.batch import Batch
    from streamer.formats.sample import Sample

log = logging.getLogger(__name__)


class FileSource(Source):
    """It is always read from its start. The position only tells the user where a run was cut short."""

    position_name = "unfinished"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        stdin = settings.input.source == STANDARD
        path = Path("/dev/stdin" if stdin else settings.input.source).expanduser()
        self.name = "Standard input" if stdin else path.name
        self.finite, self.keyboard = os.path.isfile(path), stdin and os.isatty(0)  # noqa: PTH113 (never raises)

    def read(self, stop: threading.Event, *, follow: bool) -> Iterator["Batch"]:
        from streamer import formats

        if self.position:
            log.info("the last run stopped before its input ended; %s", self.position.decode())
        stream = formats.read(self.settings.input, stop, self.inferred_key)
        for batch in stream:
            self.progress, self.inferred_key = stream.progress, stream.inferred_key
            if len(batch):
                self.position = b"the models hold that input up to offset %d" % batch.offsets[-1]
            yield batch
        if not stop.is_set():
            self.position = b""

    def sample(self) -> "Sample":
        from streamer.formats import sample

        return sample.of_stream(self.settings.input)
