"""How far each query has been read. It is stored with the models."""

import msgspec

from streamer.errors import StreamerError


def query_id(name: str, text: str) -> str:
    return f"{name}={text}" if name else text


class Cursor(msgspec.Struct):
    """Times are in Unix seconds."""

    queries: dict[str, int] = {}  # By `query_id`: the last step that was read.
    # By feature: the last step that was scored. So neither an edited query nor an answer that was half
    # scored gives a model the same point twice.
    features: dict[str, int] = {}
    # By metric: how it is marked as a counter. A server forgets types on a restart, and a model must not.
    marks: dict[str, int] = {}

    @classmethod
    def load(cls, position: bytes) -> "Cursor":
        try:
            return msgspec.json.decode(position or b"{}", type=cls)
        except ValueError:
            raise StreamerError("the stored place in Prometheus is damaged; use another --state") from None

    def dump(self) -> bytes:
        return msgspec.json.encode(self)
