import bz2
import gzip
import io
import lzma
from datetime import datetime

import polars as pl
import pytest
import zstandard

from streamer.errors import StreamerError
from tests.formats.decoding import from_file

HEADER = "time,host,cpu,mem\n"
ROWS = "2026-01-05 00:00:00,web 1,1.5,1200\n2026-01-05 00:01:00,b,2.25,900\n"
CLEAN = HEADER + ROWS
FIRST, SECOND = ROWS.splitlines(keepends=True)
EXPECTED = [
    (0, "2026-01-05T00:00:00", "web 1", {"cpu": 1.5, "mem": 1200}),
    (1, "2026-01-05T00:01:00", "b", {"cpu": 2.25, "mem": 900}),
]
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("900", "$900").replace("1.5", "1.5%"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "returns": CLEAN.replace("\n", "\r"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "titles": "Plant 7 export\nSample rate=10\n\n" + CLEAN,
    "padded title": "sep=,\nExport,,,\n,,,\n" + CLEAN,
    "units": HEADER + ",,%,MB\n" + ROWS,
    "commented header": "# made by hand\n# " + CLEAN,
    "empty rows": HEADER + "\n" + FIRST + ",,,\n  \n" + SECOND,
    "repeated header": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "reordered header": HEADER + FIRST + "time,mem,cpu,host\n2026-01-05 00:01:00,900,2.25,b\n",
    "trailing delimiters": HEADER + ROWS.replace("\n", ",\n"),
    "key in another case": CLEAN.replace("host", " HOST "),
    "index": f",{HEADER}0,{FIRST}1,{SECOND}",
    "row names": f'{HEADER}"1",{FIRST}"2",{SECOND}',
    "broken cells": f'"a\nnote",{HEADER}"x, ""y""\nz",{FIRST}5" pipe,{SECOND}',
    "aligned": CLEAN.replace(",", "   ").replace("web 1", '"web 1"'),
    "zstd": zstandard.compress((HEADER + FIRST).encode()) + zstandard.compress(SECOND.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "units in cells": CLEAN.replace("1.5", "1.5 °C").replace("1200", "1200 ms").replace("900", "0.9s"),
    "gzip": gzip.compress((HEADER + FIRST).encode()) + gzip.compress(SECOND.encode()),
}


@pytest.mark.parametrize("read_bytes", [None, 3])
@pytest.mark.parametrize("name", SAVED)
def test_tables_as_they_are_saved(name, read_bytes):
    decoded = from_file(SAVED[name], read_bytes, key=("host",))
    assert ([point[:4] for point in decoded.points], decoded.rejects) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("1\n-2.5\n1e3", [{"value": 1}, {"value": -2.5}, {"value": 1000}]),
        ('cpu usage\n1\n""\nNaN\n2\n', [{"cpu usage": 1}, {}, {}, {"cpu usage": 2}]),
        ("level\n1,5\n2\n3,25\n", [{"level": 1.5}, {"level": 2}, {"level": 3.25}]),
        ("1,2\n3,4\n", [{"column_1": 1, "column_2": 2}, {"column_1": 3, "column_2": 4}]),
        ("1767571200 5\n", [{"column_2": 5}]),
        ("a,1\nb,2\n", [{"column_2": 1}, {"column_2": 2}]),
        ("0,1\n0.5,2.5\n", [{"0": 0.5, "1": 2.5}]),
        ("time,1,2\n1767571200,5,6\ntime,1,2\n", [{"1": 5, "2": 6}]),
        ("a,b\nbad,2\n1,2\n", [{"b": 2}, {"a": 1, "b": 2}]),
        ("Mon Jan  5 12:30:00 UTC 2026 5\n", [{"column_2": 5}]),
        ("cpu.load 5 1767571200\n", [{"column_2": 5}]),
        ("Disk Use% Mounted on\nsda 5% /\n", [{"Use%": 5}]),
        ("v,v\n1,2\n", [{"v": 1, "v_2": 2}]),
        ("a,b\n,NA\n1,2\n", [{}, {"a": 1, "b": 2}]),
        ("Site,North\nInterval,300\n\na,b,c\n1,2,3\n", [{"a": 1, "b": 2, "c": 3}]),
        ("ip,v\n10.100.200.123,1.234\n", [{"v": 1.234}]),
        ("v,at\n1,10 Main St\n2,3rd\n", [{"v": 1}, {"v": 2}]),
        ("v\n512 KiB\n2 MiB\n", [{"v": 512}, {"v": 2048}]),
        ("lat,lon,height\n1,2,3\n\na,b,c,d\n4,5,6,7\n", [{"a": 4, "b": 5, "c": 6, "d": 7}]),
        ("a;b\n1.234;12.345\n", [{"a": 1.234, "b": 12.345}]),
        ("PID %CPU COMMAND\n1 0.5 init\n2 1.5 sh -c ls\n", [{"%CPU": 0.5}, {"%CPU": 1.5}]),
        ("12:00:01 AM CPU %user\n12:00:02 AM all 5.0\n12:00:03 AM CPU %user\n", [{"%user": 5}]),
    ],
)
def test_layouts(table, values):
    decoded = from_file(table)
    assert (decoded.values, decoded.rejects) == (values, [])


