"""Where points come from. Each kind of source is one file here, and is chosen by its URL's scheme."""

from pkgutil import resolve_name

from streamer.settings import Settings
from streamer.sources.source import Source

__all__ = ["Source", "source_of"]

# By name, so that a command imports only the one that it reads.
FILE = "streamer.sources.file:FileSource"
SCHEMES = {"kafka": "streamer.sources.kafka:KafkaSource"}


def source_of(settings: Settings) -> Source:
    scheme, is_url, _ = settings.input.source.partition("://")
    return resolve_name(SCHEMES.get(scheme, FILE) if is_url else FILE)(settings)
