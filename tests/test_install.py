"""The project installs, and runs far from its checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import environment, records, require
from tests.streams import lines

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    env = {name: value for name, value in environment().items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(list(map(os.fspath, command)), capture_output=True, text=True, env=env, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    call("uv", "build", "--out-dir", folder / "dist", ROOT)  # By way of the source distribution.
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    require(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    return f"git+{ROOT.as_uri()}@{call('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("package", [wheel, git_url])
def test_installs_with_only_its_declared_dependencies_and_runs(tmp_path, package):
    require(shutil.which("uv"), "uv")
    programs = tmp_path / "venv/bin"
    call("uv", "venv", "--python", sys.executable, programs.parent)
    call("uv", "pip", "install", "--python", programs / "python", package(tmp_path), cwd=tmp_path)
    where = call(programs / "python", "-c", "import streamer; print(streamer.__file__)", cwd=tmp_path)
    assert Path(where).is_relative_to(tmp_path)
    output = call(programs / "streamer", "run", "--key", "host", input="".join(lines()), cwd=tmp_path)
    assert records(output)[450]["alert"] == "firing"
    shutil.rmtree(programs.parent)
