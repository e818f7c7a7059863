"""Flags that commands share, and their way into `Settings`."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from streamer import logs
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.load import load

# The setting behind each is in `settings.load.FLAGS`.
OPTIONS: dict[str, dict[str, Any]] = {
    "format": {"metavar": "NAME", "help": "The input's format. Default: recognised from the data."},
    "key": {"metavar": "A,B", "help": "Keep one model per value of these fields."},
    "time": {"metavar": "FIELD", "help": "The time field. Default: recognised from the data."},
    "features": {"metavar": "A,B", "help": "Learn only these fields. Default: every numeric field."},
    "ignore": {"metavar": "A,B", "help": "Do not learn these fields."},
    "window": {
        "metavar": "1m",
        "help": "Take the records as events, and score one point per key and window.",
    },
    "measure": {
        "metavar": "M",
        "help": "A feature of each window, such as count, p99(ms) or share(status>=500). May repeat.",
    },
    "lateness": {"metavar": "30s", "help": "How long a window waits for its events. Default: half a window."},
    "query": {"metavar": "PROMQL", "help": "What to read from a Prometheus SOURCE. NAME=PROMQL may repeat."},
    "step": {"metavar": "DURATION", "help": "The time between a query's points. Default: 1m."},
    "since": {"metavar": "14d|TIME", "help": "Where in a server's history to begin."},
    "until": {"metavar": "TIME", "help": "Where in a server's history to end."},
    "keep": {"metavar": "A,B", "help": "Copy these fields to the output."},
    "to": {
        "metavar": "SINK",
        "help": "- (stdout, the default), a file or kafka://HOST:PORT/TOPIC. May repeat.",
    },
    "emit": {
        "metavar": "scores|anomalies|alerts",
        "help": "Which records to write. Give it once, or once for each --to. Default: scores.",
    },
    "clusters": {"is_flag": True, "help": "Add each point's cluster and map cell to its record."},
    "bands": {"is_flag": True, "help": "Add each feature's value, expected value and normal range."},
    "remote_write": {"metavar": "URL", "help": "Send each series' score and band to this Prometheus."},
    "dead_letter": {"metavar": "SINK", "help": "A file or Kafka topic for the records that cannot be read."},
    "threshold": {"metavar": "X", "help": "The score from which a point is an anomaly. Default: 4."},
    "state": {"metavar": "DIR", "help": "The folder that keeps the models between runs."},
    "frozen": {"is_flag": True, "help": "Score with the stored models, and learn nothing."},
    "group": {"metavar": "ID", "help": "The Kafka consumer group."},
    "workers": {"metavar": "N", "help": "Processes that share a topic's partitions. Default: 1."},
    "metrics": {
        "metavar": "[HOST:]PORT",
        "help": "Serve Prometheus metrics; on loopback unless a host is given.",
    },
    "alertmanager": {"metavar": "URL", "help": "Send alerts to this Alertmanager. May repeat."},
    "webhook": {"metavar": "URL", "help": "Post alerts to this URL. May repeat."},
    "slack": {"metavar": "URL", "help": "Post alerts to this Slack-compatible webhook. May repeat."},
    "no_data_seconds": {"metavar": "N", "help": "Alert when a key has been silent for this long."},
    "log_format": {"metavar": "text|json", "help": "The form of the lines on stderr. Default: text."},
}
INPUT: tuple[str, ...] = (
    "source",
    "format",
    "key",
    "time",
    "features",
    "ignore",
    "query",
    "step",
    "since",
    "until",
)
INPUT += ("window", "measure", "lateness")
ALL = ("source", *OPTIONS)
READ = "streamer.read"  # In click's context.

Command = Callable[..., Any]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--config` and the named flags, set up its logs, and pass it the `settings`.

    "source" is the optional SOURCE argument, and "--source" the same as a flag.
    The command's own options pass through.
    """

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(config: str | None, **options: Any) -> Any:
            flags = {name: value for each in names if (value := options.pop(name := each.lstrip("-")))}
            click.get_current_context().meta[READ] = read = functools.partial(_read, config, flags)
            settings = read()
            if not settings.prometheus.named_queries():
                _refuse_stray_url(flags)
            logs.configure(settings.monitoring)
            return function(settings=settings, **options)

        decorated: Command = command
        for name in reversed(names):
            decorated = _parameter(name)(decorated)
        about = "A TOML file. Flags override STREAMER_* variables, which override the file."
        return click.option("--config", metavar="FILE", help=about)(decorated)

    return decorate


def settings_reader() -> Callable[[], Settings]:
    """Reads the running command's settings again. It can be sent to a worker."""
    return click.get_current_context().meta[READ]


def _read(config: str | None, flags: dict[str, Any]) -> Settings:
    return load(config, os.environ, flags)


def _refuse_stray_url(flags: dict[str, Any]) -> None:
    """In `--webhook URL1 URL2` the second is taken for the source, and messages about that would show it."""
    receivers = [name for name in ("webhook", "slack", "alertmanager") if name in flags]
    if receivers and flags.get("source", "").lower().startswith(("http://", "https://")):
        remedy = f"--{receivers[0]} takes one URL, so repeat the flag for each"
        raise StreamerError(f"SOURCE is a web address, which is not shown; {remedy}")


def _parameter(name: str) -> Callable[[Command], Command]:
    if name == "source":
        return click.argument("source", required=False, type=click.Path())
    if name == "--source":
        return click.option(name, metavar="URL", help="The kafka://HOST:PORT/TOPIC that the detector reads.")
    option = OPTIONS[name]
    return click.option(f"--{name.replace('_', '-')}", multiple="is_flag" not in option, **option)
