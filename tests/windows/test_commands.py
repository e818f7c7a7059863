"""Events through the real command."""

import json
import shlex
import time

import pytest

from streamer import synthetic
from tests.conftest import records, run_streamer

MEASURES = ("count", "share(status>=500)", "p99(latency_ms)")
FLAGS = ("--key", "service", "--window", "1m", *(word for each in MEASURES for word in ("--measure", each)))
FAULTS = [
    ("checkout", "03:2", "count"),
    ("search", "04:5", "share(status>=500)"),
    ("login", "06:2", "p99(latency_ms)"),
    ("checkout", "07:5", "count"),
]


def requests(count=200_000, **options):
    recipe = synthetic.Recipe(
        **{"shape": "events", "points": count, "keys": 3, "step_seconds": 0.5} | options
    )
    return b"".join(synthetic.encode(synthetic.generate(recipe))).splitlines(keepends=True)


def firings(text):
    fired = [record for record in records(text) if record.get("alert") == "firing"]
    return [(each["key"], each["time"][11:15], each["why"][0]["feature"]) for each in fired]


def test_each_fault_is_blamed_on_its_measure_and_nothing_else_fires():
    assert (
        firings(run_streamer("run", *FLAGS, stdin=run_streamer("generate", "events").stdout).stdout) == FAULTS
    )


def test_a_healthy_service_with_few_requests_is_quiet():
    events = requests(40_000, step_seconds=5, anomaly_share=0)
    assert sum(b'"status":500' in line for line in events) > 300
    assert firings(run_streamer("run", *FLAGS, stdin=b"".join(events)).stdout) == []


def test_the_parts_of_a_file_give_what_one_run_does(tmp_path):
    lines, flags = requests(90_000), (*FLAGS, "--measure", "distinct(user),mean(latency_ms)", "--bands")
    found = []
    for number, part in enumerate((lines[:1], lines[1:78_400], lines[78_400:])):
        (path := tmp_path / f"{number}.jsonl").write_bytes(b"".join(part))
        found += records(run_streamer("run", path, *flags, "--state", tmp_path / "state").stdout)
    whole = records(run_streamer("run", *flags, stdin=b"".join(lines)).stdout)
    assert len(whole) - 6 <= len(found) < len(whole)
    assert [each | {"offset": 0} for each in found] == [each | {"offset": 0} for each in whole[: len(found)]]
    assert sum(each["bands"]["count"]["value"] for each in whole) == len(lines)
    assert (
        "built with windows" in run_streamer("run", path, "--state", tmp_path / "state", check=False).stderr
    )


def test_fitted_models_take_part_filled_windows_calmly(tmp_path):
    lines = requests(74_000)
    run_streamer("fit", *FLAGS, "--state", tmp_path, stdin=b"".join(lines[:70_000]))
    start = next(n for n in range(70_000, 71_000) if b":55." in lines[n])
    end = next(n for n in range(73_000, 74_000) if b":05." in lines[n])
    done = run_streamer("run", *FLAGS, "--state", tmp_path, "--frozen", stdin=b"".join(lines[start:end]))
    assert records(done.stdout)[4].get("score") is not None and firings(done.stdout) == []


def test_late_lines_of_a_log_are_dead_lettered_whole(tmp_path):
    lines = [
        f"ts=2026-01-05T00:0{n // 60}:{n % 60:02}Z level={'error' if n % 6 else 'info'}" for n in range(180)
    ]
    lines.insert(150, late := 'ts=2026-01-05T00:00:07Z level=error msg="held up"')
    (path := tmp_path / "app.log").write_text("\n".join(lines))
    flags = (
        "--window",
        "1m",
        "--measure",
        "count(level==error)",
        "--bands",
        "--dead-letter",
        tmp_path / "dead",
    )
    done = run_streamer("run", path, *flags)
    assert [each["bands"]["count(level==error)"]["value"] for each in records(done.stdout)] == [50] * 3
    [letter] = records((tmp_path / "dead").read_text())
    assert (letter["reason"], letter["line"], letter["record"]) == ("late", 151, late)
    assert "1 late" in done.stderr


def test_a_file_with_the_newest_first_is_sorted(tmp_path):
    (path := tmp_path / "export.jsonl").write_bytes(b"".join(reversed(requests(3000))))
    found = records(run_streamer("run", path, *FLAGS, "--bands").stdout)
    assert sum(each["bands"]["count"]["value"] for each in found) == 3000


def test_a_pipe_that_falls_silent_pages(start_streamer):
    process = start_streamer("run", "--window", "1s", "--lateness", "1s", "--emit", "alerts")
    now = int(time.time())
    process.stdin.write("".join(f'{{"time":{now - 400 + n / 50}}}\n' for n in range(20_000)).encode())
    process.stdin.flush()
    alert = json.loads(process.stdout.readline())
    assert (alert["alert"], alert["why"][0]["feature"], alert["why"][0]["value"]) == ("firing", "count", 0)


def test_check_suggests_a_command_and_shows_its_windows():
    text = b"".join(requests(1500))
    hint = run_streamer("check", stdin=text).stdout.splitlines()[-1]
    assert tuple(shlex.split(hint.partition("streamer run ")[2])) == FLAGS
    shown = run_streamer("check", *FLAGS, stdin=text).stdout
    assert "1,500 events" in shown and "waits 30s" in shown and ", ".join(MEASURES) in shown
    assert "Hint" not in shown


def test_a_response_time_is_not_taken_for_a_status():
    events = [json.loads(line) for line in requests(500)]
    lines = (
        json.dumps({"time": each["time"], "response_time": 100 + n % 300}) for n, each in enumerate(events)
    )
    hint = run_streamer("check", stdin="\n".join(lines).encode()).stdout.splitlines()[-1]
    assert hint.endswith("--measure count --measure 'p99(response_time)'")


@pytest.mark.parametrize(
    ("measure", "status", "words"),
    [
        ("p99(latency)", 1, "the data lacks"),
        ("mean(user)", 1, "no numbers"),
        ("count(error==true)", 0, "the data lacks"),
    ],
)
def test_a_measure_that_cannot_be_taken_is_named(measure, status, words):
    done = run_streamer(
        "run", "--window", "1m", "--measure", measure, stdin=b"".join(requests(9)), check=False
    )
    assert done.returncode == status and words in done.stderr and measure in done.stderr


def test_a_report_shows_the_measures(tmp_path):
    run_streamer("report", *FLAGS, "-o", tmp_path / "page.html", stdin=b"".join(requests(5000)))
    assert "p99(latency_ms)" in (tmp_path / "page.html").read_text()
