"""`streamer demo`: find the anomalies in a real series, with no network or broker."""

from importlib.resources import files
from pathlib import Path

import click

from streamer import logs
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.settings.operations import Monitoring
from streamer.sources import source_of

TITLE = "Water flow in a pipeline"
ABOUT = (
    "Two months of real hourly readings. Their publisher notes three drops, from leaks or maintenance, "
    "and one small peak from pumping. streamer is told none of this: it reads the points once, in order, "
    "with its default settings."
)
CREDIT = "Data: the WaterFlow set in River (riverml.xyz), donated by Tecnojest s.r.l., Italy."
NEXT = (
    ("streamer run FILE", "score your own CSV or JSON Lines"),
    ("vmstat 1 | streamer run", "watch a live stream"),
    ("streamer report FILE", "draw a page like this one"),
)


@click.command("demo", context_settings={"show_default": True})
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), default="streamer-demo.html", help="The page."
)
def command(output: str) -> None:
    """Find the anomalies in a real series of water flow, and draw them on a page."""
    logs.configure(Monitoring())

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from streamer.report import contents, page
    from streamer.status import Status
    from streamer.terminal.story import tell

    console = Console(highlight=False, markup=False)
    console.width = min(console.width, 110)
    console.print(Text.assemble((TITLE, "bold"), "\n", ABOUT, "\n", (CREDIT, "dim"), "\n"))
    # Importing river.datasets would take seconds.
    settings = Settings(input=Input(source=str(files("river") / "datasets" / "water-flow.csv")))
    recording, drawn = contents.of_source(source_of(settings), Status(), contents.Selection(max_keys=1))
    tell(recording, settings.alerts.threshold, console)
    page.write(drawn, Path(output), TITLE, CREDIT)

    steps = Table.grid(padding=(0, 3), pad_edge=True)
    for example, purpose in NEXT:
        steps.add_row(Text(example, "cyan"), purpose)
    console.print("\nNext:", steps)
    url = Path(output).resolve().as_uri()
    console.print(Text.assemble(("\nOpen the report: ", "bold"), (url, f"link {url}")), soft_wrap=True)
