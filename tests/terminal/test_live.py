import io
import re

import numpy as np
import pytest
from rich.console import Console

from streamer.status import Status
from streamer.terminal import LiveView, ProgressBar, progress
from streamer.terminal.incidents import REMEMBERED, IncidentBoard
from streamer.terminal.sparkline import Sparkline
from tests.terminal.made_up import in_parts, made_up


def summary(results, status=None, **options):
    console = Console(
        file=io.StringIO(), force_terminal=True, force_interactive=False, **{"width": 100} | options
    )
    view = LiveView(status or Status(), console)
    view.write(results)
    view.close()
    return re.sub(r"\x1b\[[\d;]*m", "", console.file.getvalue())


def test_the_summary_lists_open_incidents_first_and_says_why():
    status = Status()
    status.rejected["malformed"] = 2
    text = summary(made_up([1, 5, 9, 1, 1, 1, 1, 6, 1]), status)
    assert re.search(r"Points +9 +2 records rejected", text)
    assert re.search(r"1 open +2 fired +3 anomalous points", text)
    assert re.search(
        r"firing +offset 7 +6.0 +cpu was 60, expected 5 .*\n.*recovered +offset 1 +9.0 +cpu was 90", text
    )


def test_the_summary_keeps_the_worst_incident_however_long_ago():
    text = summary(made_up([20, 1, 1, 1] + [5, 1, 1, 1] * 200))
    assert "cpu was 200" in text
    assert "and 191 more" in text


def test_markup_and_escapes_in_names_stay_text():
    text = summary(made_up([9], keys=("[red]a\x1b[2J",), feature="[/]:smile:\x1b]0;x\x07\n"), width=120)
    assert r"[red]a\x1b[2J" in text
    assert r"[/]:smile:\x1b]0;x\x07\n was 90" in text
    assert "\x1b" not in text


def test_a_narrow_terminal_is_not_overrun():
    box = summary(made_up([1, 9] * 300, keys=("k" * 200,), feature="f" * 500), width=40).split("╯")[0]
    assert max(map(len, box.splitlines())) == 40


@pytest.mark.parametrize("size", [1, 7, 400])
def test_the_board_does_not_depend_on_batch_sizes(size):
    random = np.random.default_rng(0)
    results = made_up(random.exponential(2.5, 2000), random.integers(5, size=2000), "abcde")
    whole, parts = IncidentBoard(), IncidentBoard()
    whole.add(results)
    for part in in_parts(results, size):
        parts.add(part)
    assert repr(list(parts.newest())) == repr(list(whole.newest()))  # NaT equals nothing.
    assert repr(list(parts.worst())) == repr(list(whole.worst()))
    assert parts.fired == whole.fired > REMEMBERED + 5 >= len(list(whole.newest()))


@pytest.mark.parametrize("size", [1, 13, 1000])
def test_the_sparkline_keeps_every_peak(size):
    scores = np.r_[np.full(50, np.nan), np.random.default_rng(0).exponential(1, 950)]
    peaks = Sparkline(40)
    for part in np.split(scores, range(size, 1000, size)):
        peaks.add(part, part > 4, np.inf)
    expected = np.fmax.reduceat(scores, np.arange(0, 1000, 32))
    np.testing.assert_array_equal(peaks.runs, np.column_stack([expected, expected > 4]))


def test_an_endless_stream_scrolls_the_sparkline():
    peaks = Sparkline(4)
    for part in np.split(np.arange(21.0), 7):
        peaks.add(part, part < 0, 2)
    assert peaks.runs[:, 0].tolist() == [15, 17, 19, 20]


def test_the_sparkline_moves_again_once_a_backlog_is_done():
    peaks = Sparkline(4)
    peaks.add(np.zeros(100_000), np.zeros(100_000, bool), np.inf)
    for score in np.arange(30.0):
        peaks.add(score[None], np.zeros(1, bool), 0.1)
    assert peaks.runs[:, 0].tolist() == [26, 27, 28, 29]


def test_the_progress_bar_shows_only_on_a_terminal_and_only_for_long_work(monkeypatch):
    def shown(terminal):
        console = Console(file=io.StringIO(), force_terminal=terminal, _environ={"TERM": "xterm"})
        ProgressBar(Status(points=1234, input_progress=0.25), console=console).close()
        return console.file.getvalue()

    monkeypatch.setattr(progress, "QUIET_SECONDS", 1000)
    assert "points" not in shown(terminal=True)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert "25%  1,234 points" in shown(terminal=True)
    assert shown(terminal=False) == ""
