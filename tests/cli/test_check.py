import re

from tests.conftest import run_streamer

TABLE = "time,host,order,cpu,label,note\n" + "".join(
    f"{1767571200 + row},web-{row * row % 5},{5000 + row * row},{row % 7}.5,0,\x1b[2J{row}\n"
    for row in range(60)
)


def test_it_shows_what_would_be_learned_and_what_looks_wrong():
    shown = run_streamer("check", stdin=TABLE + "oops\n").stdout
    for expected in (
        r"Sample +60 points",
        r"Rejected +1 as malformed, first at line 62",
        r"Format +CSV",
        r"Time +time \(2026-01-05T00:00:00Z to 2026-01-05T00:00:59Z\)",
        r"Features +order, cpu\n",
        r"Ignored +host, note \(text\)",
        r"Ignored +label \(named like a label\)",
        r"Memory +[\d.]+ KiB a key",
        r"Hint +host looks like a key \(3 values\).*--key host",
        r"Hint +order only rises, like an id",
    ):
        assert re.search(expected, shown), shown
    assert shown.count("Hint") == 2


def test_good_settings_get_no_hint_and_keys_stay_text():
    shown = run_streamer("check", "--key", "note", "--ignore", "order", stdin=TABLE).stdout
    assert "note (60 seen" in shown and "Hint" not in shown and "\x1b" not in shown


def test_a_field_that_the_data_lacks_fails():
    done = run_streamer("check", "--features", "cpu,mem", stdin='{"cpu": 1}\n', check=False)
    assert done.returncode == 1 and "names 'mem'" in done.stderr


def test_it_does_not_wait_for_a_pipe_to_end(start_streamer):
    process = start_streamer("check")
    process.stdin.write(b"1\n2\n")
    process.stdin.flush()
    assert process.wait(60) == 0 and b"2 points" in process.stdout.read()


def test_it_points_out_a_meter_with_decimals():
    shown = run_streamer("check", stdin="kwh\n" + "".join(f"{row * row / 8}\n" for row in range(20))).stdout
    assert "kwh only rises, like a counter" in shown


def test_it_points_out_a_marker_for_no_value():
    table = "level\n" + "".join(f"{-999 if row == 7 else row % 9 + 0.5}\n" for row in range(30))
    assert "input.missing = [-999]" in run_streamer("check", stdin=table).stdout
