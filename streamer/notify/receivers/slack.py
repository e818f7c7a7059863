"""Chat messages: a line for each notice, or a summary of an event that has many."""

import html
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from streamer.notify.alert import Notice, quoted
from streamer.notify.link import link
from streamer.notify.receivers.receiver import Receiver, stamp
from streamer.settings.operations import Notify

GATHER_SECONDS = 2.0  # News waits this long for others of its event.
PAUSES_SECONDS = (15.0, 60.0, 240.0)  # Between messages with the same news of one event.
MAX_LISTED = 3  # More notices than this are summed up.
MAX_EVENTS = 4  # In one message. Slack takes about one a second, and cuts long ones short.
MAX_LABELS = 8
REMEMBERED = 3_000  # Tallies.
ICONS = {"firing": ":rotating_light:", "escalated": ":arrow_double_up:", "resolved": ":white_check_mark:"}
VERBS = {"firing": "started together", "escalated": "escalated", "resolved": "ended"}

Topic = tuple[str, str]  # An event, and a status.


class Tally(NamedTuple):
    """All that has been said on a topic."""

    causes: Counter[str | None]
    labels: dict[str, str]  # Those that all share.
    first: Notice
    worst: Notice
    messages: int
    time: float


class Slack(Receiver):
    kind = "slack"

    def __init__(self, url: str, number: int, settings: Notify) -> None:
        super().__init__(url, number, settings)
        self._tallies: OrderedDict[Topic, Tally] = OrderedDict()

    def choose(self, waiting: Iterable[Notice], now: float, hurried: bool) -> list[Notice]:
        """All that waits of an event goes together, so that no incident ends before it has begun."""
        notices = list(waiting)
        due = (
            topic[0]
            for topic, some in _by_topic(notices).items()
            if hurried or self._is_due(topic, some, now)
        )
        events = set(islice(dict.fromkeys(due), MAX_EVENTS))
        return [notice for notice in notices if _topic(notice)[0] in events]

    def body(self, notices: Sequence[Notice], now: float) -> object:
        lines: list[str] = []
        for topic, some in _by_topic(notices).items():
            if len(some) > MAX_LISTED:
                tally = self._tally(topic, some, now)
                lines.append(_summary(topic, tally, len(some)) + self._chart(tally.worst))
            else:
                lines += (_line(notice) + self._chart(notice) for notice in some)
        return {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}

    def delivered(self, notices: Sequence[Notice], now: float) -> None:
        for topic, some in _by_topic(notices).items():
            self._tallies[topic] = self._tally(topic, some, now)
            self._tallies.move_to_end(topic)
        while len(self._tallies) > REMEMBERED:
            self._tallies.popitem(last=False)

    def _chart(self, notice: Notice) -> str:
        dashboard = self.settings.dashboard
        return f" · <{html.escape(link(dashboard, notice.alert), quote=False)}|chart>" if dashboard else ""

    def _is_due(self, topic: Topic, notices: list[Notice], now: float) -> bool:
        """A clock that was set back holds nothing up."""
        told = self._tallies.get(topic)
        if told and 0 <= now - told.time < PAUSES_SECONDS[min(told.messages, len(PAUSES_SECONDS)) - 1]:
            return False
        return not 0 <= now - notices[0].made < GATHER_SECONDS

    def _tally(self, topic: Topic, notices: list[Notice], now: float) -> Tally:
        head = notices[0]
        told = self._tallies.get(topic) or Tally(Counter(), head.alert.labels, head, head, 0, now)
        return Tally(
            told.causes + Counter(notice.cause for notice in notices),
            {n: v for n, v in told.labels.items() if all(each.alert.labels.get(n) == v for each in notices)},
            min(told.first, *notices, key=lambda notice: notice.alert.started),
            max(told.worst, *notices, key=lambda notice: notice.alert.score or 0),
            told.messages + 1,
            now,
        )


def _topic(notice: Notice) -> Topic:
    return notice.alert.event or notice.alert.id, notice.status


def _by_topic(notices: Iterable[Notice]) -> dict[Topic, list[Notice]]:
    topics: dict[Topic, list[Notice]] = {}
    for notice in notices:
        topics.setdefault(_topic(notice), []).append(notice)
    return topics


def _line(notice: Notice) -> str:
    alert = notice.alert
    icon = ":warning:" if notice.cause == "adapted" else ICONS[notice.status]
    severity = f" · {quoted(alert.labels['severity'], _code)}" if "severity" in alert.labels else ""
    return f"{icon} {notice.summary(_code)}{severity} · since {stamp(alert.started)} · incident {alert.id}"


def _summary(topic: Topic, tally: Tally, new: int) -> str:
    (event, status), total, first, worst = topic, tally.causes.total(), tally.first, tally.worst
    noun = "no-data alerts" if first.alert.kind == "no_data" else "incidents"
    head = f"{ICONS[status]} {total:,} {noun} {VERBS[status]}"
    if status == "resolved":
        head += ": " + ", ".join(f"{count:,} {cause}" for cause, count in tally.causes.most_common())
    if new < total:
        head += f" ({new:,} since the last message)"
    lines = [f"{head} · event {event}"]
    shared = [quoted(f"{name}={value}", _code) for name, value in tally.labels.items() if name != "alertname"]
    if shared:
        lines.append(f"They share {', '.join(shared[:MAX_LABELS])}")
    lines.append(f"First, at {stamp(first.alert.started)}: {first.subject(_code)}")
    if worst.alert.score:
        lines.append(f"Worst, with a score of {worst.alert.score:.1f}: {worst.subject(_code)}")
    return "\n".join(lines)


def _code(text: str) -> str:
    """A code span, in which no mention, link or emphasis is read."""
    return "`" + html.escape(text.replace("`", "'"), quote=False) + "`"
