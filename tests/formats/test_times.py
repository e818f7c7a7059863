from datetime import UTC, datetime, timedelta

import pytest

from streamer.errors import StreamerError
from tests.formats.decoding import BROKER_TIME, from_file, from_pipe, from_topic, jsonl

NOON = "2026-01-05T12:30:00"
EPOCH = 1767616200
SPELLINGS = [
    *(
        "2026-01-05T12:30:00Z",
        "2026-01-05t12:30:00z",
        "2026-01-05T14:30:00+02:00",
        "2026-01-05T07:30:00-0500",
    ),
    *("2026-01-05 13:30:00+01", "2026-01-05 12:30:00.000000000 +0000 UTC", "2026-01-05 12:30:00 UTC"),
    *(
        "2026-01-05 12:30",
        "2026-01-05 12:30:00,000",
        "2026/1/5 12:30:00",
        "20260105T123000Z",
        "20260105123000",
    ),
    *("05.01.2026 12:30", "5 Jan 2026 12:30", "05-Jan-26 12:30", "January 5, 2026 12:30 PM", f" {NOON} "),
    *("Mon, 05 Jan 2026 12:30:00 GMT", "05/Jan/2026:12:30:00 +0000", "Mon Jan  5 12:30:00 UTC 2026"),
    *(
        "Jan 5, 2026 @ 12:30:00.000",
        EPOCH,
        float(EPOCH),
        str(EPOCH),
        EPOCH * 10**3,
        EPOCH * 10**6,
        EPOCH * 10**9,
    ),
]


def times(*cells, **settings):
    return from_topic(*({"time": cell, "v": 1} for cell in cells), **settings).each("time")


@pytest.mark.parametrize("cell", SPELLINGS)
def test_spellings(cell):
    assert times(cell) == [NOON]


def test_spellings_may_be_mixed():
    assert times(*SPELLINGS) == [NOON] * len(SPELLINGS)


def test_fractions_are_kept_to_the_microsecond():
    assert times(f"{NOON}.123456789Z", EPOCH + 0.25) == [f"{NOON}.123456", f"{NOON}.250000"]


@pytest.mark.parametrize(
    "cell", ["2026-02-30", "9999-01-01T00:00:00Z", "2026-01-05 12:30 CST", "soon", True, 1e30]
)
def test_an_unreadable_time_costs_its_record(cell):
    assert from_topic({"time": cell, "v": 1}).reasons == [(0, "bad_time")]


def test_an_endless_time_costs_its_record():
    assert from_topic({"time": f"5 Jan{'a' * 10**6} 2026", "v": 1}).reasons == [(0, "bad_time")]


def test_an_empty_time_or_a_bare_clock_is_no_time():
    assert times(None, "", "12:30:00") == [BROKER_TIME] * 3


def test_naive_times_follow_the_zone_setting():
    cells = ["2026-01-05 13:30", f"{NOON}Z", "2026-03-29 02:30", "2026-10-25 02:30", EPOCH]
    expected = [NOON, NOON, "2026-03-29T01:30:00", "2026-10-25T00:30:00", NOON]
    assert times(*cells, timezone="Europe/Rome") == expected


def test_day_and_month_are_never_guessed():
    with pytest.raises(StreamerError, match=r"'01/02/2026'.*input\.date_order"):
        from_file("date,v\n01/02/2026,1\n")
    assert (
        from_file("date,v\n01/02/2026,1\n", date_order="month-first").points[0].time == "2026-01-02T00:00:00"
    )
    assert from_file("date,v\n01/02/26,1\n13/02/26,1\n").points[0].time == "2026-02-01T00:00:00"


def test_one_message_does_not_settle_the_order_for_the_next():
    (reject,) = from_topic({"date": "13/02/2026", "v": 1}).rejects
    assert "input.date_order" in reject.detail


def test_a_stated_pattern():
    assert times("2026 day 005, 12h30", time_format="%Y day %j, %Hh%M") == [NOON]
    with pytest.raises(StreamerError, match=r"input\.time_format"):
        times("12", time_format="%H")


