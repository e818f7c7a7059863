"""Where points come from, and how to read them."""

from streamer.settings.section import Section


class Input(Section):
    source: str = "-"
    format: str | None = None
    key: tuple[str, ...] = ()
    time: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    dead_letter: str | None = None  # A file or a Kafka topic's URL.
