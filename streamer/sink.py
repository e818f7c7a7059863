"""What the pipeline expects of everything that receives results."""

from collections.abc import Mapping

from streamer.batch import Results


class Sink:
    """Each method does nothing until it is overridden."""

    def write(self, results: Results) -> None:
        """Take a batch. Blocking here slows the reading."""

    def flush(self) -> None:
        """Return once all that was written is delivered. State and offsets are saved only after this."""

    def marks(self) -> dict[str, bytes]:
        """Where each of its files ends now, by name. Asked after `flush`."""
        return {}

    def rewind(self, marks: Mapping[str, bytes]) -> None:
        """Take back what was written since these marks, as it is about to be written again."""

    def reopen(self) -> None:
        """Start again any file that has been moved away. Another thread may call it."""

    def close(self) -> None:
        pass
