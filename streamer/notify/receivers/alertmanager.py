"""Alertmanager pages only for labels that are new to it, and only for what is firing when it looks.

So an escalation is one more alert, and an alert fires for `min_firing_seconds` however soon it is resolved.
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from streamer.notify.alert import Notice
from streamer.notify.link import link
from streamer.notify.receivers.receiver import Receiver, stamp
from streamer.settings.operations import Notify
from streamer.wording import complaint

RESENDS_PER_LEASE = 5  # Alertmanager ends an alert by itself once it has missed this many.


class Alertmanager(Receiver):
    kind = "alertmanager"
    notices_per_request = 100
    forgets = True

    def __init__(self, url: str, number: int, settings: Notify) -> None:
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
        super().__init__(parts._replace(path=path).geturl(), number, settings)
        self._young: OrderedDict[str, float] = OrderedDict()  # By an alert's name: until when it must fire.

    def body(self, notices: Sequence[Notice], now: float) -> object:
        return [alert for notice in self._parts(notices) for alert in self._alerts(notice, now)]

    def delivered(self, notices: Sequence[Notice], now: float) -> None:
        self._young.update(dict.fromkeys(_new(notices), now + self.settings.min_firing_seconds))
        while self._young and next(iter(self._young.values())) <= now:
            self._young.popitem(last=False)

    def _parts(self, notices: Sequence[Notice]) -> Iterator[Notice]:
        """The last word on each alert. A resolved one that is no `repeat` was never posted as firing."""
        new, latest = _new(notices), {}
        for notice in notices:
            for alert in (*notice.alert.earlier, notice.alert):
                latest[alert.name] = replace(notice, alert=alert, repeat=alert.name not in new)
        yield from latest.values()

    def _alerts(self, notice: Notice, now: float) -> Iterator[object]:
        dashboard = self.settings.dashboard
        if not notice.cause:
            yield _alert(notice, dashboard, now + RESENDS_PER_LEASE * self.settings.resend_seconds)
            return
        until = (
            self._young.get(notice.alert.name, 0) if notice.repeat else now + self.settings.min_firing_seconds
        )
        # Of two ends to come Alertmanager keeps the later, so the lease is ended before a shorter is given.
        if notice.repeat or until <= now:
            yield _alert(
                notice, dashboard, notice.made - 1
            )  # An end ahead of its clock would resolve nothing.
        if until > now:
            yield _alert(notice, dashboard, until)


def _new(notices: Sequence[Notice]) -> set[str]:
    return {notice.alert.name for notice in notices if not (notice.cause or notice.repeat)}


def _alert(notice: Notice, dashboard: str | None, end: float) -> object:
    alert = notice.alert
    annotations = {
        "summary": notice.summary(),
        "incident": alert.id,
        "event": alert.event or alert.id,
        "started": stamp(alert.started),
    }
    if notice.cause:
        annotations["cause"] = notice.cause
    if alert.why:
        annotations["score"] = str(alert.score)
        annotations["description"] = "\n".join(
            f"{reason.feature} {complaint(reason)}: {reason.share:.0%} of the deviation"
            for reason in alert.why
        )
    return {
        "labels": alert.labels,
        "annotations": annotations,
        "startsAt": stamp(max(0, min(alert.started, notice.made - 1))),
        "endsAt": stamp(end),
        **({"generatorURL": link(dashboard, alert)} if dashboard else {}),
    }
