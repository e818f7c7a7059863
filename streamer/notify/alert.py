"""An incident as people are told of it."""

from collections.abc import Callable
from typing import Literal

import msgspec

from streamer.batch import Reason
from streamer.logs import printable
from streamer.wording import explanation, new_levels

Cause = Literal["recovered", "adapted", "expired", "reset", "forgotten"]
Quote = Callable[[str], str]  # Makes the user's text safe in the markup at hand.
MAX_QUOTED_CHARS = 200


class Alert(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was known when an incident opened or escalated. Every notice of it has the same labels."""

    id: str
    kind: Literal["anomaly", "no_data"]
    key: str
    labels: dict[str, str]
    started: float  # Seconds since the epoch: the point's time if it has one.
    partition: int | None = None
    offset: int | None = None
    score: float | None = None
    why: tuple[Reason, ...] = ()
    event: str = ""  # Given when it pages.
    escalation: int = 0  # How many there have been.
    earlier: tuple["Alert", ...] = ()  # What was told before this escalation.

    @property
    def name(self) -> str:
        """Tells it from the incident's other alerts."""
        return f"{self.id}/{self.escalation}" if self.escalation else self.id


class Notice(msgspec.Struct, frozen=True):
    """News of an alert: that it is firing or has escalated or, with a `cause`, that it is resolved."""

    alert: Alert
    made: float  # By the wall clock.
    cause: Cause | None = None
    ended: float | None = None
    levels: tuple[Reason, ...] = ()  # If it adapted: each new level as the value, and the old as expected.
    repeat: bool = False

    @property
    def status(self) -> str:
        return "resolved" if self.cause else "escalated" if self.alert.escalation else "firing"

    def summary(self, quote: Quote = str) -> str:
        """One line."""
        return _OPENINGS[self.cause or self.status] + self.subject(quote)

    def subject(self, quote: Quote = str) -> str:
        def name(text: str) -> str:
            return quoted(text, quote)

        alert = self.alert
        line = "No data" if alert.kind == "no_data" else "Anomaly"
        if alert.key:
            line += f" {'from' if alert.kind == 'no_data' else 'in'} {name(alert.key)}"
        if self.levels:
            return f"{line}: {new_levels(self.levels, name)}"
        return f"{line}: {explanation(alert.why, name)}" if alert.why else line


def quoted(text: str, quote: Quote) -> str:
    return quote(printable(text[:MAX_QUOTED_CHARS]))


_OPENINGS = {
    "firing": "",
    "escalated": "Escalated: ",
    "recovered": "Resolved: ",
    "adapted": "Not recovered, but accepted as the new normal: ",
    "expired": "Closed, as the key stays silent: ",
    "reset": "Closed, as the model started again: ",
    "forgotten": "Closed, as the key is no longer watched: ",
}