@pytest.mark.parametrize("read_bytes", [None, 1])
def test_vmstat(read_bytes):
    screen = "procs ---memory--- ---cpu---\n r  b   free  us sy id\n 1  0  81234   2  1 97\n"
    decoded = from_file(screen * 2, read_bytes)
    assert decoded.values == [{"r": 1, "b": 0, "free": 81234, "us": 2, "sy": 1, "id": 97}] * 2
    assert (decoded.each("offset"), decoded.rejects) == ([0, 1], [])


def test_columns_can_be_named():
    assert from_file("a,1\n", columns=("host", "cpu"), key=("host",)).points[0][2:4] == ("a", {"cpu": 1})


@pytest.mark.parametrize("read_bytes", [None, 5])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("2026-01-05 00:00:30,a,1", "malformed"),
        ("2026-01-05 00:00:30,a,1,5,2", "malformed"),
        ('2026-01-05 00:00:30,"a,1,5', "malformed"),
        ("Total,,3.75,2100", "bad_time"),
        ("1," * 200, "too_large"),
        ("1," * 20, "too_many_fields"),
        ("time,host,cpu", "malformed"),
    ],
)
def test_a_bad_row_costs_only_itself(line, reason, read_bytes):
    decoded = from_file(f"{HEADER}{FIRST}\n{line}\n{SECOND}", read_bytes, max_record_bytes=100, max_fields=9)
    assert [(point.offset, point.values) for point in decoded.points] == [
        (0, EXPECTED[0][3]),
        (2, EXPECTED[1][3]),
    ]
    assert [(reject.offset, reject.line, reject.reason) for reject in decoded.rejects] == [(1, 4, reason)]


def test_short_rows_do_not_outvote_the_header():
    decoded = from_file("a,b,c\n1,2,3\n4,5\n6,7\n")
    assert (decoded.values, decoded.reasons) == (
        [{"a": 1, "b": 2, "c": 3}],
        [(1, "malformed"), (2, "malformed")],
    )


def test_a_word_among_bare_numbers_is_rejected():
    assert from_file("1\noops\n3\n").reasons == [(1, "no_numbers")]


@pytest.mark.parametrize("table", ['a,b\n"1,234",5\n', "a;b\n1.234;5\n987;5\n"])
def test_an_ambiguous_mark_is_never_guessed(table):
    with pytest.raises(StreamerError, match=r"1.234.*input\.decimal"):
        from_file(table)
    assert {from_file(table, decimal=mark).values[0]["a"] for mark in ("point", "comma")} == {1.234, 1234}


