"""The sink that pages people."""

from streamer.batch import Results
from streamer.settings import Settings
from streamer.status import Status


class Notifier:
    """A sink that never blocks. Its memory is kept by partition, which is None for files and pipes."""

    def __init__(self, settings: Settings, status: Status | None = None) -> None:
        pass

    def write(self, results: Results) -> None:
        pass

    def flush(self) -> None:
        """Waits for nothing: what is undelivered is in `dump`."""

    def dump(self, partition: int | None) -> bytes:
        """Under 900 kB; empty with no receiver; cheap, and equal to the last, if nothing changed."""
        return b""

    def load(self, partition: int | None, blob: bytes | None) -> None:
        """Take a partition on, from its last dump if it has one."""

    def release(self, partition: int | None) -> None:
        """Forget a partition, which another process takes on."""

    def drain(self) -> None:
        """Give deliveries a bounded time to finish. Call it before the last `dump`."""

    def close(self) -> None:
        pass
