import json
import os
import random
import threading

import pytest

from streamer.errors import StreamerError
from streamer.formats import read, records
from streamer.settings.input import Input
from tests.conftest import records as written
from tests.conftest import run_streamer
from tests.formats.decoding import Decoded, from_file, from_pipe, jsonl

START = 1767571200
BY_TIME = [(step, site) for step in range(20) for site in ("north", "south", "west")]
BY_SITE = sorted(BY_TIME, key=lambda row: row[1])
SHUFFLED = random.Random(0).sample(BY_TIME, len(BY_TIME))


def table(rows, header="time,site,v"):
    return f"{header}\n" + "".join(f"{START + 60 * step},{site},{step}.5\n" for step, site in rows)


def runs(decoded):
    """Each key's values, in the order of scoring."""
    found = {}
    for point in decoded.points:
        found.setdefault(point.key, []).extend(point.values.values())
    return found


EXPECTED = {site: [step + 0.5 for step in range(20)] for site in ("north", "south", "west")}


@pytest.mark.parametrize("rows", [BY_TIME, BY_SITE, BY_TIME[::-1], BY_SITE[::-1], SHUFFLED])
def test_the_column_that_explains_the_times_is_the_key(rows):
    assert runs(from_file(table(rows))) == EXPECTED
    documents = ({"time": START + 60 * step, "site": site, "v": step + 0.5} for step, site in rows)
    assert runs(from_file(jsonl(*documents))) == EXPECTED


def test_series_need_not_share_their_times():
    rows = [(2 * step + at, site) for at, site in enumerate(("north", "south")) for step in range(20)]
    assert set(from_file(table(rows)).each("key")) == {"north", "south"}


def test_the_key_is_the_fewest_columns_that_do():
    chance = random.Random(0)
    text = "time,host,metric,unit,status,v\n" + "".join(
        f"{START + step},{host},{metric},{metric}s,{chance.choice(['ok', 'bad'])},1\n"
        for step in range(30)
        for host in "ab"
        for metric in ("cpu", "mem")
    )
    assert set(from_file(text).each("key")) == {"a,cpu", "a,mem", "b,cpu", "b,mem"}


@pytest.mark.parametrize("seed", range(5))
def test_events_that_share_times_by_chance_are_one_series(seed):
    chance = random.Random(seed)
    times = sorted(chance.choices(range(300), k=900))
    text = "time,path,user,status,ms\n" + "".join(
        f"{START + time},/p{chance.randrange(20)},u{chance.randrange(300)},{chance.choice([200, 500])},"
        f"{chance.randrange(100)}\n"
        for time in times
    )
    assert set(from_file(text).each("key")) == set(from_pipe(text, 200).each("key")) == {""}


def test_months_in_the_wrong_order_are_one_series():
    rows = [(step, "late") for step in range(20, 40)] + [(step, "early") for step in range(20)]
    assert runs(from_file(table(rows))) == {"": [step + 0.5 for step in range(40)]}


def test_an_id_is_a_key_but_another_number_must_be_named():
    rows = [(step, len(site) + (site == "south")) for step, site in BY_TIME]
    assert set(from_file(table(rows, "time,site_id,v")).each("key")) == {"4", "5", "6"}
    with pytest.raises(StreamerError, match=r"--key site,.*input\.infer_key"):
        from_file(table(rows))
    assert set(from_file(table(rows), infer_key=False).each("key")) == {""}


def test_times_that_restart_with_no_reason_stop_the_run():
    with pytest.raises(StreamerError, match=r"start again.*--key.*input\.infer_key"):
        from_file(table([(step, "x") for step, _ in BY_SITE]))


@pytest.mark.parametrize("rows", [BY_TIME, BY_SITE])
def test_a_pipe_finds_the_key_too(rows):
    assert runs(from_pipe(table(rows))) == EXPECTED


def test_a_slow_pipe_waits_for_the_rounds_that_show_the_key():
    source, writer = os.pipe()
    stream = read(Input(source=f"/dev/fd/{source}"))
    header, *lines = table(BY_TIME).encode().splitlines(keepends=True)
    os.write(writer, header + b"".join(lines[:3]))
    threading.Timer(0.1, os.write, [writer, b"".join(lines[3:9])]).start()
    assert Decoded.of([next(stream)]).each("key")[:3] == ["north", "south", "west"]
    os.close(writer)
    os.close(source)


