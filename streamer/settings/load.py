"""Gathers settings: flags override STREAMER_* variables, which override the TOML file."""

import logging
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.convert import Given, convert, nearest, tables

log = logging.getLogger(__name__)

FLAGS = {
    "source": "input.source",
    "format": "input.format",
    "key": "input.key",
    "time": "input.time",
    "features": "input.features",
    "ignore": "input.ignore",
    "keep": "input.keep",
    "window": "input.window",
    "measure": "input.measures",
    "lateness": "input.lateness",
    "query": "prometheus.query",
    "step": "prometheus.step",
    "since": "input.since",
    "until": "input.until",
    "dead_letter": "input.dead_letter",
    "to": "output.to",
    "emit": "output.emit",
    "clusters": "output.clusters",
    "bands": "output.bands",
    "remote_write": "remote_write.url",
    "threshold": "alerts.threshold",
    "state": "state.dir",
    "frozen": "state.frozen",
    "group": "kafka.group",
    "workers": "kafka.workers",
    "metrics": "monitoring.metrics",
    "alertmanager": "notify.alertmanager",
    "webhook": "notify.webhook",
    "slack": "notify.slack",
    "no_data_seconds": "notify.no_data_seconds",
    "log_format": "monitoring.log_format",
}
PREFIX = "STREAMER_"
# Kubernetes sets such variables for every Service, and one may well be named "streamer".
SERVICE_LINK = re.compile(r"_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$")

Layer = dict[str, Given]  # By dotted path.


def load(config: str | Path | None, environ: Mapping[str, str], flags: Mapping[str, Any]) -> Settings:
    """`flags` are named as in `FLAGS`. Each is text, True, or a tuple of a flag's repeats."""
    config = config or environ.get(f"{PREFIX}CONFIG")
    document = _read(Path(config).expanduser()) if config else {}
    from_flags = {FLAGS[name]: Given(value, f"--{name.replace('_', '-')}") for name, value in flags.items()}
    for layer in (dict(_variables(environ)), from_flags):
        _override(document, layer)
    return convert(Settings, document, "", str(config))


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StreamerError(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StreamerError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        pasted = re.search("[\xa0\u200b\u2018\u2019\u201c\u201d`]", re.sub("#.*", "", text))
        hint = f"; look for {pasted[0]!r}, which pasting from a page leaves behind" if pasted else ""
        raise StreamerError(f"{path} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise StreamerError(f"{path} is nested too deeply to be a settings file") from None


def _variables(environ: Mapping[str, str]) -> Iterator[tuple[str, Given]]:
    """STREAMER_TABLE_SETTING for every setting, and STREAMER_FLAG for those that have a flag."""
    sections = tables()
    paths = {f"{table}_{name}".upper(): f"{table}.{name}" for table in sections for name in sections[table]}
    paths |= {flag.upper(): path for flag, path in FLAGS.items()}
    for variable, value in sorted(environ.items()):
        name = variable.removeprefix(PREFIX)
        if name in (variable, "CONFIG") or not value:
            continue
        if name in paths:
            yield paths[name], Given(value, variable)
        elif SERVICE_LINK.search(variable):
            continue
        elif match := nearest(name, [*paths, "CONFIG"], cutoff=0.8):
            raise StreamerError(f"{variable} is not a setting; did you mean {PREFIX}{match}?")
        else:
            log.warning("%s is not a setting, and has no effect", variable)


def _override(document: dict[str, Any], layer: Layer) -> None:
    if "output.to" in layer:
        document["output"] = _redirect(_tables(document, "output"), layer.pop("output.to"))
    for path, given in layer.items():
        table, name = path.split(".")
        targets = _tables(document, table)
        values = [given] * len(targets)
        if table == "output" and isinstance(given.value, tuple) and len(given.value) > 1:
            if len(given.value) != len(targets):
                counts = f"{len(given.value)} times for {len(targets)} output(s)"
                raise StreamerError(f"{given.origin} is given {counts}; give it once, or once for each --to")
            values = [Given(value, given.origin) for value in given.value]
        for target, value in zip(targets, values, strict=True):
            target[name] = value


def _tables(document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """The one `[name]` table, or every `[[name]]` table."""
    found = document.setdefault(name, {})
    found = found if isinstance(found, list) else [found]
    if not all(isinstance(table, dict) for table in found):
        raise StreamerError(f"{name} is not a table in the settings file; put its settings under [{name}]")
    return found


def _redirect(outputs: list[dict[str, Any]], to: Given) -> list[dict[str, Any]]:
    """One output per `to`. Each keeps the other settings of its namesake, or of the only output."""
    places = to.value if isinstance(to.value, tuple) else (str(to.value),)
    only = outputs[0] if len(outputs) == 1 else {}
    return [next((o for o in outputs if o.get("to") == place), only) | {"to": place} for place in places]
