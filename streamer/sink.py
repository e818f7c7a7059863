"""What the pipeline expects of everything that receives results."""

from streamer.batch import Results


class Sink:
    """Each method does nothing until it is overridden."""

    def write(self, results: Results) -> None:
        """Take a batch. Blocking here slows the reading."""

    def flush(self) -> None:
        """Return once all that was written is delivered. State and offsets are saved only after this."""

    def close(self) -> None:
        pass
