"""Points reach their home whole, in order and once."""

import random
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

from streamer.batch import Batch, Reject
from streamer.errors import StreamerError
from streamer.pipeline.kafka import merge
from streamer.pipeline.kafka.blocks import Block, pack, unpack
from streamer.pipeline.kafka.merge import Merge
from streamer.pipeline.kafka.routing import route, strays
from streamer.pipeline.kafka.sparse import SparsePoints
from streamer.transport.kafka.address import partition_of
from streamer.transport.kafka.client import messages

END = 10**15


def batch(partition, keys, times, features=("a",), first=0, values=None, **more):
    names = {key: place for place, key in enumerate(sorted(set(keys)))}
    return Batch(
        offsets=np.arange(first, first + len(keys)),
        times=np.array(times, "datetime64[us]"),
        keys=list(names),
        key_index=np.array([names[key] for key in keys], np.int32),
        features=features,
        values=np.outer(times, np.ones(len(features))) if values is None else values,
        partition=partition,
        **more,
    )


def forward(batches, watermarks=None, homes=1, room=10**6, epoch=1, lateness=0, stamps=None):
    """Points are stamped with their times. By default, both partitions are then read to their ends."""
    watermarks = watermarks or {0: END, 1: END}
    news = Block(epochs={0: epoch, 1: epoch}, watermarks=watermarks, partitions=2, lateness=lateness)
    parts = [SparsePoints.of(each, np.array(stamps or each.times.astype(np.int64))) for each in batches]
    return list(route(parts, news, homes, room))


class Homes:
    def __init__(self):
        self.seen, self.merges = {}, {}

    def take(self, blocks):
        batches = []
        for home, block in blocks:
            parts = self.merges.setdefault(home, Merge()).add(*unpack(block, self.seen.setdefault(home, {})))
            batches += [each for part in parts for each in part.batches(home, packed=True)]
        return batches


def rows(batches):
    return [(b.key(row), int(b.origins[row]), int(b.offsets[row])) for b in batches for row in range(len(b))]


def times(batches):
    return [time for each in batches for time in each.times.astype(np.int64).tolist()]


def test_a_series_from_one_partition_keeps_its_order_and_a_spread_one_is_sorted():
    batches = [batch(0, ["late", "both", "late"], [9, 5, 1]), batch(1, ["both", "both"], [4, 6])]
    arrived = rows(Homes().take(forward(batches)))
    assert [row[1:] for row in arrived if row[0] == "late"] == [(0, 0), (0, 2)]
    assert [row[1:] for row in arrived if row[0] == "both"] == [(1, 0), (0, 1), (1, 1)]


def test_series_are_interleaved_by_time():
    batches = [batch(0, ["a"] * 3, [1, 3, 5]), batch(1, ["b"] * 3, [2, 4, 6])]
    assert times(Homes().take(forward(batches))) == [1, 2, 3, 4, 5, 6]


def test_a_wild_time_neither_waits_for_ever_nor_takes_others_past_the_watermark():
    homes, early = Homes(), [batch(0, ["k"] * 3, [END - 1, 20, 40]), batch(1, ["k"] * 3, [1, 10, 11])]
    first = homes.take(forward(early, {0: 40, 1: 11}, stamps=[1, 20, 40], lateness=2))
    assert times(first) == [1, END - 1]


@pytest.mark.parametrize("seed", range(5))
def test_processes_at_any_pace_give_time_order_across_restores(seed, monkeypatch):
    monkeypatch.setattr(merge, "RESERVE", 10)
    chance, homes, arrived = random.Random(seed), Homes(), []
    logs, read = ([], []), [0, 0]
    for time in range(600):
        chance.choice(logs).append(time)
    while read != [len(log) for log in logs]:
        origin = chance.random() < 0.2
        if some := logs[origin][read[origin] :][: chance.randint(1, 30)]:
            points = batch(int(origin), ["k"] * len(some), some, first=read[origin])
            arrived += homes.take(forward([points], {int(origin): some[-1]}, lateness=40))
            read[origin] += len(some)
            homes.merges[0] = Merge(homes.merges[0].dump())
    assert len(times(arrived)) > 500
    assert times(arrived + homes.take(forward([]))) == list(range(600))


def test_a_point_within_the_lateness_is_put_in_its_place_and_a_later_one_is_still_scored():
    homes = Homes()

    def arrives(partition, time, stamp):
        points = batch(partition, ["k"], [time], first=stamp)
        return times(homes.take(forward([points], {0: stamp, 1: stamp}, lateness=10, stamps=[stamp])))

    assert arrives(0, time=2, stamp=100) == arrives(1, time=1, stamp=109) == []
    assert arrives(1, time=3, stamp=120) == [1, 2]
    assert arrives(1, time=0, stamp=121) == []
    assert times(homes.take(forward([]))) == [3, 0]


