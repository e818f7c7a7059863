"""The stored form of a partition's alerts: a version byte, then MessagePack around two zlib streams."""

import logging
import zlib
from collections.abc import Sequence

import msgspec

from streamer.batch import Reason
from streamer.errors import StreamerError
from streamer.notify.alert import Alert, Cause

log = logging.getLogger(__name__)

VERSION = b"\x01"
# On Kafka, any commit may have to carry both.
MAX_ALERT_BYTES = 8_000_000
MAX_KEY_BYTES = 290_000


class StoredEntry(msgspec.Struct, array_like=True):
    """A notice, or an incident and when it was last heard of."""

    name: str  # Of its alert.
    time: float
    cause: Cause | None = None
    ended: float | None = None
    levels: tuple[Reason, ...] = ()


class StoredQueue(msgspec.Struct):
    kind: str
    digest: str
    waiting: list[StoredEntry]
    untold: list[str]


class StoredAlerts(msgspec.Struct):
    alerts: dict[str, Alert]  # By name, those most worth keeping first.
    lists: dict[str, list[StoredEntry]]  # The open, due, held and silent alerts.
    queues: list[StoredQueue]


def pack_memory(memory: StoredAlerts, *, bounded: bool) -> bytes:
    count = len(memory.alerts)
    while len(packed := _pack(memory)) > MAX_ALERT_BYTES and bounded:
        memory = _cut(memory, int(0.9 * len(memory.alerts) * MAX_ALERT_BYTES / len(packed)))
    if len(memory.alerts) < count:
        log.warning("only %d of a partition's %d alerts fit in its stored state", len(memory.alerts), count)
    return packed


def pack_keys(keys: Sequence[str], *, bounded: bool) -> bytes:
    count = len(keys)
    while len(packed := _pack(keys)) > MAX_KEY_BYTES and bounded:
        keys = keys[: int(0.9 * len(keys) * MAX_KEY_BYTES / len(packed))]
    if len(keys) < count:
        log.warning("only %d of a partition's %d watched keys fit in its stored state", len(keys), count)
    return packed


def join(memory: bytes, keys: bytes) -> bytes:
    return VERSION + msgspec.msgpack.encode((memory, keys))


def unpack(blob: bytes) -> tuple[StoredAlerts, list[str]]:
    if blob[:1] != VERSION:
        raise StreamerError(f"the stored alerts have format {blob[0]}, not {VERSION[0]}; upgrade streamer")
    try:
        memory, keys = map(zlib.decompress, msgspec.msgpack.decode(blob[1:], type=tuple[bytes, bytes]))
        return msgspec.msgpack.decode(memory, type=StoredAlerts), msgspec.msgpack.decode(keys, type=list[str])
    except (msgspec.DecodeError, zlib.error) as error:
        remedy = "restore the state from a backup, or start with a new one"
        raise StreamerError(f"the stored alerts are damaged ({error}); {remedy}") from None


def _pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def _cut(memory: StoredAlerts, count: int) -> StoredAlerts:
    alerts = dict(list(memory.alerts.items())[:count])

    def kept(entries: list[StoredEntry]) -> list[StoredEntry]:
        return [entry for entry in entries if entry.name in alerts]

    return StoredAlerts(
        alerts,
        {name: kept(entries) for name, entries in memory.lists.items()},
        [
            StoredQueue(
                queue.kind, queue.digest, kept(queue.waiting), [i for i in queue.untold if i in alerts]
            )
            for queue in memory.queues
        ],
    )
