"""Points reach their home whole, in order and once."""

import numpy as np
import polars as pl
import pytest

from streamer.batch import Batch, Reject
from streamer.pipeline.kafka.blocks import unpack
from streamer.pipeline.kafka.routing import route
from streamer.transport.kafka.address import partition_of

EPOCHS = {0: 1, 1: 1}


def batch(partition, keys, times, features=("a",), first=0, **more):
    names = sorted(set(keys))
    return Batch(
        offsets=np.arange(first, first + len(keys)),
        times=np.array(times, "datetime64[us]"),
        keys=names,
        key_index=np.array([names.index(key) for key in keys], np.int32),
        features=features,
        values=np.outer(times, np.ones(len(features))),
        partition=partition,
        **more,
    )


def deliver(blocks, seen=None):
    seen = {} if seen is None else seen
    return [each for home, block in blocks for each in unpack(block, home, seen.setdefault(home, {}))]


def rows(batches):
    return [(b.key(row), int(b.origins[row]), int(b.offsets[row])) for b in batches for row in range(len(b))]


def test_a_series_from_one_partition_keeps_its_order_and_a_spread_one_is_sorted():
    batches = [batch(0, ["late", "both", "late"], [9, 5, 1]), batch(1, ["both", "both"], [4, 6])]
    arrived = rows(deliver(route(batches, 1, EPOCHS, 10_000)))
    assert [row[1:] for row in arrived if row[0] == "late"] == [(0, 0), (0, 2)]
    assert [row[1:] for row in arrived if row[0] == "both"] == [(1, 0), (0, 1), (1, 1)]


def test_unlike_columns_are_joined_by_name():
    first = batch(0, ["k"], [1], ("a", "b"), counters=np.array([[False, True]]))
    second = batch(1, ["k"], [2], ("c", "a"), kept=pl.DataFrame({"note": ['"x"']}))
    [joined] = deliver(route([first, second], 1, EPOCHS, 10_000))
    assert joined.features == ("a", "b", "c")
    np.testing.assert_array_equal(joined.values, [[1, 1, np.nan], [2, np.nan, 2]])
    assert joined.counters.tolist() == [[False, True, False], [False] * 3]
    assert joined.kept["note"].to_list() == [None, '"x"']


def test_blocks_fit_their_topic_and_repeats_are_dropped_wherever_a_crash_cuts():
    keys = [f"key-{n % 7}" for n in range(100)]
    batches = [batch(0, keys, range(0, 200, 2)), batch(1, keys, range(1, 200, 2))]
    blocks = list(route(batches, 3, EPOCHS, 800))
    assert len(blocks) > 6 and all(len(block) <= 800 for _, block in blocks)
    whole = deliver(blocks)
    assert all(partition_of(key, 3) == each.partition for each in whole for key in each.keys)
    assert sorted(rows(whole)) == sorted((key, p, n) for p in (0, 1) for n, key in enumerate(keys))
    for cut in range(len(blocks)):
        again = deliver(blocks[:cut] + list(route(batches, 3, EPOCHS, 2000)))
        assert sorted(rows(again)) == sorted(rows(whole))


def test_input_that_an_operator_rewound_is_no_repeat():
    seen, batches = {}, [batch(0, ["k"], [1])]
    counts = [len(rows(deliver(route(batches, 1, {0: epoch}, 1000), seen))) for epoch in (1, 1, 2, 2)]
    assert counts == [1, 0, 1, 0]


def test_a_message_that_fits_in_no_block_is_rejected_alone():
    wide = batch(1, ["wide"], [1], tuple(f"x{n}" for n in range(500)), first=7)
    routed = list(route([batch(0, ["k"], [1]), wide], 1, EPOCHS, 1000))
    assert [(number, each.offset) for number, each in routed if isinstance(each, Reject)] == [(1, 7)]
    assert rows(deliver(pair for pair in routed if isinstance(pair[1], bytes))) == [("k", 0, 0)]


def test_a_foreign_message_is_no_block():
    with pytest.raises(ValueError):
        unpack(b'{"hello": 1}', 0, {})
