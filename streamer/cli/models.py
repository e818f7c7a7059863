"""`streamer models`: see what is known of each key, and correct it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from streamer.cli.options import with_settings
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.patterns import KeyPattern
from streamer.settings.times import duration

if TYPE_CHECKING:
    from streamer.control.command import Action

ANSWER_SECONDS = 30.0
QUEUED_STATUS = 3
MAX_MUTE_SECONDS = 10 * 365 * 86_400
DONE = {"reset": "Reset", "accept": "Accepted the present level of", "mute": "Muted", "forget": "Forgot"}


@click.group("models")
def command() -> None:
    """See what is known of each key, and correct it. The detector may be running.

    PATTERN is a key, a shell pattern over keys, or labels in braces. Name the models with --state DIR or,
    on Kafka, with the detector's --config, or with --source and its --group or --to.

    \b
    Examples:
      streamer models list --state models
      streamer models accept web-1 --state models
      streamer models mute '{host=db-*}' --for 2h --config streamer.toml
    """


def _checked(_: click.Context, __: click.Parameter, pattern: str) -> str:
    try:
        return KeyPattern(pattern).text
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _seconds(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        return min(duration(text), MAX_MUTE_SECONDS)
    except ValueError as error:
        raise click.BadParameter(f"{error}; write it as 90s, 30m, 2h or 7d") from None


def _verb(name: str, **pattern: Any) -> Callable[[Callable[..., None]], click.Command]:
    def decorate(function: Callable[..., None]) -> click.Command:
        function = with_settings("state", "--source", "group", "to", "key")(function)
        return command.command(name)(click.argument("pattern", callback=_checked, **pattern)(function))

    return decorate


_as_json = click.option("--json", "as_json", is_flag=True, help="Write one JSON object for each key.")
_wait = click.option(
    "--wait",
    metavar="TIME",
    default=f"{ANSWER_SECONDS:g}s",
    callback=_seconds,
    help="For the detector's answer. With none, the command stays queued.",
    show_default=True,
)


@_verb("list", default="*")
@_as_json
def list_(settings: Settings, pattern: str, as_json: bool) -> None:
    """A line for each key: its age, its state and any open incident."""
    _describe(settings, pattern, as_json, in_full=False)


@_verb("show", default="*")
@_as_json
def show(settings: Settings, pattern: str, as_json: bool) -> None:
    """Each feature's expected value, normal range and periods."""
    _describe(settings, pattern, as_json, in_full=True)


@_verb("reset")
@_wait
def reset(settings: Settings, pattern: str, wait: float) -> None:
    """Learn these keys again from nothing."""
    _send(settings, "reset", pattern, wait)


@_verb("accept")
@_wait
def accept(settings: Settings, pattern: str, wait: float) -> None:
    """Take these keys' present level as normal."""
    _send(settings, "accept", pattern, wait)


@_verb("mute")
@click.option(
    "--for",
    "seconds",
    metavar="TIME",
    default="1h",
    callback=_seconds,
    show_default=True,
    help="0 ends a mute.",
)
@_wait
def mute(settings: Settings, pattern: str, seconds: float, wait: float) -> None:
    """Let these keys page nobody for a while. They are still learned."""
    _send(settings, "mute", pattern, wait, seconds)


@_verb("forget")
@_wait
def forget(settings: Settings, pattern: str, wait: float) -> None:
    """Delete these keys' models, and expect no more of their points."""
    _send(settings, "forget", pattern, wait)


def _describe(settings: Settings, pattern: str, as_json: bool, *, in_full: bool) -> None:
    import msgspec
    from rich.console import Console

    from streamer.admin import target_of
    from streamer.admin.summary import summaries
    from streamer.terminal import models

    with closing(target_of(settings)) as target:
        if not target.refresh():
            click.echo("No detector answered, so this is as of the last save.", err=True)
        found = sorted(summaries(settings, target, KeyPattern(pattern)), key=lambda summary: summary.key)
    if not found and pattern != "*":
        raise StreamerError(_unmatched(pattern))
    if as_json:
        click.echo(msgspec.json.Encoder().encode_lines(found), nl=False)
    else:
        (models.show if in_full else models.table)(found, Console(highlight=False))


def _send(settings: Settings, action: Action, pattern: str, wait: float, seconds: float = 0) -> None:
    from streamer import wording
    from streamer.admin import target_of
    from streamer.control.command import Command

    with closing(target_of(settings)) as target:
        receipts = target.send(Command(action, pattern, seconds), wait)
    answered = {partition: receipt for partition, receipt in receipts.items() if receipt}
    if refusal := next((receipt.refusal for receipt in answered.values() if receipt.refusal), None):
        raise StreamerError(refusal)
    keys = sum(receipt.keys for receipt in answered.values())
    if keys:
        verb = "Unmuted" if action == "mute" and not seconds else DONE[action]
        click.echo(f"{verb} {wording.count(keys, 'key')}{f' for {wording.span(seconds)}' * bool(seconds)}.")
    for partition, receipt in answered.items():
        if receipt.keys and receipt.position is not None:
            click.echo(f"Partition {partition}: from offset {receipt.position}")
    if len(answered) < len(receipts):
        some = f" for {len(receipts) - len(answered)} of {len(receipts)} partitions" * bool(answered)
        click.echo(
            f"No detector has answered{some}. The command is queued, and takes effect when one does.",
            err=True,
        )
        sys.exit(QUEUED_STATUS)
    if not keys and action != "mute":
        raise StreamerError(_unmatched(pattern))
    if not keys:
        click.echo(f"No key matches {pattern!r} yet. The mute holds for any that come.", err=True)


def _unmatched(pattern: str) -> str:
    return f"no key matches {pattern!r}; `streamer models list` shows them"