def test_other_encodings():
    table = "site,v\nZürich,1\nZärich,2\n"
    assert len(set(from_file(table.encode("cp1252"), key=("site",)).each("key"))) == 2
    assert from_file(table.encode("utf-16"), 3, key=("site",), encoding="utf-16").points[0].key == "Zürich"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("utf-16"), r"input\.encoding"),
        (b"PK\x03\x04", "save it as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (gzip.compress(CLEAN.encode(), mtime=0) + b"junk", "damaged gzip"),
        (zstandard.compress(CLEAN.encode())[:-5], "zstd file that was cut short"),
        ("a b c\n1 2 3\n\nx y z\n4 5 6\n\na b c\n1 2 3\n", "second table"),
        (
            "land," + ",".join(map(str, range(1990, 1999))) + "\nx" + ",1.5" * 9 + "\n",
            "a field for each time",
        ),
        (b"PAR1 and no more", "Parquet"),
        ("just some words\n", "no numbers"),
    ],
)
def test_what_cannot_be_read_is_named(data, message):
    with pytest.raises(StreamerError, match=message):
        from_file(data)


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_parquet(wrap):
    frame = pl.DataFrame({
        "when": [datetime(2026, 1, 5, 1), datetime(2026, 1, 5, 2), None],
        "host": pl.Series(["a", None, "b"], dtype=pl.Categorical),
        "cpu": [1, 2, None],
        "net": [{"in": 1.5}, None, None],
        "v": [[1.0, 2.0], [], [3.0]],
        "up": [True, False, None],
    })  # fmt: skip
    frame.write_parquet(file := io.BytesIO())
    decoded = from_file(wrap(file.getvalue()), key=("host",), keep=("up",), timezone="Europe/Rome")
    assert decoded.points == [
        (0, "2026-01-05T00:00:00", "a", {"cpu": 1, "net.in": 1.5, "v.0": 1, "v.1": 2}, set(), {"up": True}),
        (2, None, "b", {"v.0": 3}, set(), {}),
    ]
    assert decoded.reasons == [(1, "no_key")] and b'"cpu":2' in decoded.rejects[0].raw


@pytest.mark.parametrize("read_bytes", [None, 9])
@pytest.mark.parametrize("stray", ["1,5", "1,234"])
@pytest.mark.parametrize(("usual", "settings"), [("a", {}), ("", {"ignore": ("note",)})])
def test_only_the_columns_that_are_learned_show_the_mark(stray, usual, settings, read_bytes):
    rows = [f"97.125,{usual}\n"] * 5
    decoded = from_file("".join(["v,note\n", *rows, f'97.125,"{stray}"\n', *rows]), read_bytes, **settings)
    assert [values["v"] for values in decoded.values] == [97.125] * 11


@pytest.mark.parametrize(
    "below", ["TS,Volts,Deg C\n,Smp,Avg\n", "time,(V),[K]\n", "Ticker,X,X\nDate,,\n"], ids=repr
)
def test_rows_under_the_header_neither_name_columns_nor_are_points(below):
    decoded = from_file(f"timestamp,battery,air\n{below}2026-01-05 00:00,12.5,3\n2026-01-05 00:01,12.5,4\n")
    assert decoded.values == [{"battery": 12.5, "air": 3}, {"battery": 12.5, "air": 4}]


@pytest.mark.parametrize("more", [[], ["d"]])
@pytest.mark.parametrize(("mark", "lead", "gap"), [(" ", "", "\n"), (";", "# ", "")])
def test_a_short_first_table_is_not_taken_for_titles(mark, lead, gap, more):
    def table(names):
        rows = [mark.join(["box", f"10:00:0{n}", *["1.5"] * len(names)]) for n in range(4)]
        return "\n".join([lead + mark.join(["host", "time", *names]), *rows, gap])

    with pytest.raises(StreamerError, match="second table"):
        from_file(table(["a", "b", "c"]) + table(["x", "y", "z", *more]))


def test_a_commented_header_may_come_again():
    decoded = from_file("# Time PID %usr Command\n10:00:01 7 1.5 sh\n\n" * 3)
    assert (decoded.values, decoded.rejects) == ([{"%usr": 1.5}] * 3, [])


def test_a_first_row_with_no_number_is_not_the_header():
    rows = [f"door,{state},2026-01-05T00:00:0{n}Z\n" for n, state in enumerate(["unknown", "offline", 3, 4])]
    decoded = from_file("entity,state,changed\n" + "".join(rows))
    assert decoded.values == [{}, {}, {"state": 3}, {"state": 4}]
