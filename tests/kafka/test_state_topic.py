"""The layout of the state topic, and what restores from a log that a crash or compaction has cut."""

import numpy as np
import pytest

from streamer.batch import Messages
from streamer.errors import StreamerError
from streamer.state.topic import TopicStore
from streamer.state.topic_format import Stamp, split
from streamer.transport.kafka.client import Log

NAME = b"model/web-1"


def restore(log, *, compacted=False):
    kept = list(enumerate(log))
    if compacted:
        kept = sorted({key: (at, (key, value)) for at, (key, value) in kept}.values())
    offsets, messages = zip(*kept, strict=True)
    keys, values = zip(*messages, strict=True)
    store = TopicStore(Log("state", 0), 4, None, None)
    store.restore(Messages(0, np.array(offsets), values, keys, None), 1 << 20)
    store.check()
    return {key: record for chunk in store.restored() for key, record in chunk.items()}


def version(number, value):
    return list(split(NAME, value, Stamp(1, number), number % 2, 4))


def test_the_bytes_are_as_documented():
    head = bytes.fromhex("01 01 01000000 0700000000000000 2a00000000000000 e50ff82c")
    assert list(split(NAME, b"abcdef", Stamp(7, 42), 1, 4)) == [
        (b"part/1/0/model/web-1", b"abcd"),
        (NAME, head + b"ef"),
    ]


@pytest.mark.parametrize("compacted", [False, True])
def test_a_write_cut_at_any_message_leaves_the_version_before(compacted):
    values = [b"first version", b"the second, a longer one", b"3rd", b"and a fourth"]
    log = version(0, values[0])
    for number, value in enumerate(values[1:], 1):
        messages = version(number, value)
        for cut in range(len(messages)):
            assert restore(log + messages[:cut], compacted=compacted) == {"web-1": values[number - 1]}
        log += messages
    assert restore(log, compacted=compacted) == {"web-1": values[-1]}


def test_a_value_is_compressed_where_that_pays():
    log = version(0, b"abc" * 1000)
    assert sum(len(value) for _, value in log) < 100
    assert restore(log) == {"web-1": b"abc" * 1000}


def test_a_late_write_from_a_former_owner_does_not_win():
    assert restore(version(5, b"new") + version(4, b"old")) == {"web-1": b"new"}


def test_any_changed_byte_is_noticed():
    log = version(0, b"abcdef")
    for index, (key, value) in enumerate(log):
        for place in range(len(value)):
            changed = value[:place] + bytes([value[place] ^ 0x40]) + value[place + 1 :]
            with pytest.raises(StreamerError, match="damaged"):
                restore([*log[:index], (key, changed), *log[index + 1 :]])


def test_a_newer_format_is_refused():
    [(key, value)] = version(0, b"abc")
    with pytest.raises(StreamerError, match="format 3, from a newer streamer"):
        restore([(key, b"\x03" + value[1:])])


def test_a_tombstone_forgets_a_damaged_model():
    assert restore([*version(0, b"abc"), (NAME, b"junk"), (NAME, None)]) == {}
