"""How models are kept."""

from streamer.settings.section import Count, Seconds, Section


class State(Section):
    dir: str | None = None
    frozen: bool = False
    snapshot_seconds: Seconds = 30.0
    max_memory_mib: Count = 2048
