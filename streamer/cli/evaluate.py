"""`streamer evaluate`: measure detection on labelled history."""

import json
import math
from contextlib import closing

import click

from streamer.cli.options import INPUT, with_settings
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.sources import source_of


def _thresholds(text: str) -> list[float]:
    levels = [float(part) for part in text.split(",")]
    if not all(0 < level < math.inf for level in levels):
        raise ValueError(f"{text!r} must be numbers above 0, such as 3,4,5")
    return levels


@click.command("evaluate", context_settings={"show_default": True})
@with_settings(*INPUT, "threshold", "state", "frozen")
@click.option("--label", required=True, metavar="FIELD", help="1 or true on anomalies, 0 or false if normal.")
@click.option(
    "--thresholds", type=_thresholds, metavar="A,B", default="2,2.5,3,4,5,6,8", help="Others to try."
)
@click.option(
    "--slack-points",
    type=click.IntRange(0, 10**12),
    metavar="N",
    default=0,
    help="Let an alert come this many points before or after a labelled incident.",
)
@click.option("--empty-is-normal", is_flag=True, help="For files that mark only the anomalies.")
@click.option("--json", "as_json", is_flag=True, help="Write the measures as one JSON object.")
def command(
    settings: Settings,
    label: str,
    thresholds: list[float],
    slack_points: int,
    empty_is_normal: bool,
    as_json: bool,
) -> None:
    """Score SOURCE as `run` would, and compare the alerts with its labels.

    SOURCE is a file, or - for stdin. The label is never learned, and the state is never changed.

    \b
    Example:
      streamer evaluate history.csv --label outage --key host
    """
    if source_of(settings).keyboard:
        raise click.UsageError("Name a file of labelled points.")

    from rich.console import Console

    from streamer.offline.evaluation import evaluate
    from streamer.status import Status
    from streamer.terminal import ProgressBar
    from streamer.terminal.evaluation import show

    status = Status()
    try:
        with closing(ProgressBar(status)):
            result = evaluate(
                settings,
                label,
                thresholds,
                status,
                slack_points=slack_points,
                empty_is_normal=empty_is_normal,
            )
    except StreamerError as error:  # The label is read as a kept field, but the user knows it by its flag.
        raise StreamerError(str(error).replace("input.keep", "--label")) from None
    if as_json:
        outcomes = [{"threshold": level} | outcome._asdict() for level, outcome in result.outcomes.items()]
        click.echo(json.dumps(result._asdict() | {"outcomes": outcomes}))
    else:
        show(result, Console(highlight=False))
