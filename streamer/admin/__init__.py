"""The side of `streamer models` that asks: it sends commands, and reads stored models."""

from streamer.admin.target import Target
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.transport import is_kafka


def target_of(settings: Settings) -> Target:
    if is_kafka(settings.input.source):
        from streamer.admin.kafka import KafkaTarget

        return KafkaTarget(settings)
    if not settings.state.dir:
        raise StreamerError(
            "no models are named; add --state DIR or, for Kafka, the detector's --config, "
            "or --source kafka://HOST:PORT/TOPIC with its --group or --to"
        )
    from streamer.admin.folder import FolderTarget

    return FolderTarget(settings)
