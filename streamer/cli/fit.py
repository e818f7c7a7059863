"""`streamer fit`: build the models from past data."""

from contextlib import closing
from typing import Any

import click

from streamer.cli.options import INPUT, with_settings
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources import source_of


@click.command("fit", context_settings={"show_default": True})
@with_settings(*INPUT, "state")
@click.option(
    "--seeding", type=click.Choice(["farthest", "random"]), default="farthest", help="The first centres."
)
@click.option("--seed", type=click.IntRange(0), metavar="N", default=0, help="For the random choices.")
@click.option(
    "--cutoff",
    type=click.FloatRange(0),
    metavar="X",
    default=0.01,
    help="Stop when no centre moves more deviations than this.",
)
@click.option(
    "--max-iterations", type=click.IntRange(1), metavar="N", default=100, help="Or stop after these."
)
def command(settings: Settings, **method: Any) -> None:
    """Build models from the past data in SOURCE, so that `run` needs no warm-up.

    SOURCE is a file, - for stdin, or a Prometheus server's URL.
    The state folder must hold no models yet.

    \b
    Example:
      streamer fit history.csv --key host --state models
      streamer run live.csv --key host --state models
    """
    if not settings.state.dir:
        raise click.UsageError("Name a folder for the models with --state DIR.")
    if (source := source_of(settings)).keyboard:
        raise click.UsageError("Name a file of past points.")
    if settings.state.frozen:
        raise StreamerError("state.frozen is set, but fit must learn; leave it out")

    from rich.console import Console

    from streamer.batch import Results
    from streamer.detector.scorer import Scorer
    from streamer.detector.training import Method, train
    from streamer.offline.replay import points_of
    from streamer.state import inferred_key
    from streamer.state.sqlite import SqliteStore
    from streamer.status import Status
    from streamer.terminal import ProgressBar
    from streamer.terminal.training import show

    with SqliteStore(settings.state.dir) as store:
        if store.count():
            raise StreamerError(f"{store.folder} already holds models; name a new folder, or remove that one")
        scorer, status = Scorer(settings, store), Status()
        with closing(ProgressBar(status)):
            history = (Results(each, scorer.score(each, expected=True)) for each in points_of(source, status))
            trained = list(train(scorer, history, Method(**method)))
        store.save(
            scorer.snapshot(),
            {source.position_name: source.position, **inferred_key.note(source.inferred_key)},
        )
    show(trained, str(store.folder), Console(highlight=False))
