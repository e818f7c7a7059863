"""What each kind of receiver is sent."""

import hashlib
import html
import time
from collections.abc import Iterator, Sequence
from typing import ClassVar
from urllib.parse import urlsplit

import numpy as np

from streamer.notify.alert import Notice
from streamer.settings.operations import Notify
from streamer.wording import complaint

RESENDS_PER_LEASE = 5  # Alertmanager ends an alert by itself once it has missed this many.
SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")


class Receiver:
    kind: ClassVar[str]
    notices_per_request: ClassVar[int]
    forgets: ClassVar[bool] = False  # Whether open alerts must be sent again and again.

    def __init__(self, url: str, number: int, settings: Notify) -> None:
        self.url = url
        self.settings = settings
        # The URL is a secret: these two stand for it in logs and metrics, and in stored state.
        self.name = f"{self.kind}-{number}"
        self.digest = hashlib.blake2b(url.encode(), digest_size=8).hexdigest()

    def body(self, notices: Sequence[Notice]) -> object:
        raise NotImplementedError


class Alertmanager(Receiver):
    kind = "alertmanager"
    notices_per_request = 100
    forgets = True

    def __init__(self, url: str, number: int, settings: Notify) -> None:
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
        super().__init__(parts._replace(path=path).geturl(), number, settings)

    def body(self, notices: Sequence[Notice]) -> object:
        return [self._alert(notice) for notice in notices]

    def _alert(self, notice: Notice) -> object:
        alert = notice.alert
        lease = time.time() + RESENDS_PER_LEASE * self.settings.resend_seconds
        # An end that lies ahead of Alertmanager's clock resolves nothing, so it errs early.
        end = notice.made - 1 if notice.cause else lease
        annotations = {"summary": notice.summary(), "incident": alert.id, "started": _stamp(alert.started)}
        if alert.why:
            annotations["score"] = str(alert.score)
            annotations["description"] = "\n".join(
                f"{reason.feature} {complaint(reason)}: {reason.share:.0%} of the deviation"
                for reason in alert.why
            )
        return {
            "labels": alert.labels,
            "annotations": annotations,
            "startsAt": _stamp(max(0, min(alert.started, notice.made - 1))),
            "endsAt": _stamp(end),
        }


class Webhook(Receiver):
    kind = "webhook"
    notices_per_request = 1

    def body(self, notices: Sequence[Notice]) -> object:
        (notice,) = notices
        alert = notice.alert
        return {
            "id": alert.id,
            "status": notice.status,
            "kind": alert.kind,
            "key": alert.key,
            "labels": alert.labels,
            "summary": notice.summary(),
            "started": _stamp(alert.started),
            "ended": None if notice.ended is None else _stamp(notice.ended),
            "cause": notice.cause,
            "partition": alert.partition,
            "offset": alert.offset,
            "score": alert.score,
            "why": [reason._asdict() for reason in alert.why],
        }


class Slack(Receiver):
    kind = "slack"
    notices_per_request = 10  # Slack takes about one message a second.

    def body(self, notices: Sequence[Notice]) -> object:
        lines = (
            f"{':white_check_mark:' if notice.cause else ':rotating_light:'} {notice.summary(_code)}"
            f" · since {_stamp(notice.alert.started)} · incident {notice.alert.id}"
            for notice in notices
        )
        return {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}


def configured(settings: Notify) -> Iterator[Receiver]:
    to_slack = [url for url in settings.webhook if urlsplit(url).hostname in SLACK_HOSTS]
    for kind, urls in (
        (Alertmanager, settings.alertmanager),
        (Webhook, [url for url in settings.webhook if url not in to_slack]),
        (Slack, [*settings.slack, *to_slack]),
    ):
        for number, url in enumerate(dict.fromkeys(urls), 1):
            yield kind(url, number, settings)


def _code(text: str) -> str:
    """A code span, in which no mention, link or emphasis is read."""
    return "`" + html.escape(text.replace("`", "'"), quote=False) + "`"


def _stamp(seconds: float) -> str:
    return f"{np.datetime64(round(seconds * 1000), 'ms')}Z".replace(".000Z", "Z")
