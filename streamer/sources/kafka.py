"""A Kafka topic. `pipeline.kafka` follows it, since its positions are committed with its results."""

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources.source import Source
from streamer.transport.kafka.address import parse

if TYPE_CHECKING:
    from streamer.batch import Batch
    from streamer.formats.sample import Sample


class KafkaSource(Source):
    partitioned = True
    default_time = "the broker's timestamp"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.name = parse(settings.input.source).topic
        self.labels = {"topic": self.name}

    def read(self, stop: threading.Event, *, follow: bool) -> Iterator["Batch"]:
        raise StreamerError("the source is a Kafka topic, which has no end; save part of it to a file")

    def sample(self) -> "Sample":
        from streamer.formats import sample
        from streamer.transport.kafka import sampling

        return sample.of_messages(self.settings.input, sampling.sample(self.settings, sample.RECORDS))
