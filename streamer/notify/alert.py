"""An incident as people are told of it."""

from collections.abc import Callable
from typing import Literal

import msgspec

from streamer.batch import Reason
from streamer.logs import printable
from streamer.wording import explanation

Cause = Literal["recovered", "expired", "reset"]
MAX_QUOTED_CHARS = 200


class Alert(msgspec.Struct, frozen=True):
    """What was known when an incident opened. It never changes, so every notice has the same labels."""

    id: str
    kind: Literal["anomaly", "no_data"]
    key: str
    labels: dict[str, str]
    started: float  # Seconds since the epoch: the point's time if it has one.
    partition: int | None = None
    offset: int | None = None
    score: float | None = None
    why: tuple[Reason, ...] = ()


class Notice(msgspec.Struct, frozen=True):
    """News of an alert: that it is firing or, with a `cause`, that it is resolved."""

    alert: Alert
    made: float  # By the wall clock.
    cause: Cause | None = None
    ended: float | None = None

    @property
    def status(self) -> str:
        return "resolved" if self.cause else "firing"

    def summary(self, quote: Callable[[str], str] = str) -> str:
        """One line. `quote` makes the user's text safe in the markup at hand."""

        def name(text: str) -> str:
            return quote(printable(text[:MAX_QUOTED_CHARS]))

        alert = self.alert
        line = "No data" if alert.kind == "no_data" else "Anomaly"
        if alert.key:
            line += f" {'from' if alert.kind == 'no_data' else 'in'} {name(alert.key)}"
        if alert.why:
            line += ": " + explanation(alert.why, name)
        return _OPENINGS[self.cause] + line


_OPENINGS = {
    None: "",
    "recovered": "Resolved: ",
    "expired": "Closed, as the key stays silent: ",
    "reset": "Closed, as the model started again: ",
}