@pytest.mark.parametrize(
    ("table", "time"),
    [
        ("Date,Time,v\n2026-01-05,12:30:00,1", NOON),
        ("Zeit,v\n2026-01-05 12:30,1", NOON),
        (f"t,v\n{EPOCH},1", NOON),
        (f"created_at,Timestamp (UTC),v\n2020-01-01,{NOON},1", NOON),
        ("timestamp,v\n46027.520833333,1", NOON),
        ("date,v\n20260105,1", "2026-01-05T00:00:00"),
        ("time,v\n1.5,1", "1970-01-01T00:00:01.500000"),
        ("year,month,day,hour,minute,v\n2026,1,5,12,30,1", NOON),
        ("Yr,Mon,Dy,Hr,Min,Sec,v\n2026,January,5,12,30,0,1", NOON),
        ("year,doy,v\n2026,5,1", "2026-01-05T00:00:00"),
        ("Year,v\n1999,1", "1999-01-01T00:00:00"),
        ("date,v\n1999.2,1", "1999-03-15T00:00:00"),
        ("Year,Month,v\n2026,2,1", "2026-02-01T00:00:00"),
        (f"timestamp,year,month,hour,weekday,v\n{NOON},2026,1,12,0,1", NOON),
        ("day,hr,v\n2026-01-05,12,1", "2026-01-05T12:00:00"),
        ("date,hour,v\n2026-01-04,24,1", "2026-01-05T00:00:00"),
        ("date,hour,v\n20260105,12:30,1", NOON),
        ("Date,Start time,End time,v\n2026-01-05,12:30,12:45,1", NOON),
        ("Date,Time,v\n2026-01-05 00:00:00,12:30 PM,1", NOON),
        ("Date,Time,v\n2026-01-05,12:30 - 12:45,1", NOON),
        ("order_date,order_time,v\n2026-01-05,12:30:00,1", NOON),
        ("Date;Time;v\n05.01.2026;10.03.04;1", "2026-01-05T10:03:04"),
        ("when,v\n05.01.2026 12.30.00,1", NOON),
        ("when,v\n13-01-2026,1", "2026-01-13T00:00:00"),
        ("when,v\n2026-02,1", "2026-02-01T00:00:00"),
        ("when,v\nFeb 2026,1", "2026-02-01T00:00:00"),
        ("when,v\n5 Jan 2026,1", "2026-01-05T00:00:00"),
        ("Date,Time,v\n1/13/2026,12:30,1", "2026-01-13T12:30:00"),
        ("date,sunrise,v\n2026-01-05,07:30,1", "2026-01-05T00:00:00"),
        ("birth_date,v\n1990-01-01,1", None),
    ],
)
def test_finding_the_time(table, time):
    assert [(point.time, point.values) for point in from_file(table).points] == [(time, {"v": 1})]


def test_beside_a_timestamp_a_small_time_is_a_duration():
    assert from_topic({"timestamp": EPOCH, "time": 0.25}).values == [{"time": 0.25}]


@pytest.mark.parametrize("read_bytes", [None, 4])
def test_a_damaged_time_that_looks_ambiguous_costs_only_its_record(read_bytes):
    decoded = from_file("time,v\n2026-01-05,1\n6-01-05,2\n2026-01-06,3\n", read_bytes)
    assert (decoded.values, decoded.reasons) == ([{"v": 1}, {"v": 3}], [(1, "bad_time")])


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("date,hr,min\n2026-01-05,61,3", {"hr": 61, "min": 3}),
        ('{"year": 1999, "price": 5}', {"year": 1999, "price": 5}),
        ("date,time\n2026-01-05,9.58", {"time": 9.58}),
    ],
)
def test_what_makes_no_time_is_a_measurement(table, values):
    assert from_file(table).values == [values]


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        ("2026,1,5,13,30", {}),
        ("2026-01-05,13:30", {}),
        ("2026-01-05,13,30", {}),
        ("005/26,13h30", {"time_format": "%j/%y %Hh%M"}),
    ],
)
def test_time_can_name_several_fields(cells, settings):
    fields = tuple("abcde"[: cells.count(",") + 1])
    decoded = from_file(f"{','.join(fields)},v\n{cells},1\n", time=fields, timezone="Europe/Rome", **settings)
    assert [(point.time, point.values) for point in decoded.points] == [(NOON, {"v": 1})]


def test_an_hour_is_counted_on_the_local_clock():
    assert from_file("date,hour,v\n2026-03-29,12,1", timezone="Europe/Rome").each("time") == [
        "2026-03-29T10:00:00"
    ]


@pytest.mark.parametrize(
    ("header", "cell", "day"),
    [
        ("period", "2021-Q3", "2021-07-01"),
        ("date", "2021Q4", "2021-10-01"),
        ("quarter", "Q2 2021", "2021-04-01"),
        ("week", "2020-W01", "2019-12-30"),
        ("year,quarter", "2021,3", "2021-07-01"),
        ("Year,Quarter", "2021,Q2", "2021-04-01"),
        ("month", "202111", "2021-11-01"),
        ("date", "202111", "2021-11-01"),
        ("year,week", "2026,2", "2026-01-05"),
        ("year,week", "2021,1", "2021-01-04"),
        ("Year,Period", "2026,M03", "2026-03-01"),
        ("Year,Period", "2026,Q02", "2026-04-01"),
        ("x", "2026M03", "2026-03-01"),
        ("x", "03/2026", "2026-03-01"),
        ("timestamp", "2026-01-31 24:00", "2026-02-01"),
    ],
)
def test_a_period_is_its_first_day(header, cell, day):
    (point,) = from_file(f"{header},sales\n{cell},7.5\n").points
    assert (point.time, point.values) == (f"{day}T00:00:00", {"sales": 7.5})


