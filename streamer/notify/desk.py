"""What all partitions share: the labels of alerts, and the way out for notices."""

import logging
import re
from collections import Counter
from urllib.parse import urlsplit

from streamer.notify.alert import Notice
from streamer.notify.outbox import Outbox
from streamer.notify.receivers import Receiver, configured
from streamer.settings import Settings
from streamer.transport import is_kafka

log = logging.getLogger(__name__)

WITHHOLDING = {
    "history": "an incident opened over notify.max_age_seconds ago; such incidents page only if they last",
    "limit": "notify.max_alerts alerts are open; no more page until some close",
}


class Desk:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings.notify
        self.unsaved: set[int | None] = set()  # Partitions that changed since their last dump.
        self.withheld = Counter(dict.fromkeys(WITHHOLDING, 0))
        self.outboxes: dict[Receiver, Outbox] = {
            receiver: Outbox(self.settings, self.changed) for receiver in configured(self.settings)
        }
        self._key_fields = settings.input.key
        source = settings.input.source
        self._topic = urlsplit(source).path.strip("/") if is_kafka(source) else ""

    def labels(self, name: str, key: str, feature: str = "") -> dict[str, str]:
        from streamer.formats import keys  # Here, since the package loads polars.

        labels = {"severity": "warning", "topic": self._topic} | self.settings.labels
        labels |= {"alertname": name, "key": key, "feature": feature}
        for part, value in keys.labels(key, self._key_fields).items():
            label = re.sub(r"\W", "_", part, flags=re.ASCII)
            while not label[:1].isalpha() or labels.get(label, value) not in (value, ""):
                label = "key_" + label
            labels[label] = value
        return {label: value for label, value in labels.items() if value}

    def post(self, notice: Notice) -> None:
        for outbox in self.outboxes.values():
            outbox.put(notice)

    def withhold(self, reason: str) -> None:
        self.withheld[reason] += 1
        if self.withheld[reason] == 1:
            log.warning(WITHHOLDING[reason])

    def changed(self, partition: int | None) -> None:
        self.unsaved.add(partition)
