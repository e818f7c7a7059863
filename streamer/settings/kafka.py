"""How to talk to Kafka."""

from streamer.settings.section import Count, Section


class Kafka(Section):
    group: str | None = None
    workers: Count = 1
