import pytest

from streamer.errors import StreamerError
from streamer.formats import keys
from streamer.key_labels import key_labels
from tests.formats.decoding import BROKER_TIME, from_file, from_topic, jsonl

UNLEARNED = ["id", "sensor_id", "deviceId", "Unnamed: 0", "", "#", "No", "index", "row_number", "seq", "pid"]
UNLEARNED += ["label", "is_anomaly", "Class", "created_at", "ts_ms"]
LEARNED = ["idle", "valid", "humid", "NO", "uv_index", "offset", "rows", "target_temp", "response_time", "t"]
LEARNED += ["update_time", "lat", "%", "温度", "pm2.5"]


def test_names_that_mark_a_field_as_no_measurement():
    record = dict.fromkeys(UNLEARNED + LEARNED, 5)
    assert list(from_topic(record).values[0]) == LEARNED
    assert list(from_topic(record, features=tuple(UNLEARNED)).values[0]) == UNLEARNED


def test_features_and_ignore_take_parents_and_patterns():
    record = {"net": {"in": 1, "out": 2}, "cpu_user": 3, "cpu_idle": 4, "mem": 5, "up": True}
    decoded = from_topic(record, features=("net", "cpu_*", "up"), ignore=("*idle",))
    assert decoded.values == [{"net.in": 1, "net.out": 2, "cpu_user": 3, "up": 1}]


def test_a_key_is_the_same_however_its_value_is_typed():
    decoded = from_topic(
        *({"k": k, "v": 1} for k in (7, 7.0, " 7 ", 2**60 + 1, None, "x" * 5000)), key=("k",)
    )
    assert decoded.each("key") == ["7", "7", "7", str(2**60 + 1)]
    assert decoded.values == [{"v": 1}] * 4
    assert decoded.reasons == [(4, "no_key"), (5, "key_too_long")]


def test_keys_of_several_fields_never_collide_and_give_their_parts_back():
    pairs = [("a,b", "c"), ("a", "b,c"), ("a\\", "b=c"), ("", "a"), ("a", "")]
    found = from_topic(*({"x": x, "y": y, "v": 1} for x, y in pairs), key=("x", "y")).each("key")
    assert [key_labels(key, ("x", "y")) for key in found] == [{"x": x, "y": y} for x, y in pairs]


def test_a_series_gives_its_tags_back():
    assert key_labels(keys.series("c,pu", {"b": "1=2", "a": 3}), ()) == {
        "name": "c,pu",
        "a": "3",
        "b": "1=2",
    }
    assert key_labels("web-1", ()) == {}


def test_a_message_falls_back_on_its_kafka_key_and_time():
    records = [{"v": 1}, {"v": 2, "ts": 1767571200}, {"v": 3, "ts": 5000}, "m,h=a v=4", None]
    kafka_keys = [b"a", None, b"\xff", b"other", b"a"]
    decoded = from_topic(*records, keys=kafka_keys)
    assert decoded.each("key") == ["a", "", "\\xff", "m,h=a"]
    assert decoded.each("time") == [BROKER_TIME, "2026-01-05T00:00:00", BROKER_TIME, BROKER_TIME]
    assert decoded.reasons == [(4, "tombstone")]
    assert from_topic(*records, keys=kafka_keys, kafka_key=False).each("key") == ["", "", "", "m,h=a"]


def test_a_file_with_no_time_has_none():
    assert from_file(jsonl({"v": 1})).each("time") == [None]


def test_kept_fields_keep_their_types():
    record = {"v": 1, "big": 2**60 + 1, "note": "7", "tags": ["a"], "site": {"x": 1.5}}
    assert from_topic(record, {"v": 2}, keep=("big", "note", "tags", "site.x")).each("kept") == [
        {"big": 2**60 + 1, "note": "7", "tags": ["a"], "site.x": 1.5},
        {},
    ]
    table = from_file("v,label,zip\n1,0,007\n2,attack,\n", keep=("label", "zip"))
    assert table.each("kept") == [{"label": 0, "zip": "007"}, {"label": "attack"}]


def test_a_topic_of_rows_needs_their_names():
    decoded = from_topic(
        "a,1\n", "host,cpu", "b,2,3", '"c,d",4', format="csv", columns=("host", "cpu"), key=("host",)
    )
    assert [(point.key, point.values) for point in decoded.points] == [("a", {"cpu": 1}), ("c,d", {"cpu": 4})]
    assert decoded.reasons == [(1, "no_numbers"), (2, "malformed")]
    with pytest.raises(StreamerError, match=r"input\.columns"):
        from_topic("a,1", format="csv")


def test_a_tables_whole_number_is_the_same_key():
    assert from_file("k,v\n7,1\n7.0,1\n07,1\n", key=("k",)).each("key") == ["7", "7", "07"]


def test_a_marker_can_be_declared_missing():
    assert from_file("a,b\n-999,1\n2,-999.0\n", missing=(-999,)).values == [{"b": 1}, {"a": 2}]
