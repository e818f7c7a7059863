import json
import logging

import pytest

from streamer import logs
from streamer.settings.operations import Monitoring

log = logging.getLogger("streamer.test")


@pytest.fixture(autouse=True)
def _restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level
    yield
    logging.root.setLevel(level)
    logging.getLogger("streamer").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_users_text_stays_on_one_harmless_line(capsys):
    logs.configure(Monitoring())
    log.warning("key %s", "é\n\x1b[2J\u202e")
    assert capsys.readouterr() == ("", "streamer: warning: key é\\n\\x1b[2J\\u202e\n")


def test_json(capsys):
    logs.configure(Monitoring(log_format="json"))
    log.error("key %s", "a\nb", exc_info=ValueError("why"))
    entry = json.loads(capsys.readouterr().err)
    assert (entry["level"], entry["message"], entry["exception"]) == ("error", "key a\nb", "ValueError: why")


def test_a_flood_is_summed_up_and_hides_no_other_message(capsys):
    logs.configure(Monitoring())
    for number in range(1000):
        log.info("again %d", number)
    log.info("other")
    logging.root.handlers[-1].close()
    lines = capsys.readouterr().err.splitlines()
    assert lines[19:] == [
        "streamer: again 19",
        "streamer: other",
        "streamer: again 999 (and 979 more like it)",
    ]


def test_the_sum_counts_what_the_caller_left_out(capsys):
    logs.configure(Monitoring())
    for others in [0] * 20 + [500]:
        log.info("again", extra={"others": others})
    logging.root.handlers[-1].close()
    assert capsys.readouterr().err.splitlines()[20:] == ["streamer: again (and 500 more like it)"]


def test_libraries_stay_quiet_even_when_debugging(capsys):
    logs.configure(Monitoring(log_level="debug"))
    logging.getLogger("httpx").info("POST http://h/s3cret")
    log.debug("ours")
    assert capsys.readouterr().err == "streamer: debug: ours\n"
