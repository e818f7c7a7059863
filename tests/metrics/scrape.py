"""Reads a running process's endpoints."""

import httpx
from prometheus_client.parser import text_string_to_metric_families

CLIENT = httpx.Client(trust_env=False, timeout=60)


def get(port, path, **params):
    return CLIENT.get(f"http://127.0.0.1:{port}{path}", params=params)


def answers(port, path):
    """Whether the path gives 200, on a port that may not be open yet."""
    try:
        return get(port, path).status_code == 200
    except httpx.TransportError:
        return False


def scrape(port):
    """Values by name without its prefix, or by name and label values."""
    values = {}
    for family in text_string_to_metric_families(get(port, "/metrics").text):
        for sample in family.samples:
            name = sample.name.removeprefix("streamer_")
            values[(name, *sample.labels.values()) if sample.labels else name] = sample.value
    return values