def test_a_partition_that_never_reports_costs_bounded_memory_and_releases_fit_a_transaction(monkeypatch):
    monkeypatch.setattr(merge, "MAX_HELD", 50)
    monkeypatch.setattr(merge, "MAX_RELEASED", 10)
    homes, arrived = Homes(), []
    for first in range(0, 200, 10):
        points = batch(0, ["k"] * 10, range(first, first + 10), first=first)
        arrived += homes.take(forward([points], {0: first + 9}))
    assert homes.merges[0].held == 50
    arrived += homes.take(forward([]))
    while homes.merges[0].awaits(0):
        arrived += homes.take(forward([]))
    assert (times(arrived), max(map(len, arrived))) == (list(range(200)), 10)


def assert_joined(joined):
    assert joined.features == ("a", "b", "c")
    np.testing.assert_array_equal(joined.values[:2], [[1, 2, np.nan], [np.nan, np.nan, 5]])
    assert joined.counters[:2].tolist() == [[0, 1, 0], [0, 0, 0]]
    assert joined.kept["note"].to_list() == [None, '"x"', None]


def test_unlike_columns_are_joined_by_name_and_a_point_may_have_no_value():
    values, counters = np.array([[1, 2], [np.nan, np.nan]]), np.array([[0, 1], [0, 0]], np.int8)
    first = batch(0, ["k", "k"], [1, 3], ("a", "b"), values=values, counters=counters)
    second = batch(1, ["k"], [2], ("c",), values=np.array([[5.0]]), kept=pl.DataFrame({"note": ['"x"']}))
    [joined] = Homes().take(forward([first, second]))
    assert_joined(joined)
    assert np.isnan(joined.values[2]).all()


def test_a_block_of_the_first_release_is_scored_at_once():
    block = (Path(__file__).parent / "fixtures/block-v1.bin").read_bytes()
    joined, other = Homes().take([(0, block)])
    assert_joined(joined)
    assert rows([joined, other]) == [("k", 0, 0), ("k", 1, 0), ("k", 0, 1), ("other", 1, 0)]


def test_cost_follows_the_values_and_not_the_names():
    names = tuple(f"metric_{n}" for n in range(1000))
    values = np.where(np.eye(1000), np.random.default_rng(0).normal(size=1000), np.nan)
    scrapes = [batch(0, names, [n] * 1000, names, first=1000 * n, values=values) for n in range(10)]
    blocks = forward(scrapes)
    assert sum(len(block) for _, block in blocks) < 20 * 10_000
    arrived = Homes().take(blocks)
    assert sum(each.values.size for each in arrived) == 10_000
    found = [(b.key(row), b.names(row)[at]) for b in arrived for row, at in np.argwhere(b.values < 99)]
    assert found == [(name, name) for name in names] * 10


def test_blocks_fit_their_topic_and_repeats_are_dropped_wherever_a_crash_cuts():
    keys = [f"key-{n % 7}" for n in range(100)]
    batches = [batch(0, keys, range(0, 200, 2)), batch(1, keys, range(1, 200, 2))]
    blocks = forward(batches, homes=3, room=500)
    assert len(blocks) > 6 and all(len(block) <= 500 for _, block in blocks)
    whole = Homes().take(blocks)
    assert all(partition_of(key, 3) == each.partition for each in whole for key in each.keys)
    assert sorted(rows(whole)) == sorted((key, p, n) for p in (0, 1) for n, key in enumerate(keys))
    for cut in range(len(blocks)):
        again = Homes().take(blocks[:cut] + forward(batches, homes=3))
        assert sorted(rows(again)) == sorted(rows(whole))


def test_input_that_an_operator_rewound_is_no_repeat():
    homes, batches = Homes(), [batch(0, ["k"], [1])]
    assert [len(rows(homes.take(forward(batches, epoch=epoch)))) for epoch in (1, 1, 2, 2)] == [1, 0, 1, 0]


def test_a_message_that_fits_in_no_block_is_rejected_alone():
    values = np.random.default_rng(0).normal(size=(1, 500))
    wide = batch(1, ["wide"], [1], tuple(f"x{n}" for n in range(500)), first=7, values=values)
    routed = forward([batch(0, ["k"], [1]), wide], room=1000)
    assert [(number, each.offset) for number, each in routed if isinstance(each, Reject)] == [(1, 7)]
    assert rows(Homes().take(pair for pair in routed if isinstance(pair[1], bytes))) == [("k", 0, 0)]


@pytest.mark.parametrize(("key", "expected"), [(b"k", False), (None, True), (b"request-1", True)])
def test_a_point_that_is_at_home_by_chance_is_routed(key, expected):
    home = partition_of("k", 3)
    with_a_reject = messages(home, [0, 1], [b"{}", b"{"], [key, None], [0, 0])
    assert strays(batch(home, ["k"], [1]), with_a_reject, 3) == expected


@pytest.mark.parametrize("message", [b'{"hello": 1}', msgspec.msgpack.encode({}), pack(Block(points=b"?"))])
def test_a_foreign_message_is_no_block(message):
    with pytest.raises(ValueError):
        unpack(message, {})


def test_a_newer_block_is_refused():
    with pytest.raises(StreamerError, match="newer streamer"):
        unpack(msgspec.msgpack.encode({"version": 3, "points": 1}), {})
