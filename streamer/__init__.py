"""A streaming anomaly detector. Its classes load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.api.clusterers import MiniBatchKMeans, SelfOrganisingMap
    from streamer.api.detections import Detection, Detections
    from streamer.api.detector import Detector
    from streamer.api.events import EventDetector

__all__ = [
    "Detection",
    "Detections",
    "Detector",
    "EventDetector",
    "MiniBatchKMeans",
    "SelfOrganisingMap",
    "StreamerError",
]

_MODULES = {
    "Detection": "detections",
    "Detections": "detections",
    "Detector": "detector",
    "EventDetector": "events",
    "MiniBatchKMeans": "clusterers",
    "SelfOrganisingMap": "clusterers",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'streamer' has no attribute {name!r}")
    return getattr(import_module(f"streamer.api.{_MODULES[name]}"), name)
