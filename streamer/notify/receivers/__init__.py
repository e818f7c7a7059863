"""What each kind of receiver is sent."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from streamer.notify.receivers.alertmanager import Alertmanager
from streamer.notify.receivers.receiver import Receiver, Webhook
from streamer.notify.receivers.slack import Slack
from streamer.settings.operations import Notify

__all__ = ["Receiver", "configured"]

SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")


def configured(settings: Notify) -> Iterator[Receiver]:
    to_slack = [url for url in settings.webhook if urlsplit(url).hostname in SLACK_HOSTS]
    for kind, urls in (
        (Alertmanager, settings.alertmanager),
        (Webhook, [url for url in settings.webhook if url not in to_slack]),
        (Slack, [*settings.slack, *to_slack]),
    ):
        for number, url in enumerate(dict.fromkeys(urls), 1):
            yield kind(url, number, settings)
