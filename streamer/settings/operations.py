"""Who is paged, and how the process is watched."""

from streamer.settings.section import Section


class Notify(Section):
    alertmanager: tuple[str, ...] = ()
    webhook: tuple[str, ...] = ()


class Monitoring(Section):
    metrics: str | None = None  # [HOST:]PORT