def test_a_key_that_shows_late_in_a_pipe_is_taken_from_there(caplog):
    found = runs(from_pipe(table(BY_TIME), 20))
    assert found["south"][-15:] == EXPECTED["south"][-15:] and "--key site" in caplog.text


def test_a_repeated_header_counts_as_a_time():
    assert runs(from_file("Device tps\nsda 1\nsdb 5\n\n" * 3)) == {"sda": [1] * 3, "sdb": [5] * 3}


def test_influxdbs_annotated_csv():
    def block(number, tags, cells, field):
        commas = "," * (7 + len(tags))
        span = "2026-01-05T00:00:00Z,2026-01-06T00:00:00Z"
        header = ",".join([",result,table,_start,_stop,_time,_value,_field,_measurement", *tags])
        rows = [f",,{number},{span},2026-01-05T00:0{n}:00Z,{n}.5,{field},sys,{cells}" for n in range(3)]
        notes = [f"#group,false{commas}", f"#datatype,string{commas}", f"#default,_result{commas}"]
        return "\r\n".join([*notes, header, *rows, "", ""])

    decoded = from_file(block(0, ["host"], "a", "cpu") + block(1, ["host"], "a", "mem"))
    assert (runs(decoded), decoded.rejects) == (
        {"cpu,sys,a": [0.5, 1.5, 2.5], "mem,sys,a": [0.5, 1.5, 2.5]},
        [],
    )


def test_a_large_file_is_judged_from_end_to_end(monkeypatch):
    monkeypatch.setattr(records, "STRIDE_BYTES", 4000)
    monkeypatch.setattr(records, "GLANCE_BYTES", 100)
    rows = [(step, site) for site in "ab" for step in range(2000)]
    assert runs(from_file(table(rows))) == {site: [step + 0.5 for step in range(2000)] for site in "ab"}
    halves = [(step, "a") for step in (*range(2000, 4000), *range(2000))]
    assert runs(from_file(table(halves))) == {"": [step + 0.5 for step in range(4000)]}


def test_sorting_keeps_offsets_kept_fields_and_rejects():
    rows = [{"ts": START + 2, "v": 2, "n": "b"}, "oops", {"v": 3}, {"ts": START, "w": 0, "n": "a"}]
    decoded = from_file(jsonl(*rows), keep=("n",))
    assert [(p.offset, p.values, p.kept) for p in decoded.points] == [
        (3, {"w": 0}, {"n": "a"}), (0, {"v": 2}, {"n": "b"}), (2, {"v": 3}, {}),
    ]  # fmt: skip
    assert decoded.reasons == [(1, "malformed")]


def test_a_file_in_order_for_each_key_keeps_its_own_order():
    assert from_file(table(BY_SITE), key=("site",)).each("offset") == list(range(60))


def test_a_pipe_and_a_file_of_uptimes_keep_their_order():
    assert from_pipe(table([(2, "a"), (1, "a")])).each("offset") == [0, 1]
    assert from_file("time,v\n5,1\n6,1\n0,1\n").each("offset") == [0, 1, 2]


def test_stored_models_keep_the_reading_that_they_were_built_with(tmp_path):
    def keys(text, state, *options, **environment):
        done = run_streamer("run", "--state", tmp_path / state, *options, stdin=text, env=environment)
        return {record.get("key") for record in written(done.stdout)}, done.stderr

    assert keys(table(BY_TIME), "parted")[0] == set(EXPECTED)
    assert keys(table([(30, "south")]), "parted")[0] == {"south"}
    keys(table(BY_TIME), "whole", STREAMER_INPUT_INFER_KEY=json.dumps(False))
    found, said = keys(table(BY_TIME), "whole")
    assert found == {None} and "--key site" in said


def test_a_stray_label_does_not_hide_the_key():
    text = table([(0, "nroth"), *[row for row in BY_TIME[1:18] if row[1] != "west"]])
    assert set(from_file(text).each("key")) == {"nroth", "north", "south"}


def test_df_in_a_loop():
    screen = "Filesystem Used Mounted on\ntmpfs 1 /run\ntmpfs 2 /tmp\n"
    assert runs(from_file(screen * 3)) == {"/run": [1] * 3, "/tmp": [2] * 3}
