"""Rules for some keys. What a table leaves unset comes from the next that matches, then from the defaults."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from streamer.settings.detection import Amount, Duration
from streamer.settings.schedule import Schedule
from streamer.settings.section import Count, Section

OWN_LABELS = ("alertname", "key", "feature", "escalation")


class KeyFeature(Section):
    direction: Literal["both", "up", "down"] | None = None
    min_change: Amount | None = None
    min_change_percent: Amount | None = None
    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        if self.above is not None and self.below is not None and self.below > self.above:
            raise ValueError(f"below is {self.below:g} and above is {self.above:g}; below must be the lower")


class KeyRule(KeyFeature):
    """The settings that it inherits hold for all the key's features."""

    threshold: Annotated[float, msgspec.Meta(gt=0)] | None = None
    fire_after_points: Count | None = None
    fire_after_seconds: Duration | None = None
    resolve_after_points: Count | None = None
    resolve_after_seconds: Duration | None = None
    drop: bool | None = None
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    maintenance: tuple[str, ...] = ()
    features: dict[str, KeyFeature] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_labels(self.labels)
        for text in self.maintenance:
            try:
                Schedule.parse(text)
            except ValueError as error:
                raise ValueError(f"maintenance is {text!r}; {error}") from None


def check_labels(names: Iterable[str]) -> None:
    for name in names:
        if name in OWN_LABELS or not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_]*", name):
            raise ValueError(
                f"labels has the name {name!r}; start with a letter, use only letters, digits and _, "
                f"and avoid {', '.join(OWN_LABELS)}"
            )
