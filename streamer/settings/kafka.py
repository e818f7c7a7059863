"""How to talk to Kafka."""

from typing import Annotated, Any, Literal

import msgspec

from streamer.settings.section import Count, Seconds, Section


class Kafka(Section):
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"
    group: Annotated[str, msgspec.Meta(min_length=1)] | None = None  # Else named after the topics.
    workers: Count = 1
    start: Literal["earliest", "latest"] = "earliest"  # Where a new group begins.
    transactions: bool = True
    commit_seconds: Seconds = 0.1
    lateness_seconds: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 2.0  # Of routed points.
    timeout_seconds: Seconds = 15.0
    properties: dict[str, Any] = msgspec.field(default_factory=dict)  # For the client. May hold secrets.
