import pytest

from streamer.pipeline.rules import PATIENCE_POINTS, unmatched
from tests.conftest import run_streamer

TABLE = "cpu,errors_5xx\n" + "1,2\n3,4\n" * 5


def test_names_and_patterns_match_and_a_slip_gets_a_suggestion():
    features = ("cpu", "errors_5xx", "flow [l/s]")
    assert unmatched(["cpu", "error*", "flow [l/s]"], features) == []
    slip, stranger = unmatched(["CPU", "disk.*"], features)
    assert '"CPU"' in slip and slip.endswith("did you mean 'cpu'?")
    assert '"disk.*"' in stranger and "did you mean" not in stranger


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text('[features.cpus]\ndirection = "up"\n[features."error*"]\ndirection = "up"\n')
    return path


@pytest.mark.parametrize("command", [["run"], ["check"], ["fit", "--state", "models"]])
def test_commands_name_the_table_that_matches_nothing(command, config, tmp_path):
    done = run_streamer(*command, "--config", config, stdin=TABLE, cwd=tmp_path)
    said = done.stdout + done.stderr
    assert said.count("matches no feature") == 1 and '[features."cpus"]' in said


def test_a_stream_need_not_end_for_the_warning(config, start_streamer):
    process = start_streamer("run", "--config", config, "--emit", "alerts")
    process.stdin.write(b"cpu,errors_5xx\n" + b"1,2\n" * PATIENCE_POINTS)
    process.stdin.flush()
    assert any(b'[features."cpus"]' in line for line in process.stderr)
