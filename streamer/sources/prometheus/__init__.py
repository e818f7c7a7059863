"""A Prometheus server, or anything that has its query API: first the history, then the present.

source -> reader (which steps, and when) -> api (one request) -> decoder (an answer's batches)
"""

from streamer.sources.prometheus.source import PrometheusSource

__all__ = ["PrometheusSource"]
