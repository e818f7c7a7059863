"""What every kind of receiver has, and the plainest: a webhook."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import ClassVar

import numpy as np

from streamer.notify.alert import Notice
from streamer.notify.link import link
from streamer.settings.operations import Notify


class Receiver:
    """Only its sender's thread calls its methods."""

    kind: ClassVar[str]
    notices_per_request: ClassVar[int] = 1
    forgets: ClassVar[bool] = False  # Whether open alerts must be sent again and again.

    def __init__(self, url: str, number: int, settings: Notify) -> None:
        self.url = url
        self.settings = settings
        # The URL is a secret: these two stand for it in logs and metrics, and in stored state.
        self.name = f"{self.kind}-{number}"
        self.digest = hashlib.blake2b(url.encode(), digest_size=8).hexdigest()

    def choose(self, waiting: Iterable[Notice], now: float, hurried: bool) -> list[Notice]:
        """The notices for the next request, each incident's in order. With none, it is asked again soon."""
        return list(islice(waiting, self.notices_per_request))

    def body(self, notices: Sequence[Notice], now: float) -> object:
        raise NotImplementedError

    def delivered(self, notices: Sequence[Notice], now: float) -> None:
        pass


class Webhook(Receiver):
    kind = "webhook"

    def body(self, notices: Sequence[Notice], now: float) -> object:
        (notice,) = notices
        alert = notice.alert
        return {
            "id": alert.id,
            "event": alert.event or alert.id,
            "status": notice.status,
            "escalation": alert.escalation,
            "kind": alert.kind,
            "key": alert.key,
            "labels": alert.labels,
            "summary": notice.summary(),
            "started": stamp(alert.started),
            "ended": None if notice.ended is None else stamp(notice.ended),
            "cause": notice.cause,
            "partition": alert.partition,
            "offset": alert.offset,
            "score": alert.score,
            "why": [reason._asdict() for reason in notice.levels or alert.why],
            **({"link": link(self.settings.dashboard, alert)} if self.settings.dashboard else {}),
        }


def stamp(seconds: float) -> str:
    return f"{np.datetime64(round(seconds * 1000), 'ms')}Z".replace(".000Z", "Z")
