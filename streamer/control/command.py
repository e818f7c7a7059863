"""An operator's command, and the record of those that a set of models has been given."""

import time
import uuid
from typing import Literal

import msgspec

from streamer.errors import StreamerError
from streamer.rulebook import Mute

Action = Literal["save", "reset", "accept", "mute", "forget"]
NOTE = "commands"  # The journal's name, among what is stored beside the models.
MAX_RECEIPTS = 100


def _new_id() -> str:
    """They sort by time."""
    return f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"


class Command(msgspec.Struct, frozen=True):
    action: Action
    pattern: str = "*"
    seconds: float = 0  # Of a mute.
    made: float = msgspec.field(default_factory=time.time)
    id: str = msgspec.field(default_factory=_new_id)


class Receipt(msgspec.Struct, frozen=True):
    keys: int = 0  # How many matched.
    refusal: str = ""
    position: int | None = None  # On Kafka: it took effect just before this offset.


class Journal(msgspec.Struct, omit_defaults=True):
    """It is stored with the models."""

    receipts: dict[str, Receipt] = {}  # By the command's id; the latest only.
    mutes: tuple[Mute, ...] = ()
    unannounced: tuple[Command, ...] = ()  # Those that the notifier and the stages have yet to hear of.
    key_fields: tuple[str, ...] = ()  # The detector's `input.key`, by which patterns of labels are read.
    # On Kafka: the command topic's id, its next offset, and the command that only some models may reflect.
    topic: str = ""
    next: int = 0
    begun: Command | None = None

    @classmethod
    def load(cls, stored: bytes | None) -> "Journal":
        try:
            return msgspec.json.decode(stored, type=cls) if stored else cls()
        except msgspec.DecodeError as error:
            raise StreamerError(f"the stored commands cannot be read ({error}); upgrade streamer") from None

    def dump(self) -> bytes:
        return b"" if self == Journal() else msgspec.json.encode(self)

    def record(self, command: Command, receipt: Receipt) -> None:
        self.receipts = dict([*self.receipts.items(), (command.id, receipt)][-MAX_RECEIPTS:])
