"""How models are kept."""

from typing import Annotated

from msgspec import Meta

from streamer.settings.section import Count, Seconds, Section


class State(Section):
    dir: Annotated[str, Meta(min_length=1)] | None = None
    frozen: bool = False
    snapshot_seconds: Seconds = 30.0
    retention_seconds: Annotated[float, Meta(ge=0)] = (
        90 * 86_400.0
    )  # Of a silent key or field; 0 is for ever.
    max_memory_mib: Count = 2048
