"""Who is paged, and how the process is watched."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from streamer.settings.keys import check_labels
from streamer.settings.section import Count, Seconds, Section


class Notify(Section):
    alertmanager: tuple[str, ...] = ()
    webhook: tuple[str, ...] = ()
    slack: tuple[str, ...] = ()
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    label_fields: tuple[str, ...] = ()  # Of those in input.keep.
    dashboard: str | None = None  # Alerts link to it.
    critical_score: Annotated[float, msgspec.Meta(ge=0)] = 10.0
    event_seconds: Seconds = 60.0
    max_age_seconds: Seconds = 900.0
    no_data_seconds: Seconds | None = None
    expire_seconds: Seconds = 86_400.0
    max_alerts: Count = 100_000
    timeout_seconds: Seconds = 10.0
    resend_seconds: Seconds = 60.0
    min_firing_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 45.0
    drain_seconds: Seconds = 5.0

    def __post_init__(self) -> None:
        for kind in ("alertmanager", "webhook", "slack"):
            for number, url in enumerate(getattr(self, kind), 1):
                if not is_web_address(url):
                    raise ValueError(
                        f"{kind} URL {number} (not shown: it may hold a secret) is no web address; "
                        "write it as http://HOST:PORT/PATH or https://HOST/PATH"
                    )
        if self.dashboard and not is_web_address(self.dashboard):
            raise ValueError("dashboard is no web address; write it as https://HOST/d/streamer")
        check_labels(self.labels)
        if self.no_data_seconds and not (self.alertmanager or self.webhook or self.slack):
            raise ValueError("no_data_seconds is set, but nobody would be told; add a receiver's URL")
        if self.no_data_seconds and self.no_data_seconds >= self.expire_seconds:
            raise ValueError(
                f"no_data_seconds is {self.no_data_seconds:g}, but a silent key is forgotten after "
                f"{self.expire_seconds:g}; raise expire_seconds"
            )


class Monitoring(Section):
    metrics: str | int | None = None  # [HOST:]PORT
    top_keys: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 10
    stuck_seconds: Seconds = 120.0
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __post_init__(self) -> None:
        self.address()

    def address(self) -> tuple[str, int] | None:
        """Where to serve metrics: on loopback unless a host is given."""
        if self.metrics is None:
            return None
        host, _, port = str(self.metrics).rpartition(":")
        if not port.isdecimal() or int(port) > 65_535:
            raise ValueError(f"metrics is {self.metrics!r}; use [HOST:]PORT, such as 9464 or 0.0.0.0:9464")
        return host.strip("[]") or "127.0.0.1", int(port)


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        well_formed = bool(parts.hostname) and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:
        return False
    return well_formed and parts.scheme in ("http", "https")
