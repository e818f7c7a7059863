"""How models are kept."""

from typing import Annotated

from msgspec import Meta

from streamer.settings.section import Count, Seconds, Section


class State(Section):
    dir: Annotated[str, Meta(min_length=1)] | None = None
    frozen: bool = False
    snapshot_seconds: Seconds = 30.0
    max_memory_mib: Count = 2048
