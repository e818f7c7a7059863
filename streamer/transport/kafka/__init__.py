"""Kafka topics as sources and sinks, over either client library."""

from streamer.transport.kafka.sampling import sample
from streamer.transport.kafka.sinks import DeadLetterSink, TopicSink
from streamer.transport.kafka.topics import Topic

__all__ = ["DeadLetterSink", "Topic", "TopicSink", "sample"]
