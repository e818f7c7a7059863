import json
import logging
import tracemalloc

import pytest

from streamer.errors import StreamerError
from tests.formats.decoding import file_batches, from_file, from_topic, jsonl

GOOD = {"cpu": 1}


@pytest.mark.parametrize(
    ("record", "values"),
    [
        ({"a": {"b": {"c": 1}}, "d": 2.5}, {"a.b.c": 1, "d": 2.5}),
        ({"v": [1, None, 3], "m": [[4], [5]]}, {"v.0": 1, "v.2": 3, "m.0.0": 4, "m.1.0": 5}),
        ({"disks": [{"used": 1}, {"used": 2}]}, {"disks.0.used": 1, "disks.1.used": 2}),
        ({"a": "1.5", "b": " 2 ", "c": "45%", "d": "1e3"}, {"a": 1.5, "b": 2, "c": 45, "d": 1000}),
        ({"a": 1, "text": "x", "flag": True, "ip": "192.168.100.200", "doubt": "1,234"}, {"a": 1}),
        ({"a": 1, "b": None, "c": "NaN", "d": "+Inf", "e": ""}, {"a": 1}),
        ('{"a": 1, "b": NaN, "c": -Infinity, "d": 1e999, "NaN": 2}', {"a": 1, "NaN": 2}),
        ({"a": 1, "b": 10**400, "c": 2**70}, {"a": 1, "c": 2.0**70}),
        ({"a": None}, {}),
        ("[1, 2]", {"value.0": 1, "value.1": 2}),
        ("42.5", {"value": 42.5}),
    ],
)
def test_values(record, values):
    assert from_topic(record).values == [values]
    assert from_file(jsonl(GOOD, record, GOOD)).values == [GOOD, values, GOOD]


def test_several_points_in_a_record_share_its_offset_and_inherit_its_fields():
    nested = {"host": "a", "log": [{"ts": 1767571200, "v": 3}, {"ts": 1767571260, "v": 4}]}
    decoded = from_topic(
        [{"host": "b", "v": 1}], nested, '{"host":"c","v":5}\n{"host":"d","v":6}', key=("host",)
    )
    assert [(p.offset, p.key, p.values["v"]) for p in decoded.points] == [
        (0, "b", 1), (1, "a", 3), (1, "a", 4), (2, "c", 5), (2, "d", 6),
    ]  # fmt: skip


@pytest.mark.parametrize("read_bytes", [None, 1, 7])
@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
        lambda rows: json.dumps(rows, indent=0),
        lambda rows: "[" + "\n,".join(map(json.dumps, rows)) + "\n]",
        lambda rows: "\n".join(json.dumps(row, separators=(",\n", ":")) for row in rows),
        lambda rows: "[" + ",\n".join(map(json.dumps, rows)) + "]\n",
        lambda rows: "\ufeff\n# a comment\n" + "\r\n\r\n".join(map(json.dumps, rows)),
    ],
)
def test_whole_files(write, read_bytes):
    decoded = from_file(write([{"a": {"v": n}, "note": 'a "}" \\'} for n in range(3)]), read_bytes)
    assert [(p.offset, p.values) for p in decoded.points] == [(n, {"a.v": n}) for n in range(3)]
    assert not decoded.rejects


def test_an_array_may_be_longer_than_a_record():
    rows = [{"v": n} for n in range(500)]
    assert from_file(json.dumps(rows), 64, max_record_bytes=100).values == rows


def test_an_indented_object_cut_short_costs_only_itself():
    decoded = from_file('{\n "v": 1\n}\n{\n "v": {\n{\n "v": 3\n}\n')
    assert decoded.values == [{"v": 1}, {"v": 3}]
    assert [(reject.offset, reject.line) for reject in decoded.rejects] == [(1, 4)]


def test_a_late_field_is_learned_and_announced(caplog):
    caplog.set_level(logging.INFO)
    decoded = from_file(jsonl(*[GOOD] * 300, {"cpu": 2, "mem": 3}, {"mem": 4}, {"cpu": "5"}), 1000)
    assert decoded.values[-4:] == [GOOD, {"cpu": 2, "mem": 3}, {"mem": 4}, {"cpu": 5}]
    assert caplog.messages == ["Reading JSON; time: none; key: none; features: cpu", "New features: mem"]


