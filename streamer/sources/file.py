"""A file, a named pipe or stdin."""

import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources.source import Source
from streamer.transport import STANDARD

if TYPE_CHECKING:
    from streamer.batch import Batch
    from streamer.formats.sample import Sample
    from streamer.sources.bookmarks import Bookmarks

log = logging.getLogger(__name__)


class FileSource(Source):
    """A file goes on from its bookmark. A pipe's position only tells the user where a run was cut short."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        stdin = settings.input.source == STANDARD
        path = Path("/dev/stdin" if stdin else settings.input.source).expanduser()
        self.name = "Standard input" if stdin else path.name
        self.finite, self.keyboard = os.path.isfile(path), stdin and os.isatty(0)  # noqa: PTH113 (never raises)
        self.pushed = not (self.finite or self.keyboard)
        self.position_name = "bookmarks" if self.finite else "unfinished"
        self._path = path
        self._bookmarks: Bookmarks | None = None

    def resume(self, position: bytes) -> bool:
        from streamer.sources.bookmarks import Bookmarks

        if not self.finite:
            return super().resume(position)
        try:
            with self._path.open("rb") as file:
                self._bookmarks = bookmarks = Bookmarks(position, file.fileno())
        except OSError as error:
            raise StreamerError(f"cannot read {self._path}: {error.strerror}") from None
        done = bookmarks.current.points.count
        self.position, self.resumed = bookmarks.dump(), done > 0
        if done:
            log.info("%s: going on after the %d points that the stored models have learned", self.name, done)
        return bookmarks.is_last

    def read(self, stop: threading.Event, *, follow: bool) -> Iterator["Batch"]:
        from streamer import formats

        bookmarks = self._bookmarks
        if self.position and not bookmarks:
            log.info("the last run stopped before its input ended; %s", self.position.decode())
        stream = formats.read(self.settings.input, stop, self.inferred_key)
        for batch in bookmarks.current.unread(stream) if bookmarks else stream:
            self.progress, self.inferred_key = stream.progress, stream.inferred_key
            if bookmarks:
                self.position = bookmarks.dump()
            elif len(batch):
                self.position = b"the models hold that input up to offset %d" % batch.offsets[-1]
            yield batch
        if not (stop.is_set() or bookmarks):
            self.position = b""

    def sample(self) -> "Sample":
        from streamer.formats import sample

        return sample.of_stream(self.settings.input)
