import html
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from streamer.batch import Reason
from streamer.notify import receivers
from streamer.notify.alert import Alert, Notice
from streamer.settings.operations import Notify

KEY, URL = "cpu,host=a&b <c>|#é", "http://127.0.0.1:1"
ALERT = Alert("1", "anomaly", KEY, {}, 1_800_000_000, score=9, why=(Reason("idle %", 1, 90, 1, "range"),))


def links(dashboard, count=1):
    settings = Notify(alertmanager=(URL,), webhook=(URL,), slack=(URL,), dashboard=dashboard)
    alertmanager, webhook, slack = receivers.configured(settings)
    notices = [Notice(ALERT, ALERT.started)]
    in_chat = re.search(r"<([^|<>]+)\|chart>", slack.body(notices * count, 0)["text"])
    return {
        alertmanager.body(notices, 0)[0].get("generatorURL"),
        webhook.body(notices, 0).get("link"),
        in_chat and html.unescape(in_chat[1]),
    }


@pytest.mark.parametrize("count", [1, 50])
def test_every_receiver_links_to_the_key_and_time(count):
    (link,) = map(urlsplit, links("https://grafana.example/g/d/abc?orgId=2&from=now-6h", count))
    assert link.path == "/g/d/abc"
    assert parse_qs(link.query) == {
        "orgId": ["2"],
        "var-key": [KEY],
        "var-feature": ["idle %"],
        "from": ["1799996400000"],
        "to": ["1800001800000"],
    }


def test_grafanas_own_address_leads_to_the_shipped_dashboard_and_none_to_no_link():
    assert links("http://grafana.example:3000/").pop().startswith("http://grafana.example:3000/d/streamer?")
    assert links(None) == {None}
