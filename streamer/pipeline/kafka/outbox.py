"""Messages that wait for the next commit, so that no transaction is open while a slow sink works."""

from collections.abc import Callable
from dataclasses import dataclass, field

from streamer.transport.kafka.client import Keys, Log, Values, Writer


@dataclass(slots=True)
class Outbox:
    """Takes what a `Writer` would."""

    calls: list[Callable[[Writer], None]] = field(default_factory=list)

    def send(self, topic: str, keys: Keys, values: Values) -> None:
        self.calls.append(lambda writer: writer.send(topic, keys, values))

    def append(
        self, log: Log, key: bytes, value: bytes | None, placed: Callable[[int], object] | None
    ) -> None:
        self.calls.append(lambda writer: writer.append(log, key, value, placed))

    def take(self) -> "Outbox":
        taken, self.calls = Outbox(self.calls), []
        return taken

    def send_to(self, writer: Writer) -> None:
        for call in self.calls:
            call(writer)


@dataclass(slots=True)
class DeferredTopic:
    """A `Destination` that the commit delivers."""

    outbox: Outbox
    name: str
    room: int

    def send(self, keys: Keys, values: Values) -> None:
        self.outbox.send(self.name, keys, values)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass
