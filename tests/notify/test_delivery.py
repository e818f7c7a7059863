"""Notices on their way to receivers that work, fail and hang."""

import logging
import socket
import threading
import time
from contextlib import closing
from datetime import datetime

import polars as pl
import pytest

from streamer.errors import StreamerError
from streamer.notify import Notifier
from streamer.notify.receivers import configured
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.settings.keys import KeyRule
from streamer.settings.operations import Notify
from streamer.sources import source_of
from tests.conftest import free_port, wait_until
from tests.notify.scripted import results

HOSTILE = "<!channel> & `@all`\n\x1b[2J"


@pytest.fixture
def make_notifier():
    made = []

    def make(input=Input(), **notify):  # noqa: B008
        settings = Settings(input=input, notify=Notify(**{"drain_seconds": 0.05} | notify))
        made.append(Notifier(settings, source_of(settings).labels))
        return made[-1]

    yield make
    for notifier in made:
        notifier.close()


def incident(key="a", **where):
    return results((key, "fire", None), (key, "resolve", None), **where)


def test_the_webhook_body(hook, make_notifier):
    notifier = make_notifier(webhook=(hook.url.replace("//", "//me:pass@"),), labels={"severity": "page"})
    notifier.write(scored := incident("web-1", partition=3, offset=812))
    wait_until(lambda: len(hook.taken) == 2)
    firing, resolved = hook.taken
    assert firing == {
        "id": scored.incident_id(0),
        "event": resolved["event"],
        "status": "firing",
        "escalation": 0,
        "kind": "anomaly",
        "key": "web-1",
        "labels": {"alertname": "StreamerAnomaly", "key": "web-1", "feature": "cpu", "severity": "page"},
        "summary": "Anomaly in web-1: cpu was 97, expected 41.2",
        "started": firing["started"],
        "ended": None,
        "cause": None,
        "partition": 3,
        "offset": 812,
        "score": 7.5,
        "why": [{"feature": "cpu", "value": 97.0, "expected": 41.2, "share": 1.0, "kind": "range"}],
    }
    assert (resolved["id"], resolved["status"], resolved["cause"]) == (firing["id"], "resolved", "recovered")
    assert datetime.fromisoformat(firing["started"]) <= datetime.fromisoformat(resolved["ended"])
    assert hook.requests[0].headers["Authorization"] == "Basic bWU6cGFzcw=="


def test_the_parts_of_a_key_are_labels_that_displace_no_other(hook, make_notifier):
    source = Input(source="kafka://127.0.0.1:1/metrics", key=("host.name", "severity", "9é"))
    make_notifier(source, webhook=(hook.url,)).write(incident("web-1,low,x"))
    assert wait_until(lambda: hook.taken)[0]["labels"] == {
        "alertname": "StreamerAnomaly",
        "key": "web-1,low,x",
        "feature": "cpu",
        "severity": "warning",
        "topic": "metrics",
        "host_name": "web-1",
        "key_severity": "low",
        "key_9_": "x",
    }


def test_slack_gets_users_text_as_text(hook, make_notifier):
    make_notifier(slack=(hook.url,)).write(results((HOSTILE, "fire", None)))
    text = wait_until(lambda: hook.taken)[0]["text"]
    assert r"Anomaly in `&lt;!channel&gt; &amp; '@all'\n\x1b[2J`: `cpu` was 97, expected 41.2" in text


def test_receivers_are_told_apart_by_their_urls():
    urls = ("https://hooks.slack.com/services/x", "http://h/x", "http://h/x")
    receivers = configured(Notify(alertmanager=("http://h/am/", "http://g/api/v2/alerts"), webhook=urls))
    assert {receiver.name: receiver.url for receiver in receivers} == {
        "alertmanager-1": "http://h/am/api/v2/alerts",
        "alertmanager-2": "http://g/api/v2/alerts",
        "webhook-1": "http://h/x",
        "slack-1": "https://hooks.slack.com/services/x",
    }


def test_failures_are_retried_in_order_and_counted(hook, make_notifier):
    answers, asked = [(429, {"Retry-After": "1"}), 503], []
    hook.answer = lambda _: asked.append(time.monotonic()) or (answers.pop(0) if answers else 200)
    notifier = make_notifier(webhook=(hook.url,))
    notifier.write(incident())
    wait_until(lambda: notifier.deliveries()[0].delivered == 2)
    assert hook.news() == [("a", "firing"), ("a", "resolved")]
    assert notifier.deliveries()[0].failures == 2
    assert asked[1] - asked[0] >= 1


