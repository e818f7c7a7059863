"""Writes the contents, plotly and the scripts that draw with it into one HTML file."""

import html
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec
from plotly.offline import get_plotlyjs

from streamer.errors import StreamerError
from streamer.logs import printable
from streamer.report.contents import Contents

SCRIPTS = ("plots.js", "visible.js", "series.js", "incidents.js", "model.js", "page.js")


def write(contents: Contents, path: Path, title: str, credit: str = "") -> None:
    data = [_data("overview", contents.overview)]
    data += [_data(f"key-{number}", key) for number, key in enumerate(contents.keys)]
    page = Template(_asset("page.html")).substitute(
        title=html.escape(printable(title)),
        credit=html.escape(credit),
        style=_asset("page.css"),
        data="\n".join(data),
        plotly=get_plotlyjs(),
        scripts="\n".join(map(_asset, SCRIPTS)),
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise StreamerError(f"cannot write {path}: {error.strerror}; name another file with -o") from None


def _asset(name: str) -> str:
    return (files("streamer.report") / "assets" / name).read_text(encoding="utf-8")


def _data(name: str, value: Any) -> str:
    """With no `<` in it, no text can end the element."""
    text = msgspec.json.encode(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'
