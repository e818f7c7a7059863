"""The loop for a Kafka source. docs/kafka.md states what it guarantees, and how."""

from streamer.pipeline.kafka.loop import run

__all__ = ["run"]