def test_a_refused_notice_holds_up_no_other(hook, make_notifier):
    hook.answer = lambda body: 400 if (body["key"], body["status"]) == ("bad", "firing") else 200
    notifier = make_notifier(webhook=(hook.url,))
    notifier.write(incident("bad"))
    notifier.write(incident("good"))
    wait_until(lambda: not notifier.deliveries()[0].waiting)
    assert hook.news() == [("good", "firing"), ("good", "resolved")]
    assert notifier.deliveries()[0].dropped["refused"] == 1


def test_a_hung_receiver_holds_up_neither_scoring_nor_another_nor_the_exit(make_hook, make_notifier, caplog):
    hung, sound, released = make_hook(), make_hook(), threading.Event()
    hung.answer = lambda _: released.wait() and 500
    notifier = make_notifier(webhook=(hung.url, sound.url), timeout_seconds=1000)
    notifier.write(incident())
    wait_until(lambda: hung.requests)
    notifier.write(incident("b"))
    wait_until(lambda: len(sound.taken) == 4)
    notifier.close()
    released.set()
    assert "webhook-1: 4 alert notices undelivered, and lost" in caplog.text
    assert "Anomaly in b" in caplog.text


def test_a_slow_answer_times_out_and_is_tried_again(hook, make_notifier):
    released = threading.Event()
    hook.answer = lambda _: released.wait() and 200
    notifier = make_notifier(webhook=(hook.url,), timeout_seconds=0.05)
    notifier.write(results(("a", "fire", None)))
    wait_until(lambda: len(hook.requests) > 1)
    released.set()
    wait_until(lambda: notifier.deliveries()[0].delivered)
    assert len({body["id"] for body in hook.taken}) == 1


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"]
)
def test_a_receiver_that_drips_its_answer_is_hung_up_on(make_notifier, start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        notifier = make_notifier(
            webhook=(f"http://127.0.0.1:{server.getsockname()[1]}/",), timeout_seconds=0.5
        )
        notifier.write(results(("a", "fire", None)))
        with server.accept()[0] as connection, pytest.raises(ConnectionError):
            connection.sendall(start)
            for _ in range(1000):
                time.sleep(0.05)
                connection.sendall(b"x")
        wait_until(lambda: notifier.deliveries()[0].failures or notifier.deliveries()[0].delivered)


def test_routing_labels_come_from_rules_and_kept_fields_and_name_has_one_meaning(hook):
    settings = Settings(
        input=Input(keep=("owner", "note")),
        keys={"{name=diskio}": KeyRule(labels={"team": "storage"})},
        notify=Notify(webhook=(hook.url,), labels={"team": "ops"}, label_fields=("owner",), drain_seconds=60),
    )
    scored = results(("diskio,name=sda,team=ops", "fire", None), ("cpu,team=ops", "fire", None))
    scored.batch.kept = pl.DataFrame({"owner": ['"ana"', "7"], "note": ['"x"', None]})
    with closing(Notifier(settings)) as notifier:
        notifier.write(scored)
    usual = ("alertname", "key", "feature", "severity")
    assert [{n: v for n, v in body["labels"].items() if n not in usual} for body in hook.taken] == [
        {"name": "diskio", "key_name": "sda", "team": "storage", "key_team": "ops", "owner": "ana"},
        {"name": "cpu", "team": "ops", "key_team": "ops", "owner": "7"},
    ]


def test_undelivered_notices_move_with_their_partition(hook, make_notifier, caplog):
    caplog.set_level(logging.DEBUG, "streamer")
    first = make_notifier(webhook=(f"http://me:s3cret@127.0.0.1:{free_port()}/s3cret",))
    first.write(incident("moves", partition=0))
    first.write(incident("stays", partition=1))
    wait_until(lambda: first.deliveries()[0].failures)
    blob = first.dump(0)
    first.release(0)
    assert first.deliveries()[0].waiting == 2
    second = make_notifier(webhook=(hook.url,), drain_seconds=60)
    second.load(0, blob)
    second.drain()
    assert hook.news() == [("moves", "firing"), ("moves", "resolved")]
    assert "Connection refused" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_run_with_no_receiver_leaves_stored_alerts_alone(make_notifier):
    notifier = make_notifier()
    notifier.load(None, b"stored")
    notifier.write(incident())
    assert notifier.dump(None) == b"stored"


def test_a_label_field_must_be_kept(make_notifier):
    with pytest.raises(StreamerError, match="add it to --keep"):
        make_notifier(label_fields=("team",))


def test_a_missing_certificate_file_stops_the_start(hook, make_notifier, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(StreamerError, match="check SSL_CERT_FILE"):
        make_notifier(webhook=(hook.url,))
