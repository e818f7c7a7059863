"""`streamer generate`: write a seeded test stream."""

import math
import os
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import click

from streamer import logs
from streamer.errors import StreamerError
from streamer.settings.load import load
from streamer.transport import STANDARD, is_kafka

MAX_FEATURES = 10_000
EVENT_DEFAULTS = {"points": 200_000, "keys": 3, "step_seconds": 0.5}  # Long enough for a fault of each kind.


class Finite(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _time(text: str) -> datetime:
    time = datetime.now(UTC) if text == "now" else datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


COUNT, POSITIVE = click.IntRange(1, 10**15), Finite(0, min_open=True)


@click.command(context_settings={"show_default": True})
@click.argument("shape", type=click.Choice(["seasonal", "clusters", "uniform", "events"]), default="seasonal")
@click.option("--points", type=COUNT, metavar="N", help="Over all keys. [default: 10000; no end if paced]")
@click.option("--features", type=click.IntRange(1, MAX_FEATURES), metavar="N", default=3, help="The width.")
@click.option("--keys", type=COUNT, metavar="N", help="Separate series, which take turns. [default: 1]")
@click.option("--seed", type=click.IntRange(0), metavar="N", default=0, help="Same seed, same stream.")
@click.option("--bounds", type=(float, float), metavar="LOW HIGH", default=(0, 100), help="Of normal values.")
@click.option("--clusters", type=click.IntRange(1, 256), metavar="N", default=4, help="For `clusters`.")
@click.option("--period-seconds", type=POSITIVE, default=86_400, help="For `seasonal`.")
@click.option("--anomaly-share", type=Finite(0, 1), default=0.001, help="The share of anomalous points.")
@click.option("--anomaly-points", type=COUNT, metavar="N", default=1, help="How long each anomaly lasts.")
@click.option("--points-per-second", type=POSITIVE, help="The pace. Times then follow the clock.")
@click.option("--start", type=_time, metavar="TIME", help="RFC 3339 or now. [default: 2026-01-05]")
@click.option("--step-seconds", type=POSITIVE, help="Between a key's points. [default: 300]")
@click.option(
    "--format", type=click.Choice(["jsonl", "csv"]), help="[default: csv for a .csv file, else jsonl]"
)
@click.option("--to", metavar="SINK", default=STANDARD, help="stdout, a file or kafka://HOST:PORT/TOPIC.")
@click.option("--config", metavar="FILE", help="A TOML file, for its [kafka] table.")
def command(
    points_per_second: float | None, format: Any, to: str, config: str | None, **options: Any
) -> None:
    """Write a seeded test stream. Its `label` field is 1 on anomalies.

    `events` are the requests of a few services, for --window: by default 200000 of them, from 3 services
    that each get one every 0.5 seconds.
    """
    from streamer import synthetic

    events = options["shape"] == "events"
    defaults: dict[str, Any] = dict(EVENT_DEFAULTS) if events else {"keys": 1}
    if points_per_second:
        step = (options["keys"] or defaults["keys"]) / points_per_second
        defaults |= {"points": None, "start": datetime.now(UTC), "step_seconds": step}
    recipe = synthetic.Recipe(**defaults | {name: v for name, v in options.items() if v is not None})
    frames = synthetic.generate(recipe)
    if points_per_second:
        frames = synthetic.paced(frames, points_per_second, recipe.step_seconds / step if events else None)
    try:
        if not is_kafka(to):
            _write(
                synthetic.encode(frames, format or ("csv" if to.lower().endswith(".csv") else "jsonl")), to
            )
        elif format == "csv":
            raise StreamerError("--format is csv, but a Kafka message has no header row; use jsonl")
        else:
            _produce(frames, to, config)
    except KeyboardInterrupt:
        pass  # The usual end of an endless stream.


def _write(chunks: Iterable[bytes], to: str) -> None:
    try:
        with click.open_file(to, "wb") as file:
            for chunk in chunks:
                file.write(chunk)
                file.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The reader has enough; so must the last flush.
    except OSError as error:
        raise StreamerError(f"cannot write to {to}: {error.strerror}") from error


def _produce(frames: Iterable[Any], url: str, config: str | None) -> None:
    """One message per point, keyed by its series so that a series stays in one partition."""
    from streamer import synthetic
    from streamer.transport.kafka.topics import Topic

    settings = load(config, os.environ, {})
    logs.configure(settings.monitoring)
    with closing(Topic(settings.kafka, url)) as topic:
        for frame in frames:
            field = next((name for name in ("key", "service") if name in frame), None)
            keys = frame[field].cast(bytes).to_list() if field else [b"key-1"] * frame.height
            topic.send(keys, next(synthetic.encode([frame])).splitlines())
        topic.flush()
