"""The steps between decoding and scoring. Both loops and the offline commands run them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.pipeline.drop import Drop
from streamer.pipeline.intervals import Intervals
from streamer.settings import Settings
from streamer.stage import Stage


def configured(settings: Settings) -> list[Stage]:
    """The stages that the settings ask for, in order."""
    drop: list[Stage] = [Drop(settings)] if any(rule.drop for rule in settings.keys.values()) else []
    if not settings.input.window:
        return [*drop, Intervals()]
    if settings.prometheus.query:
        raise StreamerError("input.window is for events; a query's points are as far apart as its --step")
    if settings.input.keep:
        raise StreamerError(
            "input.keep copies a record's fields, but a window has many records; leave one out"
        )
    from streamer.windows.stage import Windows

    return [*drop, Intervals(), Windows(settings), *drop]  # Again, or a dropped key would count as silent.


class Stages:
    """The configured stages as one, going on from an earlier `dump`."""

    def __init__(self, settings: Settings, stored: bytes | None = None) -> None:
        self._start(settings, stored)

    def reload(self, settings: Settings) -> None:
        """Go on under new rules."""
        self._start(settings, self.dump())

    def _start(self, settings: Settings, stored: bytes | None) -> None:
        self._stages = configured(settings)
        states = msgspec.msgpack.decode(stored, type=dict[str, bytes]) if stored else {}
        for stage in self._stages:
            if stage.name in states:
                stage.load(states.pop(stage.name))
        if unused := ", ".join(name for name, state in states.items() if state):
            raise StreamerError(f"the state was built with {unused}; put that back, or start a new one")

    def process(self, batches: Iterable[Batch], *, last: bool = False) -> Iterator[Batch]:
        """With `last`, the stages then finish."""
        for stage in self._stages:
            batches = _through(stage, batches, last)
        return iter(batches)

    def patience(self) -> float:
        return min((stage.patience() for stage in self._stages), default=math.inf)

    def ticks(self, seconds: float) -> dict[str, int]:
        """For `advance`, after so long a silence."""
        return {stage.name: stage.tick(seconds) for stage in self._stages}

    def advance(self, ticks: Mapping[str, int], partition: int | None = None) -> Iterator[Batch]:
        """A loop that replays must repeat this, with the same `ticks`, at the same place in the input."""
        for number, stage in enumerate(self._stages, 1):
            batches = stage.advance(ticks[stage.name], partition) if stage.name in ticks else ()
            for later in self._stages[number:]:
                batches = _through(later, batches, last=False)
            yield from batches

    def forget(self, chosen: Callable[[str], bool]) -> None:
        for stage in self._stages:
            stage.forget(chosen)

    def dump(self) -> bytes:
        states = {stage.name: state for stage in self._stages if (state := stage.dump())}
        return msgspec.msgpack.encode(states) if states else b""


def _through(stage: Stage, batches: Iterable[Batch], last: bool) -> Iterator[Batch]:
    for batch in batches:
        yield from stage.process(batch)
    if last:
        yield from stage.finish()
