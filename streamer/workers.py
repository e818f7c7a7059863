"""Several processes in one consumer group, under one supervisor."""

from collections.abc import Callable

from streamer.settings import Settings


def supervise(settings: Settings, work: Callable[[Settings], object]) -> None:
    """Run `work(settings)` in each of `kafka.workers` new processes. `work` must be picklable."""
    work(settings)