def test_text_in_a_feature_is_missing_and_said_once(caplog):
    assert from_topic(GOOD, *[{"cpu": "12 apples", "mem": 1}] * 2).values == [GOOD, {"mem": 1}, {"mem": 1}]
    (warning,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "'cpu' holds '12 apples'" in warning


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ("upstream connect error {", "malformed"),
        ('{"cpu": 1', "malformed"),
        (b'{"cpu": 1, "a": "\xff"}', "malformed"),
        ('{"cpu": 1, "a": "\\ud800"}', "malformed"),
        ("[{}, 1]", "malformed"),
        ({"message": "hello"}, "no_numbers"),
        ({}, "no_numbers"),
        ({"time": "yesterday", "cpu": 1}, "bad_time"),
        ('{"a":' * 33 + "1" + "}" * 33, "too_deep"),
        ("[" * 5000 + "]" * 5000, "too_deep"),
        ({"v": [0] * 10_001}, "too_many_fields"),
        ({"a": [0] * 6000, "b": [0] * 6000}, "too_many_fields"),
        ({"x" * 2000: 1}, "too_large"),
        ({"v": [0] * 5000, "points": [{}] * 5000}, "too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_record_costs_only_itself(record, reason):
    decoded = from_file(jsonl(GOOD, "", record, GOOD))
    assert [(point.offset, point.values) for point in decoded.points] == [(0, GOOD), (2, GOOD)]
    (reject,) = decoded.rejects
    assert (reject.offset, reject.line, reject.reason, reject.raw + b"\n") == (1, 3, reason, jsonl(record))


@pytest.mark.parametrize("before", [[], [GOOD]])
def test_an_endless_line_is_refused_in_bounded_memory(before):
    data = jsonl(*before, b'{"a": "' + b"x" * 20_000_000, GOOD)
    tracemalloc.start()
    decoded = from_file(data, 50_000, max_record_bytes=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (decoded.values, decoded.reasons) == ([*before, GOOD], [(len(before), "too_large")])
    assert peak < 2_000_000


def test_keys_with_different_fields_do_not_make_a_huge_batch():
    rows = [{"k": f"k{n}", f"f{n}": n} for n in range(2000)]
    batches = file_batches(jsonl(*rows), key=("k",))
    assert sum(batch.values.size for batch in batches) == len(rows)
    found = [
        (b.key(row), b.values[row, b.names(row).index(f"f{b.offsets[row]}")])
        for b in batches
        for row in range(len(b))
    ]
    assert found == [(f"k{n}", n) for n in range(2000)]


@pytest.mark.parametrize("setting", [{"key": ("hots",)}, {"features": ("cpu", "hots")}, {"time": ("hots",)}])
@pytest.mark.parametrize("data", [jsonl({"host": "a", "cpu": 1}), "host,cpu\na,1\n"])
def test_a_named_field_that_never_comes_is_an_error(setting, data):
    with pytest.raises(StreamerError, match="names 'hots', which the data lacks; its fields are host, cpu"):
        from_file(data, **setting)


def test_nothing_to_learn_is_an_error():
    with pytest.raises(StreamerError, match=r"no numbers to learn.*id \(named like an id\)"):
        from_file(jsonl({"id": 1}))


T0, T1 = "2026-01-05T00:00:00", "2026-01-05T00:01:00"
TIMED = [{"date": T0, "v": 1}, {"date": T1, "v": 2}]


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda value: json.dumps(value, indent=0),
        lambda value: json.dumps(value).replace("}, {", "},\n{"),
    ],
)
@pytest.mark.parametrize(
    ("document", "name"),
    [
        ({"timestamp": "2030-01-01", "site": {"energy": {"unit": "Wh", "values": TIMED}}}, "v"),
        ({"result": [{"name": "a", "history": TIMED[:1]}, {"name": "a", "history": TIMED[1:]}]}, "v"),
        ({"features": [{"properties": point} for point in TIMED]}, "properties.v"),
        ({"hourly": {"time": [T0, T1], "v": [1, 2]}}, "v"),
        ({"prices": [[1767571200000, 1], [1767571260000, 2]]}, "value"),
        ([[T0, 1], [T1, 2]], "value"),
    ],
)
def test_points_are_found_wherever_they_are(document, name, write):
    for decoded in (from_file(write(document)), from_topic(GOOD, write(document))):
        assert [point[1:4] for point in decoded.points[-2:]] == [(T0, "", {name: 1}), (T1, "", {name: 2})]


def test_several_arrays_of_points_stay_apart():
    decoded = from_file(json.dumps({"cpu": TIMED, "mem": TIMED}))
    assert [point[2:4] for point in decoded.points] == [
        (name, {f"{name}.v": v}) for name in ("cpu", "mem") for v in (1, 2)
    ]


def test_a_nested_history_of_states_is_not_points():
    record = {"cpu": 1, "status": {"conditions": [{"ts": T0, "state": "up"}, {"ts": T1, "state": "down"}]}}
    assert from_topic(record).values == [GOOD]


@pytest.mark.parametrize("document", [{"cpu": dict.fromkeys(range(9), 1)}, list(range(9))])
def test_output_made_of_positions_is_an_error(document):
    with pytest.raises(StreamerError, match="made of positions"):
        from_file(json.dumps(document))


def test_nearly_every_record_rejected_is_an_error():
    with pytest.raises(StreamerError, match="19 of the 20 records were rejected"):
        from_file(jsonl(GOOD, *["oops"] * 19))


def test_scattered_numbers_can_be_keys_times_and_kept():
    rows = [{"k": n % 2, "ts": 1767571200 + n, "id": 2**60 + n, f"f{n}": n} for n in range(9)]
    decoded = from_topic(*rows, key=("k",), keep=("id",), ignore=("f0",))
    assert [(p.time[-1], p.key, p.values, p.kept) for p in decoded.points] == [
        (str(n), str(n % 2), {f"f{n}": n} if n else {}, {"id": 2**60 + n}) for n in range(9)
    ]


def test_a_pair_may_end_in_its_time():
    pairs = [[1.5e9, 1767571200], [None, 1767571260], [3, 1767571320]]
    decoded = from_file(jsonl([{"target": "a", "datapoints": pairs}]))
    assert decoded.values == [{"value": 1.5e9}, {}, {"value": 3}]
    assert decoded.points[2].time == "2026-01-05T00:02:00"


def test_rows_take_the_names_beside_them():
    table = {"columns": ["time", "in", "out"], "values": [["2026-01-05T00:00:00Z", 1, 2]]}
    (point,) = from_topic({"results": [{"series": [table]}]}).points
    assert (point.time, point.values) == ("2026-01-05T00:00:00", {"in": 1, "out": 2})


def test_a_field_for_each_epoch_is_refused_however_many_series_there_are():
    series = {"dps": {str(1767571200 + n): 1 for n in range(9)}}
    with pytest.raises(StreamerError, match="a field for each time"):
        from_file(jsonl(*[series] * 5))


def test_an_exported_mongodb_id_is_not_learned():
    assert from_topic({"_id": {"$oid": "65" * 12}, "v": 1}).values == [{"v": 1}]
