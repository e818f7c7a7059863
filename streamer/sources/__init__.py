"""Where points come from. Each kind of source is one file here, and is chosen by its URL's scheme."""

from pkgutil import resolve_name

from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources.source import Source

__all__ = ["Source", "source_of"]

# By name, so that a command imports only the one that it reads.
FILE = "streamer.sources.file:FileSource"
PROMETHEUS = "streamer.sources.prometheus:PrometheusSource"
SCHEMES = {"kafka": "streamer.sources.kafka:KafkaSource", "http": PROMETHEUS, "https": PROMETHEUS}


def source_of(settings: Settings) -> Source:
    scheme, is_url, _ = settings.input.source.partition("://")
    kind = SCHEMES.get(scheme, FILE) if is_url else FILE
    if kind != PROMETHEUS and settings.prometheus.query:
        raise StreamerError("--query needs a Prometheus server as the source; write it as http://HOST:9090")
    if kind == FILE and (settings.input.since or settings.input.until):
        raise StreamerError("--since and --until are for a server's history; a file is read whole")
    return resolve_name(kind)(settings)
