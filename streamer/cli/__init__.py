"""The `streamer` command. Each subcommand is the `command` of the module that bears its name."""

import gc
import re
from importlib import import_module
from typing import Any

import click

from streamer.errors import StreamerError

# Summaries live here so that `--help` imports no subcommand.
COMMANDS = {
    "run": "Score a stream from stdin, a file or Kafka.",
    "demo": "Find the anomalies in a real series that ships with the program.",
    "check": "Validate settings and show how a source would be read.",
    "fit": "Build models from past data.",
    "models": "See what is known of each key; accept, mute, reset or forget it.",
    "evaluate": "Measure detection on labelled history.",
    "report": "Draw a series, its incidents and its model on one HTML page.",
    "generate": "Write a seeded test stream.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"streamer.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}; use one of {', '.join(COMMANDS)}.")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # It may quote a stray argument.
            message = re.sub(r"(\w+://|\w(?::\d+|\.[a-z]{2,})/)[^\s)]+", r"\1...", error.format_message())
            raise click.UsageError(message, error.ctx) from None
        except StreamerError as error:
            from streamer.logs import printable

            raise click.ClickException(printable(str(error))) from error

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.main(*args, **kwargs)
        finally:
            gc.freeze()  # Spares the exiting interpreter a slow walk over numba's objects.


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="streamer-anomaly", prog_name="streamer")
def main() -> None:
    """A streaming anomaly detector: points in; scores, alerts and metrics out."""
