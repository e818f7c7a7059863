"""Files, pipes and Kafka: where bytes come from and go to."""

STANDARD = "-"  # stdin or stdout.


def is_kafka(place: str) -> bool:
    return place.startswith("kafka://")
