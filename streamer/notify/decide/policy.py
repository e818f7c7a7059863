"""What all partitions share: the limits on paging, and the labels of alerts."""

import logging
import re
from collections import Counter
from collections.abc import Mapping

from streamer.settings import Settings

log = logging.getLogger(__name__)

WITHHOLDING = {
    "history": "an incident opened over notify.max_age_seconds ago; such incidents page only if they last",
    "limit": "notify.max_alerts alerts are open; no more page until some close",
}


class Policy:
    def __init__(self, settings: Settings, source_labels: Mapping[str, str]) -> None:
        self.settings = settings.notify
        self.withheld = Counter(dict.fromkeys(WITHHOLDING, 0))
        self._key_fields = settings.input.key
        self._common = {"severity": "warning", **source_labels, **self.settings.labels}

    def labels(self, name: str, key: str, feature: str = "") -> dict[str, str]:
        from streamer.formats import keys  # Here, since the package loads polars.

        labels = self._common | {"alertname": name, "key": key, "feature": feature}
        for part, value in keys.labels(key, self._key_fields).items():
            label = re.sub(r"\W", "_", part, flags=re.ASCII)
            while not label[:1].isalpha() or labels.get(label, value) not in (value, ""):
                label = "key_" + label
            labels[label] = value
        return {label: value for label, value in labels.items() if value}

    def withhold(self, reason: str) -> None:
        self.withheld[reason] += 1
        if self.withheld[reason] == 1:
            log.warning(WITHHOLDING[reason])