def test_a_clock_in_bare_digits_names_the_settings_that_read_it():
    text = "date,time,v\n" + "".join(f"2025-01-{d},{h:02}30,{h}.5\n" for d in (12, 13, 14) for h in range(24))
    with pytest.raises(StreamerError, match=r"--time, and set input\.time_format"):
        from_file(text)
    found = from_file(text, time=("date", "time"), time_format="%Y-%m-%d %H%M")
    assert found.points[1].time == "2025-01-12T01:30:00"


def test_a_row_of_totals_under_a_time_in_parts_is_no_point():
    decoded = from_file("year,month,load\n2025,3,1.5\n2025,4,2.5\nTotal,7,4.0\n")
    assert (decoded.values, decoded.reasons) == ([{"load": 1.5}, {"load": 2.5}], [(2, "bad_time")])


HOURS = [datetime(2026, 1, 5) + timedelta(hours=hour) for hour in range(12)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp", "%Y%m%d%H%M"),
        ("date", "%Y%m%d%H"),
        ("MESS_DATUM", "%Y%m%d%H"),
        ("period_begin,period_end", "%Y%m%d%H00,%Y%m%d%H59"),
        ("YYYYMMDD,HH", "%Y%m%d,%H"),
        ("YY,MM,DD,hh", "%Y,%m,%d,%H"),
        ("open_time,close_time", "{0}000,{0}999"),
        ("x", "{0}"),
        ("at,key", "%Y-%m-%d %H:%M,{0}000"),
        ("date,unix_time", "%Y-%m-%d,{0}"),
        ("date,observed", "%Y-%m-%d,%Y-%m-%dT%H:%M"),
        ("created_at,updated_at", "2020-02-02T10:00,%Y-%m-%dT%H:%M"),
        ("run_date,seen", "2020-02-02,%Y-%m-%dT%H:%M"),
        ("date,hour", "%Y-%m-%d,%I %p"),
        ("date,hour", "%Y-%m-%d,%H00"),
        ("date,hour", "%Y-%m-%d,%H - 24"),
        ("date,time", "%Y-%m-%d,%I:%M a.m."),
        ("period", "%Y-%m-%dT%H"),
        ("time", "%b %d %Y %I:%M\u202f%p"),
        ("time", "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)"),
        ("time", "%Y-%m-%dT%H:%M+00:00[Europe/London]"),
        ("span", "%d.%m.%Y %H:00 - %d.%m.%Y %H:59"),
    ],
)
def test_times_are_found_by_how_they_run_and_are_not_learned(header, row):
    cells = (hour.strftime(row).format(int(hour.replace(tzinfo=UTC).timestamp())) for hour in HOURS)
    text = f"{header},v\n" + "".join(f"{cell},1.5\n" for cell in cells)
    for decoded in (from_file(text), from_pipe(text)):
        assert decoded.each("time") == [hour.isoformat() for hour in HOURS]
        assert decoded.values == [{"v": 1.5}] * len(HOURS)


def test_a_time_may_be_an_object():
    decoded = from_file(
        jsonl(*({"timestamp": {"seconds": 1767571200 + n, "nanos": 7}, "v": 1} for n in range(3)))
    )
    assert (decoded.points[2].time, decoded.points[2].values) == ("2026-01-05T00:00:02", {"v": 1})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("bytes", [1767571200 + n * n for n in range(12)]),
        ("memory", [1767571200] * 12),
        ("response_time", [1767571200 + n * 7 % 3 for n in range(12)]),
    ],
)
def test_amounts_as_large_as_epochs_are_learned(name, values):
    decoded = from_file(f"{name}\n" + "".join(f"{value}\n" for value in values))
    assert [(point.time, point.values) for point in decoded.points] == [(None, {name: v}) for v in values]


def test_the_time_of_loading_does_not_displace_a_date():
    rows = (f"2026-01-0{day},2026-01-0{day}T09:00:0{n},s{n},1.5\n" for day in range(1, 9) for n in range(4))
    point = from_file("date,loaded_at,site,v\n" + "".join(rows)).points[1]
    assert (point.time, point.key) == ("2026-01-01T00:00:00", "s1")


def test_a_time_of_day_that_is_not_read_is_neither_dropped_nor_a_key():
    def days(name, cells):
        return f"date,{name},v\n" + "".join(
            f"2026-01-0{n},{cell},1.5\n" for n in range(1, 9) for cell in cells
        )

    assert {reason for _, reason in from_file(days("hour", ["dawn", "noon"])).reasons} == {"bad_time"}
    with pytest.raises(StreamerError, match=r"once for each tiempo.*--time"):
        from_file(text := days("tiempo", ["06:00", "12:00", "18:00"]))
    assert from_file(text, time=("date", "tiempo")).points[1].time == "2026-01-01T12:00:00"


def test_a_gap_does_not_hide_a_field_of_times():
    decoded = from_file("when,v\n,1\n" + "".join(f"{EPOCH + n},1\n" for n in range(9)))
    assert decoded.each("time")[:2] == [None, NOON] and decoded.values == [{"v": 1}] * 10
