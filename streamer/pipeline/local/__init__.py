"""The loop for a source that one process reads, with its state in a folder."""

from streamer.pipeline.local.loop import run

__all__ = ["run"]
