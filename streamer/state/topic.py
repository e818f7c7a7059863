"""Keeps one partition's models in the same partition of a compacted topic."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from streamer.batch import Messages
from streamer.errors import StreamerError
from streamer.state.topic_format import Entry, Joiner, Stamp, keys_of, split
from streamer.transport.kafka.client import Interrupted, Log, LogReader

MODEL = b"model/"
CHUNK = 500  # Records handed over at once.
SEEK_GAP = 200  # Reading past this many messages costs about as much as a seek.
FETCH_SECONDS = 60.0

Fetch = Callable[[Sequence[str]], Mapping[str, bytes]]
Append = Callable[[Log, bytes, bytes | None, Callable[[int], object] | None], None]  # As `Writer.append`.


class TopicStore:
    """Implements `scorer.Store`. Of a model that has been written, memory holds only its place.

    A restore also keeps each record, until that is handed over, replaced or deleted.

    A shelved record is stamped with the offset that it reflects, waits its turn, and is written.
    `seeds` has the starting models of keys that the topic lacks.
    """

    def __init__(
        self, log: Log, part_bytes: int, reader: Callable[[], LogReader], seeds: Fetch | None
    ) -> None:
        self.log = log
        self.notes: dict[bytes, bytes] = {}  # The values that are not models, as last read or written.
        self.waiting_bytes = 0
        self.evicted_bytes = 0  # Shelved and stamped since the reader last cleared this.
        self._part_bytes, self._reader, self._seeds = part_bytes, reader, seeds
        self._places: dict[bytes, Entry] = {}  # Without their values.
        self._shelved: dict[str, bytes] = {}
        self._waiting: dict[str, tuple[Stamp, bytes]] = {}  # Oldest first.
        self._expired: list[Entry] = []  # Still to be given tombstones.
        self._joiner = Joiner()
        self._restored: dict[bytes, bytes] = {}
        self._restored_bytes = 0

    def restore(self, messages: Messages, max_bytes: int) -> None:
        """Take in the next of the partition's messages, holding up to `max_bytes` of models."""
        for entry in _entries(self._joiner, messages):
            name, value, known = entry.name, entry.value, self._places.get(entry.name)
            is_model = name.startswith(MODEL)
            if is_model and value is not None and known and entry.stamp < known.stamp:
                continue  # From a writer that had lost the partition, where no transaction fenced it.
            self._restored_bytes -= len(self._restored.pop(name, b""))
            self.notes.pop(name, None)
            self._places[name] = entry._replace(
                value=None, parts=max(entry.parts, known.parts if known else 0)
            )
            if value is None:
                if not entry.fault:
                    del self._places[name]
            elif not is_model:
                self.notes[name] = value
            elif self._restored_bytes < max_bytes:
                self._restored[name] = value
                self._restored_bytes += len(value)

    def check(self) -> None:
        """Raise unless the newest version of every value is sound."""
        for entry in self._places.values():
            if entry.fault:
                place = f"topic {self.log.topic}, partition {self.log.partition}, offset {entry.at}"
                remedy = "upgrade streamer, delete that record with a tombstone, or use a new --group"
                raise StreamerError(
                    f"{entry.name.decode(errors='replace')!r} ({place}) {entry.fault}; {remedy}"
                )

    def restored(self) -> Iterator[dict[str, bytes]]:
        """End the restore, and hand over the models that it still holds."""
        self._joiner = Joiner()
        while self._restored:
            records = [self._restored.popitem() for _ in range(min(CHUNK, len(self._restored)))]
            yield {name.removeprefix(MODEL).decode(): record for name, record in records}

    def offsets(self, epoch: int) -> list[int]:
        """The offsets in `epoch` at which the stored models were saved, ascending."""
        stamps = {entry.stamp for name, entry in self._places.items() if name.startswith(MODEL)}
        return sorted(stamp.offset for stamp in stamps if stamp.epoch == epoch)

    def reflects(self, key: str, epoch: int) -> int:
        """The offset before which the key's stored model has seen everything in `epoch`."""
        entry = self._places.get(MODEL + key.encode())
        return entry.stamp.offset if entry and entry.stamp.epoch == epoch else 0

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        found, written, unknown = {}, [], []
        for key in keys:
            if key in self._shelved:
                found[key] = self._shelved[key]
            elif key in self._waiting:
                found[key] = self._waiting[key][1]
            elif record := self._restored.pop(name := MODEL + key.encode(), None):
                found[key] = record
            elif entry := self._places.get(name):
                written.append(entry)
            else:
                unknown.append(key)
        if written:
            found.update(self._read(written))
        if unknown and self._seeds:
            found.update(self._seeds(unknown))
        return {key: record for key, record in found.items() if record}

    def keys(self) -> list[str]:
        written = {name.removeprefix(MODEL).decode(): True for name in self._places if name.startswith(MODEL)}
        latest = written | {key: record for key, (_, record) in self._waiting.items()} | self._shelved
        return [key for key, record in latest.items() if record]

    def shelve(self, records: Mapping[str, bytes]) -> None:
        self._shelved.update(records)
        self._drop_restored(records)

    def shelved(self) -> list[str]:
        """The keys whose records have no stamp yet."""
        return list(self._shelved)

    def stamp(self, stamp: Stamp) -> None:
        """Queue what was shelved since the last call."""
        self.evicted_bytes += sum(map(len, self._shelved.values()))
        self.queue(stamp, self._shelved)
        self.discard()

    def queue(self, stamp: Stamp, records: Mapping[str, bytes]) -> None:
        for key, record in records.items():
            self.waiting_bytes += len(record) - len(self._waiting.get(key, (stamp, b""))[1])
            self._waiting[key] = stamp, record

    @property
    def held(self) -> int:
        """Records that the restore has yet to hand over."""
        return len(self._restored)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def discard(self) -> None:
        """Forget what was shelved since the last stamp."""
        self._shelved = {}

    def expire(self, until: Stamp, limit: int, is_changed: Callable[[str], bool]) -> list[str]:
        """Delete, in the next write, models that were last saved at or before `until`. Returns their keys."""
        old = (
            each
            for each in list(self._places.values())
            if each.stamp <= until and each.name.startswith(MODEL)
        )
        keys = (entry.name.removeprefix(MODEL).decode() for entry in old)
        expired = list(islice((key for key in keys if not (key in self._waiting or is_changed(key))), limit))
        self._expired += [self._places.pop(MODEL + key.encode()) for key in expired]
        self._drop_restored(expired)
        return expired

    def write_tombstones(self, append: Append) -> None:
        for entry in self._expired:
            for key in keys_of(entry):
                append(self.log, key, None, None)
        self._expired = []

    def write_models(self, append: Append, max_bytes: int) -> int:
        """Send the oldest waiting records, at least one, until `max_bytes` is spent. Returns how many."""
        count = spent = 0
        for key, (stamp, record) in self._waiting.items():
            if record:
                self._write(append, MODEL + key.encode(), record, stamp)
            elif entry := self._places.pop(MODEL + key.encode(), None):
                self._expired.append(entry)
                self.write_tombstones(append)
            count, spent = count + 1, spent + len(record)
            if spent >= max_bytes:
                break
        for key in list(islice(self._waiting, count)):
            del self._waiting[key]
        self.waiting_bytes -= spent
        return count

    def write_note(self, append: Append, name: bytes, value: bytes, stamp: Stamp) -> None:
        if value != self.notes.get(name, b""):
            self.notes[name] = value
            self._write(append, name, value, stamp)

    def _drop_restored(self, keys: Iterable[str]) -> None:
        for key in keys if self._restored else ():
            self._restored.pop(MODEL + key.encode(), None)

    def _write(self, append: Append, name: bytes, value: bytes, stamp: Stamp) -> None:
        known = self._places.get(name, Entry(name, 0, slot=1))
        messages = list(split(name, value, stamp, 1 - known.slot, self._part_bytes))
        entry = Entry(name, 0, stamp, 1 - known.slot, parts=max(known.parts, len(messages) - 1))
        for number, message in enumerate(messages):
            append(self.log, *message, None if number else partial(self._place, entry))

    def _place(self, entry: Entry, at: int) -> None:
        self._places[entry.name] = entry._replace(at=at)

    def _read(self, places: list[Entry]) -> dict[str, bytes]:
        wanted = {place.name: place.at for place in sorted(places, key=lambda place: place.at)}
        reader, joiner, found, position = self._reader(), Joiner(), {}, -SEEK_GAP - 1
        deadline = time.monotonic() + FETCH_SECONDS
        while wanted:
            if (first := next(iter(wanted.values()))) > position + SEEK_GAP:
                reader.start(self.log, position := first)
            for messages in reader.poll(0.002, SEEK_GAP).values():
                position = int(messages.offsets[-1]) + 1
                for entry in _entries(joiner, messages):
                    if entry.value is not None and wanted.get(entry.name) == entry.at:
                        found[entry.name.removeprefix(MODEL).decode()] = entry.value
                        del wanted[entry.name]
                        deadline = time.monotonic() + FETCH_SECONDS
            if time.monotonic() > deadline:
                raise Interrupted(f"could not read an evicted model back from topic {self.log.topic}")
        reader.stop(self.log)
        return found


def _entries(joiner: Joiner, messages: Messages) -> Iterator[Entry]:
    for at, key, value in zip(messages.offsets.tolist(), messages.keys, messages.values, strict=True):
        if entry := joiner.feed(at, key or b"", value):
            yield entry
