"""Reading from a Prometheus server, and writing to one."""

import re
from typing import Annotated

import msgspec

from streamer.settings.keys import check_labels
from streamer.settings.operations import is_web_address
from streamer.settings.section import Count, Seconds, Section
from streamer.settings.times import duration

WRITTEN_PREFIX = "streamer_series_"  # Of the metrics that remote write sends.
UNNAMED = ""

_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_NAMED_QUERY = re.compile(rf"\s*({_NAME})\s*=(?![=~])(.*)", re.DOTALL)  # PromQL has no lone = outside braces.


class Endpoint(Section):
    """How to log in to a server. A secret's file is read for each request, so that it can be rotated."""

    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    token: str | None = None
    token_file: str | None = None
    tenant: str | None = None
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    def __post_init__(self) -> None:
        secrets = [
            name for name in ("password", "password_file", "token", "token_file") if getattr(self, name)
        ]
        if len(secrets) > 1:
            raise ValueError(f"{secrets[0]} and {secrets[1]} are both set; keep one")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("username and password (or password_file) go together; set both, or neither")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file is set, but cert_file is not; set both")
        for name, value in [*self.headers.items(), ("tenant", self.tenant or "")]:
            if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                raise ValueError(f"headers cannot hold {name!r} as it is; use printable ASCII on one line")


class Prometheus(Endpoint):
    query: tuple[str, ...] = ()  # Each PROMQL or NAME=PROMQL.
    queries: dict[str, str] = msgspec.field(default_factory=dict)
    step: str | float = "1m"
    delay_seconds: Annotated[float, msgspec.Meta(ge=0, le=86_400)] | None = None  # By the step.
    timeout_seconds: Seconds = 130.0  # Just over the server's own default.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.named_queries()
        try:
            usable = 1 <= (seconds := self.step_seconds()) <= 366 * 86_400 and not seconds % 1
        except ValueError:
            usable = False
        if not usable:
            raise ValueError(f"step is {self.step!r}; use whole seconds, as in 15s, 1m or 1h")

    def step_seconds(self) -> float:
        return duration(str(self.step))

    def named_queries(self) -> dict[str, str]:
        """PromQL by name. The one that is `UNNAMED` leaves its series their own names."""
        found = dict(self.queries)
        if odd := [name for name in found if not re.fullmatch(_NAME, name)]:
            raise ValueError(f"queries has the name {odd[0]!r}; use letters, digits and _, as for a metric")
        for text in self.query:
            name, text = named.groups() if (named := _NAMED_QUERY.match(text)) else (UNNAMED, text)
            if name in found:
                which = f"named {name}" if name else "with no name"
                raise ValueError(f"query has two {which}; give each its own, as in --query 'errors=PROMQL'")
            found[name] = text
        return {name: text.strip() for name, text in found.items()}


class RemoteWrite(Endpoint):
    url: str | None = None
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    max_samples: Count = 2_000_000  # That may wait.
    timeout_seconds: Seconds = 30.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url is not None and not is_web_address(self.url):
            raise ValueError(
                "url (not shown: it may hold a secret) is no web address; "
                "write it as http://HOST:9090/api/v1/write"
            )
        check_labels(self.labels)
