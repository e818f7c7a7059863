"""Messages that wait for the next commit, so that no transaction is open while a slow sink works."""

from dataclasses import dataclass

from streamer.transport.kafka.client import Keys, Log, Values, Writer


class Outbox:
    def __init__(self) -> None:
        self.keyed: list[tuple[str, Keys, Values]] = []
        self.routed: list[tuple[Log, bytes]] = []

    def topic(self, name: str, room: int) -> "_Deferred":
        return _Deferred(self, name, room)

    def empty_into(self, writer: Writer) -> None:
        for log, block in self.routed:
            writer.append(log, b"", block, None)
        for topic, keys, values in self.keyed:
            writer.send(topic, keys, values)
        self.keyed, self.routed = [], []


@dataclass(slots=True)
class _Deferred:
    """A `Destination` that the commit delivers."""

    outbox: Outbox
    name: str
    room: int

    def send(self, keys: Keys, values: Values) -> None:
        self.outbox.keyed.append((self.name, keys, values))

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass
