"""`streamer run` as a process, on files and pipes."""

import base64
import contextlib
import os
import pty
import resource
import signal
import subprocess
import sys

import pytest

from streamer.state.sqlite import read_records
from tests.conftest import records, run_streamer, wait_until
from tests.streams import lines

KEYED = ("run", "--key", "host")
STREAM = lines(1200, spikes=(450, 900))


@pytest.fixture(scope="module")
def whole():
    """The output of one undisturbed run."""
    return records(run_streamer(*KEYED, stdin="".join(STREAM)).stdout)


def verdicts(output):
    return [{name: value for name, value in record.items() if name != "offset"} for record in output]


def stored(folder):
    return {key: record for chunk in read_records(folder) for key, record in chunk.items()}


def ask(process, text):
    """Write lines to a running process, and return its answers."""
    process.stdin.write("".join(text).encode())
    process.stdin.flush()
    return records(b"".join(process.stdout.readline() for _ in text))


def assert_ends_cleanly(process):
    code, errors = process.wait(), process.stderr.read().decode()
    assert code == 0, errors
    assert "Traceback" not in errors
    assert "Exception" not in errors


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_help_imports_nothing_heavy():
    script = """if True:
        import sys
        from streamer.cli import COMMANDS, main
        for command in [[], *([name] for name in COMMANDS)]:
            main.main([*command, "--help"], standalone_mode=False)
        sys.exit(" ".join({"numba", "polars", "river", "plotly", "kafka", "httpx"} & set(sys.modules)) or 0)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_one_record_per_point_in_order(whole):
    assert [record["offset"] for record in whole] == list(range(len(STREAM)))
    assert (whole[450]["key"], whole[450]["alert"]) == ("web-0", "firing")
    assert whole[450]["why"][0]["feature"] == "cpu"


def test_each_sink_has_its_own_emit_and_bad_records_go_whole_to_dead_letters(tmp_path, whole):
    bad = [b"{\x1b[2J broken", b'{"cpu": \xff}']
    (tmp_path / "in.jsonl").write_bytes("".join(STREAM).encode() + b"\n".join(bad) + b"\n")
    sinks = ["--to", "all", "--emit", "scores", "--to", "-", "--emit", "alerts", "--dead-letter", "dead"]
    done = run_streamer(*KEYED, "in.jsonl", *sinks, cwd=tmp_path)
    assert records((tmp_path / "all").read_text()) == whole
    assert records(done.stdout) == [record for record in whole if record.get("alert")]
    text, binary = records((tmp_path / "dead").read_text())
    assert [text["record"].encode(), base64.b64decode(binary["record_base64"])] == bad
    assert (text["line"], bool(text["reason"])) == (1201, True)
    assert "line 1201" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize("text", ["", "{broken\n{too\n"], ids=["empty", "broken"])
def test_input_with_no_usable_record_fails(text):
    done = run_streamer("run", stdin=text, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Error: " in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--threshold", "\x1b[2J"], r"alerts.threshold is '\x1b[2J' (from --threshold)"),
        (["--frozen"], "add --state DIR"),
        (["--workers", "2"], "only a Kafka source"),
        (["in.jsonl", "--to", "link"], "which is also the input"),
        (["in.jsonl", "--dead-letter", "./in.jsonl"], "which is also the input"),
        (["--to", "out", "--to", "./out"], "which is also an output"),
        (["--webhook", "http://127.0.0.1:1/a", "http://127.0.0.1:1/b"], "repeat the flag"),
        (["--frozen", "--log-format", "json"], '"level": "error"'),
    ],
)
def test_a_mistake_is_one_line_and_harms_nothing(tmp_path, arguments, message):
    (tmp_path / "in.jsonl").write_text(STREAM[0])
    (tmp_path / "link").symlink_to("in.jsonl")
    done = run_streamer("run", *arguments, cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert (tmp_path / "in.jsonl").read_text() == STREAM[0]


@pytest.mark.parametrize(("source", "scheme"), [([], "http://"), (["-"], "http://"), (["-"], "")])
def test_a_second_url_after_one_flag_is_not_shown(source, scheme):
    urls = ["http://127.0.0.1:1/first", f"{scheme}127.0.0.1:1/hunter2"]
    done = run_streamer("run", *source, "--webhook", *urls, check=False)
    assert done.returncode
    assert "hunter2" not in done.stderr


def test_a_second_run_leaves_the_output_of_a_running_one_alone(tmp_path, start_streamer):
    first = start_streamer(*KEYED, "--to", "-", "--to", tmp_path / "out")
    answers = ask(first, STREAM[:3])
    for state in ([], ["--state", tmp_path / "state"]):
        second = run_streamer(*KEYED, "--to", tmp_path / "out", *state, stdin=STREAM[0], check=False)
        assert (second.returncode, "being written by another run" in second.stderr) == (1, True)
    first.stdin.close()
    assert_ends_cleanly(first)
    assert records((tmp_path / "out").read_text()) == answers


def test_the_same_command_after_kills_ends_with_the_output_of_one_run(tmp_path, start_streamer):
    text = lines(60_000, spikes=(4500, 45_000))
    text[5::7000] = ["{broken\n"] * len(text[5::7000])
    (tmp_path / "in.jsonl").write_text("".join(text))

    def command(name):
        files = ["--to", f"{name}.out", "--dead-letter", f"{name}.dead", "--state", name]
        return *KEYED, "in.jsonl", "--to", "-", *files

    run_streamer(*command("clean"), cwd=tmp_path)
    for seconds in ("3600", "0.001", "3600"):  # Before any snapshot, just after one, and long after one.
        variables = {"STREAMER_STATE_SNAPSHOT_SECONDS": seconds}
        process = start_streamer(*command("killed"), cwd=tmp_path, env=variables)
        for _ in range(20_000):  # It then waits on a full pipe, so cannot reach the end first.
            assert process.stdout.readline()
        process.kill()
        process.wait()
    for _ in range(2):
        run_streamer(*command("killed"), cwd=tmp_path)
        for kind in ("out", "dead"):
            assert (tmp_path / f"killed.{kind}").read_bytes() == (tmp_path / f"clean.{kind}").read_bytes()
    assert stored(tmp_path / "killed") == stored(tmp_path / "clean")


def test_signals_end_a_silent_pipe_cleanly_and_the_next_run_goes_on(tmp_path, start_streamer, whole):
    command, answers = (*KEYED, "--state", tmp_path / "state", "--to", "-", "--to", tmp_path / "out"), []
    for number, part in ((signal.SIGINT, STREAM[:400]), (signal.SIGTERM, STREAM[400:600])):
        process = start_streamer(*command)
        for line in part:  # Each is answered before the next is written.
            answers += ask(process, [line])
        process.send_signal(number)
        process.send_signal(number)  # As `timeout` does.
        assert_ends_cleanly(process)
    answers += records(run_streamer(*command, stdin="".join(STREAM[600:])).stdout)
    assert verdicts(answers) == verdicts(whole)
    assert records((tmp_path / "out").read_text()) == answers


def test_head_ends_a_silent_pipe_cleanly_and_state_is_saved(tmp_path, start_streamer):
    process = start_streamer(*KEYED, "--state", tmp_path)
    ask(process, STREAM[:3])
    second = run_streamer(*KEYED, "--state", tmp_path, check=False)
    assert (second.returncode, "in use by another process" in second.stderr) == (1, True)
    process.stdout.close()
    assert_ends_cleanly(process)
    assert len(stored(tmp_path)) == 3


@pytest.mark.parametrize("how", ["head", "signal"])
def test_an_endless_flood_ends_cleanly(start_streamer, how):
    with subprocess.Popen(["yes", '{"time": 1767225600, "cpu": 1}'], stdout=subprocess.PIPE) as flood:
        process = start_streamer("run", stdin=flood.stdout)
        flood.stdout.close()
        first = process.stdout.readline()
        if how == "head":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            output = first + process.stdout.read()
            assert records(output.rsplit(b"\n", 2)[1])[0]["offset"] == output.count(b"\n") - 1
        assert_ends_cleanly(process)


def test_a_kill_leaves_the_last_snapshot_with_its_evicted_models(tmp_path, start_streamer):
    """More keys than fit in memory, killed with no warning while snapshots follow one another."""
    crowd = lines(6000, keys=1500, spikes=())
    small = {"STREAMER_STATE_MAX_MEMORY_MIB": "1", "STREAMER_STATE_SNAPSHOT_SECONDS": "0.05"}
    process = start_streamer(*KEYED, "--state", tmp_path / "killed", env=small)
    for start in range(0, 4000, 100):
        ask(process, crowd[start : start + 100])
        if start == 2000:
            wait_until(lambda: len(stored(tmp_path / "killed")) == 1500)
    process.kill()
    process.wait()

    errors = run_streamer(*KEYED, "--state", tmp_path / "killed", check=False).stderr
    saved = int(errors.partition("up to offset ")[2].split()[0]) + 1
    run_streamer(*KEYED, "--state", tmp_path / "clean", stdin="".join(crowd[:saved]))
    assert stored(tmp_path / "killed") == stored(tmp_path / "clean")


def test_a_full_disk_is_reported_and_loses_nothing_that_was_saved(tmp_path, whole):
    state = ("--state", tmp_path / "state")
    command = (*KEYED, *state, "--to", tmp_path / "out")
    run_streamer(*command, stdin="".join(STREAM[:300]))
    before, limit = stored(tmp_path / "state"), file_size_limit((tmp_path / "out").stat().st_size + 20_000)

    crowd = "".join(lines(1000, keys=1000))
    done = run_streamer(*KEYED, *state, stdin=crowd, preexec_fn=limit, check=False)
    assert (done.returncode, "free some disk space" in done.stderr) == (1, True), done.stderr
    done = run_streamer(*command, stdin="".join(STREAM[300:]), preexec_fn=limit, check=False)
    assert (done.returncode, "cannot write to" in done.stderr) == (1, True), done.stderr
    assert stored(tmp_path / "state") == before

    run_streamer(*command, stdin="".join(STREAM[300:]))
    output = verdicts(records((tmp_path / "out").read_text()))
    assert output[:300] + output[-900:] == verdicts(whole)


def test_a_file_left_unfinished_is_not_a_success(tmp_path, start_streamer):
    (tmp_path / "in.jsonl").write_text('{"cpu": 1}\n' * 500_000)
    process = start_streamer("run", tmp_path / "in.jsonl")
    process.stdout.readline()  # It now waits on a full pipe, so cannot reach the end first.
    process.terminate()
    process.stdout.read()
    assert process.wait() == 143


def test_a_terminal_gets_the_live_view_in_place_of_json(start_streamer):
    screen, terminal = pty.openpty()
    process = start_streamer(*KEYED, stdout=terminal, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(terminal)
    process.stdin.write("".join(STREAM[:400]).encode())
    process.stdin.close()
    shown = b""
    with contextlib.suppress(OSError):  # How Linux ends a terminal's output.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert_ends_cleanly(process)
    assert b"from 3 keys" in shown
    assert b'"score"' not in shown
