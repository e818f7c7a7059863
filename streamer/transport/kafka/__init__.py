"""Kafka topics as sources and sinks, over either client library."""
