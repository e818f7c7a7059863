"""`streamer report`: draw a file, stored models, or both on one HTML page."""

import sys
from contextlib import closing
from pathlib import Path

import click

from streamer import wording
from streamer.cli.options import INPUT, with_settings
from streamer.errors import StreamerError
from streamer.logs import printable
from streamer.settings import Settings
from streamer.sources import source_of
from streamer.transport import STANDARD


@click.command("report", context_settings={"show_default": True})
@with_settings(*INPUT, "to", "group", "threshold", "state", "frozen")
@click.option("-o", "--output", type=click.Path(dir_okay=False), default="report.html", help="The page.")
@click.option("--max-keys", type=click.IntRange(1), metavar="N", default=30, help="Draw the N worst keys.")
@click.option("--show", multiple=True, metavar="KEY", help="Draw this key in place of the worst. May repeat.")
def command(settings: Settings, output: str, max_keys: int, show: tuple[str, ...]) -> None:
    """Score SOURCE and draw it on one HTML page that works offline.

    SOURCE is a file, - for stdin, a Prometheus server's URL, or a Kafka deployment's input topic. With
    --state, scoring starts from the stored models and the page draws them; SOURCE is then optional.
    The state is never changed, and --to only names the topic that holds a deployment's scores.

    \b
    Examples:
      streamer report metrics.csv --key host -o metrics.html
      streamer report --state models
      streamer report --config kafka.toml --show web-1 --since 6h
    """
    source, path = source_of(settings), Path(output)
    given = click.get_current_context().params
    named = given["source"] or (
        settings.input.source != STANDARD and not (source.partitioned and settings.state.dir)
    )
    if given["to"] and not source.partitioned:
        raise click.UsageError("--to is for a Kafka deployment; name the page with -o.")
    if not (named or settings.state.dir) and sys.stdin.isatty():
        raise click.UsageError("Name a file to draw, or stored models with --state DIR.")
    _check_output(path, settings.input.source)

    from streamer.report import contents, page
    from streamer.status import Status
    from streamer.terminal import ProgressBar

    selection = contents.Selection(max_keys, show)
    if settings.state.dir and not named:
        page.write(contents.of_state(settings, selection), path, Path(settings.state.dir).resolve().name)
        click.echo(f"Wrote {printable(output)}: the stored models.")
        return
    status = Status()
    with closing(ProgressBar(status)):
        if source.partitioned:
            from streamer.report.topic import of_deployment

            recording, drawn = of_deployment(settings, status, selection)
        else:
            recording, drawn = contents.of_source(source, status, selection)
    page.write(drawn, path, source.name)
    incidents = wording.count(len(recording.incidents), "incident")
    click.echo(f"Wrote {printable(output)}: {incidents} in {wording.count(len(recording.key), 'point')}.")


def _check_output(path: Path, source: str) -> None:
    """Before the work, which may be long."""
    if not path.parent.is_dir():
        raise StreamerError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and Path(source).exists() and path.samefile(source):
        raise StreamerError(f"-o is {path}, which is the input; name another file")
