"""Opens the places that results and dead letters go to, once it is sure that doing so harms nothing."""

import os
import stat
import threading
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

from streamer.errors import StreamerError
from streamer.formats import encode, encode_messages
from streamer.settings import Settings
from streamer.sink import Sink
from streamer.sources import Source
from streamer.transport import STANDARD, is_kafka
from streamer.transport.dead_letters import dead_letter_lines
from streamer.transport.kafka.sinks import DeadLetterSink, Destination, TopicSink
from streamer.transport.kafka.topics import Topic
from streamer.transport.output_file import Use
from streamer.transport.writer import LineSink


def open_sinks(source: Source, stop: threading.Event, *, stdout: bool = True) -> Iterator[Sink]:
    """Topics are left out for a partitioned source, whose loop writes them inside its transactions."""
    settings = source.settings
    lines = partial(LineSink, stop=stop, use=_use(source), shared=settings.kafka.workers > 1)
    for output in settings.output:
        if not is_kafka(output.to) and (stdout or output.to != STANDARD):
            yield lines(output.to, partial(encode, output=output))
    if (place := settings.input.dead_letter) and not is_kafka(place):
        yield lines(place, dead_letter_lines)
    if not source.partitioned:
        yield from topic_sinks(settings, partial(Topic, settings.kafka))


def topic_sinks(settings: Settings, destination: Callable[[str], Destination]) -> Iterator[Sink]:
    """A sink for each topic among the outputs. `destination` opens one by its URL."""
    for output in settings.output:
        if is_kafka(output.to):
            yield TopicSink(destination(output.to), partial(encode_messages, output=output))
    if (place := settings.input.dead_letter) and is_kafka(place):
        yield DeadLetterSink(destination(place))


def check_distinct(settings: Settings) -> None:
    """Refuse to write over the input, or to write one place twice, under whatever names."""
    seen = {_identity(settings.input.source, 0): "the input"}
    places = [("output.to", output.to) for output in settings.output]
    if settings.input.dead_letter:
        places.append(("input.dead_letter", settings.input.dead_letter))
    for name, place in places:
        if "://" in place and not is_kafka(place):  # Not shown: a URL may hold a secret.
            remedy = "use a file or kafka://HOST:PORT/TOPIC; alerts go to a URL by --webhook"
            raise StreamerError(f"{name} is a {place.partition(':')[0]} URL; {remedy}")
        identity = _identity(place, 1)
        if identity in seen and place != os.devnull:
            raise StreamerError(f"{name} is {place!r}, which is also {seen[identity]}; name another place")
        seen[identity] = "an output"


def _use(source: Source) -> Use:
    state = source.settings.state
    if not (source.partitioned or state.dir):
        return "replace"
    return "resume" if source.finite and not state.frozen else "share"


def _identity(place: str, standard: int) -> Hashable:
    if is_kafka(place):
        return place
    path = Path(place).expanduser()
    try:
        found = os.fstat(standard) if place == STANDARD else path.stat()
    except OSError:
        if place == STANDARD:  # The next file opened would take its number, and be mistaken for it.
            raise StreamerError(f"{('stdin', 'stdout')[standard]} is closed; name a file") from None
        return os.path.realpath(path)
    # A terminal or a socket is often both stdin and stdout.
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else (place, standard)
